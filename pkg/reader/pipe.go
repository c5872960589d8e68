package reader

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// openPipe reads the records that stand for a header. src starts at the given offset.
func (r *Recording) openPipe(src io.Reader, offset int64, order binary.ByteOrder) error {
	r.Format, r.Session = Pipe, &perfdata.Session{}
	s, err := r.addStream(r.Name, src, order, perfdata.OrderLive)
	if err != nil {
		return err
	}
	s.outer.offset = offset
	if r.size > 0 {
		s.outer.end = r.size
	}
	inFeatures, err := r.readPipeHeader(s)
	if err != nil {
		return err
	}
	if len(r.Session.Events) == 0 {
		if faults := r.Damage(); len(faults) > 0 {
			return fatal(r.Name, faults[0].Offset, malformed("no event's attr can be read: %v", faults[0].Err), faults[0].Remedy)
		}
		return fatal(r.Name, container.PipeHeaderSize, malformed("the recording describes no event: its writer failed, or was killed, before it wrote any record"),
			"look at that command's messages")
	}
	if len(s.peeked.Records) == 0 && inFeatures && !s.cutReported {
		s.log.damage(r.Name, s.outer.offset, malformed("it is cut off inside its header, before the first sample"), remedyCopy)
	}
	r.coverTracepoints(order == binary.BigEndian)
	if writesBackward(r.Session.Events) {
		s.order = perfdata.OrderNone
	}
	return nil
}

// readPipeHeader takes the header's records into the session, and leaves the
// others in s.peeked. Those do not end the header until one ends it for
// certain: an old perf sends some before its tracing data, and garbage can pass
// for one. It reports whether the last record is a feature, and not their end marker.
func (r *Recording) readPipeHeader(s *Stream) (inFeatures bool, err error) {
	var others []perfdata.Timed
	for size, ended := 0, false; !ended && size < maxAmongHeader; {
		if err := s.fill(&s.peeked); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return false, err
		}
		rest := s.peeked.Records
		last := rest[len(rest)-1].Record
		inFeatures = last.Type() == perfdata.TypeFeature && len(last) > perfdata.HeaderSize+8
		for ; len(rest) > 0 && !endsHeader(rest[0]); rest = rest[1:] {
			t := rest[0]
			if container.InHeader(t.Record.Type()) || container.NamesEvent(t.Record) && len(others) == 0 {
				_ = r.Session.Apply(t.Record) // the stream has tried it already
			} else {
				others, size = append(others, perfdata.Timed{Record: slices.Clone(t.Record)}), size+len(t.Record)
			}
		}
		others, ended = append(others, rest...), len(rest) > 0
	}
	s.peeked.Records = others
	r.takeNames(others)
	return inFeatures, nil
}

func endsHeader(t perfdata.Timed) bool {
	kind := t.Record.Type()
	return t.Time != 0 || kind.FromKernel() && kind.Known() || container.IsMarker(kind) || kind == perfdata.TypeAuxtrace
}

// takeNames applies the prologue's EVENT_UPDATE records that name an event.
func (r *Recording) takeNames(records []perfdata.Timed) {
	for _, t := range records {
		if t.Time != 0 || t.Record.Type() == perfdata.TypeFinishedRound {
			break
		}
		if container.NamesEvent(t.Record) {
			_ = r.Session.Apply(t.Record) // a name cannot fail
		}
	}
}

func writesBackward(events []perfdata.Event) bool {
	return slices.ContainsFunc(events, func(e perfdata.Event) bool { return e.Attr.Flags.Has(perfdata.FlagWriteBackward) })
}
