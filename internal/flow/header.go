package flow

import "github.com/perfpipe/perfpipe/pkg/perfdata"

// A Header follows a source's session as its records add to it.
type Header struct {
	*perfdata.Session
	// Decoder always covers the session's events.
	Decoder *perfdata.Decoder
}

// NewHeader starts from a clone of s.
func NewHeader(s *perfdata.Session) (*Header, error) {
	decoder, err := s.Decoder()
	return &Header{Session: s.Clone(), Decoder: decoder}, err
}

// Follow takes in a record that the recording tool wrote.
func (h *Header) Follow(r perfdata.Record) (err error) {
	if err = h.Apply(r); err == nil && r.Type() == perfdata.TypeAttr {
		h.Decoder, err = h.Session.Decoder()
	}
	return err
}

// WithBuildID returns an MMAP or MMAP2 record as an MMAP2 that has a build-id
// in place of an inode.
func (h *Header) WithBuildID(r perfdata.Record, id string) perfdata.Record {
	return h.EditMmap(r, func(m *perfdata.Mmap) {
		if !m.V2 {
			const readAndExecute, private = 5, 2
			m.V2, m.Prot, m.Flags = true, readAndExecute, private
		}
		m.BuildID = id
	})
}

// EditMmap returns a changed copy of an MMAP or MMAP2 record.
func (h *Header) EditMmap(r perfdata.Record, edit func(*perfdata.Mmap)) perfdata.Record {
	trailer, ok := h.Decoder.Trailer(r)
	if !ok {
		return r
	}
	m := r[:trailer.Offset].Mmap()
	edit(&m)
	return h.Events[trailer.Event].Attr.WithTrailer(m.Record(), trailer.Stamp)
}
