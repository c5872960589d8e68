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
