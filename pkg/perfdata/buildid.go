package perfdata

import (
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/perfpipe/perfpipe/internal/codec"
)

// HostPID is the machine pid of the host's build-ids.
const HostPID = -1

// A BuildID ties a mapped path on one machine to a GNU build-id.
type BuildID struct {
	Mode Mode
	PID  int32  // HostPID, or a guest's hypervisor's
	ID   string // hex; old writers pad it to 20 bytes with zeros
	Path string
}

// BuildID decodes a BUILD_ID record.
func (r Record) BuildID() BuildID {
	c := r.body()
	b := BuildID{Mode: r.Mode(), PID: c.I32()}
	id, n := c.Bytes(buildIDBytes), int(c.U32()&0xff)
	if r.Misc()&misc15 != 0 && n < len(id) {
		id = id[:n]
	}
	b.ID, b.Path = hex.EncodeToString(id), codec.CString(c.Rest)
	return b
}

// Record encodes b.
func (b *BuildID) Record() Record {
	id, n := buildIDField(b.ID)
	body := le.AppendUint32(append(le.AppendUint32(nil, uint32(b.PID)), id[:]...), uint32(n))
	return NewRecord(TypeBuildID, uint16(b.Mode)|misc15, codec.AppendName(body, b.Path))
}

// AddBuildID adds b to the session's table unless it is there.
func (s *Session) AddBuildID(b BuildID) {
	if len(s.hasBuildID) != len(s.BuildIDs) || s.hasBuildID == nil {
		s.hasBuildID = make(map[BuildID]bool, len(s.BuildIDs))
		s.BuildIDs = slices.DeleteFunc(s.BuildIDs, func(old BuildID) bool {
			twice := s.hasBuildID[old]
			s.hasBuildID[old] = true
			return twice
		})
	}
	if !s.hasBuildID[b] {
		s.hasBuildID[b] = true
		s.BuildIDs = append(s.BuildIDs, b)
	}
}

func (s *Session) loadBuildIDs(table []byte) error {
	const pathAt = HeaderSize + 4 + buildIDBytes + 4
	for len(table) > 0 {
		if len(table) < HeaderSize {
			return fmt.Errorf("%w build-id table: it ends early", ErrMalformed)
		}
		size := Record(table).Size()
		if size <= pathAt || size > len(table) {
			return fmt.Errorf("%w build-id table: an entry of %d bytes", ErrMalformed, size)
		}
		s.AddBuildID(Record(table[:size]).BuildID())
		table = table[size:]
	}
	return nil
}
