package combine

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/timeconv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Start is a recording whose prologue has been read. As a source it has the rest.
type Start struct {
	*flow.Reading
	Name string
	// Header has taken in the prologue's header records, and Prologue has the others.
	Header   *flow.Header
	Prologue []perfdata.Record
	// First is the time of the first timed record, or 0 if there is none.
	First uint64

	unread []perfdata.Timed
}

// Open reads a recording up to its first timed record. The caller closes it.
func Open(r flow.Recording, preview bool) (*Start, error) {
	reading, err := r.Open(preview)
	if err != nil {
		return nil, err
	}
	s := &Start{Reading: reading, Name: r.Name}
	if s.Header, err = flow.NewHeader(reading.Session()); err == nil {
		err = s.readPrologue()
	}
	if err != nil {
		reading.Close()
		return nil, err
	}
	return s, nil
}

func (s *Start) readPrologue() error {
	for {
		records, err := s.Reading.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for i, t := range records {
			if t.Time != 0 {
				s.First, s.unread = t.Time, records[i:]
				return nil
			}
			if err := s.Header.Follow(t.Record); err != nil {
				return fmt.Errorf("%s: %w", s.Name, err)
			}
			if kind := t.Record.Type(); !container.InHeader(kind) && !container.NamesEvent(t.Record) && !container.IsMarker(kind) {
				s.Prologue = append(s.Prologue, slices.Clone(t.Record))
			}
		}
	}
}

// Session returns the header as it stands after the prologue.
func (s *Start) Session() *perfdata.Session { return s.Header.Session }

// Next returns the next records.
func (s *Start) Next() (records []perfdata.Timed, err error) {
	if records, s.unread = s.unread, nil; len(records) == 0 {
		if s.First == 0 {
			return nil, io.EOF
		}
		records, err = s.Reading.Next()
	}
	for i := range records {
		if records[i].Time == 0 && records[i].Record.Type() == perfdata.TypeAttr {
			return nil, fmt.Errorf("%s adds an event in mid-stream; make a file of it first: perfmerge -o FILE %[1]s", s.Name)
		}
	}
	return records, err
}

// TimeConv returns how the cycle counter maps to the recording's times, if that is known.
func (s *Start) TimeConv() (conv timeconv.Conv) {
	for _, r := range s.Prologue {
		// Some architectures offer it under -k too, when it describes another clock.
		if r.Type() == perfdata.TypeTimeConv && !s.Header.Events[0].Attr.Flags.Has(perfdata.FlagUseClockID) {
			return timeconv.Decode(r)
		}
	}
	return conv
}

// IDIndex returns the prologue's entries by id.
func (s *Start) IDIndex() map[uint64]perfdata.IDEntry {
	index := map[uint64]perfdata.IDEntry{}
	for _, r := range s.Prologue {
		if r.Type() == perfdata.TypeIDIndex {
			for _, e := range r.IDIndex() {
				index[e.ID] = e
			}
		}
	}
	return index
}

// CheckTimes refuses a recording whose samples cannot be put in order with another's.
func (s *Start) CheckTimes() error {
	if len(s.Header.Events) == 0 {
		return fmt.Errorf("%s describes no event", s.Name)
	}
	for i, e := range s.Header.Events {
		if !e.Attr.SampleType.Has(perfdata.SampleTime) {
			return fmt.Errorf("%s: the samples of %s have no times; record with -T", s.Name, s.Header.EventName(i))
		}
	}
	return nil
}
