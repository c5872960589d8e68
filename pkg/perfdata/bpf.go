package perfdata

// BPF_PROG_INFO and BPF_BTF are each a u32 count, then that many entries.

func bpfEntries(f Feature, section []byte) [][]byte {
	shape := "4s"
	if f == FeatureBPFProgInfo {
		shape = "p"
	}
	c := cursor{b: section}
	var entries [][]byte
	for n := c.u32(); n > 0; n-- {
		start := c.b
		if c.walkShape(shape, false); c.short {
			break
		}
		entries = append(entries, start[:len(start)-len(c.b)])
	}
	return entries
}

// bpfID returns the kernel's id of an entry's program or BTF.
func bpfID(f Feature, entry []byte) uint32 {
	c := cursor{b: entry}
	if f == FeatureBPFProgInfo {
		c.bytes(16 + 4) // the entry's header, then bpf_prog_info.type
	}
	return c.u32()
}

// A bpfSet indexes a section that its session alone holds, and so may grow in place.
type bpfSet struct {
	ids     map[uint32]bool
	section []byte
}

// loadBPF adds the entries that the session lacks.
func (s *Session) loadBPF(f Feature, section []byte) {
	set, entries := &s.bpf[f-FeatureBPFProgInfo], bpfEntries(f, section)
	if held := s.Features[f]; len(held) == 0 || len(held) != len(set.section) || &held[0] != &set.section[0] {
		*set = bpfSet{ids: map[uint32]bool{}, section: make([]byte, 4)}
		entries = append(bpfEntries(f, held), entries...)
	}
	for _, entry := range entries {
		if id := bpfID(f, entry); !set.ids[id] {
			set.ids[id] = true
			set.section = append(set.section, entry...)
		}
	}
	le.PutUint32(set.section, uint32(len(set.ids)))
	s.Set(f, set.section)
}
