package perfdata

import "github.com/perfpipe/perfpipe/internal/codec"

// A bpfSet indexes a section that its session alone holds, and so may grow in place.
type bpfSet struct {
	ids     map[uint32]bool
	section []byte
}

// loadBPF adds the entries that the session lacks.
func (s *Session) loadBPF(f Feature, section []byte) {
	programs := f == FeatureBPFProgInfo
	set, entries := &s.bpf[f-FeatureBPFProgInfo], codec.BPFEntries(programs, section)
	if held := s.Features[f]; len(held) == 0 || len(held) != len(set.section) || &held[0] != &set.section[0] {
		*set = bpfSet{ids: map[uint32]bool{}, section: make([]byte, 4)}
		entries = append(codec.BPFEntries(programs, held), entries...)
	}
	for _, entry := range entries {
		if id := codec.BPFID(programs, entry); !set.ids[id] {
			set.ids[id] = true
			set.section = append(set.section, entry...)
		}
	}
	le.PutUint32(set.section, uint32(len(set.ids)))
	s.Set(f, set.section)
}
