package reader

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// openPipe reads the records that stand for a header, up to the first other one.
func (r *Recording) openPipe(src io.Reader, order binary.ByteOrder) error {
	r.Format, r.Session = Pipe, &perfdata.Session{}
	s, err := r.addStream(r.Name, src, order, perfdata.OrderLive)
	if err != nil {
		return err
	}
	s.outer.offset = container.PipeHeaderSize
	if r.size > 0 {
		s.outer.end = r.size
	}
	inFeatures := false // the last record so far is a feature, and not their end marker
	for len(s.peeked.Records) == 0 {
		if err := s.fill(&s.peeked); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		last := s.peeked.Records[len(s.peeked.Records)-1].Record
		inFeatures = last.Type() == perfdata.TypeFeature && len(last) > perfdata.HeaderSize+8
		s.peeked.Records = r.takeHeader(s.peeked.Records)
	}
	if len(r.Session.Events) == 0 {
		if faults := r.Damage(); len(faults) > 0 {
			return fatal(r.Name, faults[0].Offset, malformed("no event's attr can be read: %v", faults[0].Err), faults[0].Remedy)
		}
		return fatal(r.Name, container.PipeHeaderSize, malformed("the recording describes no event: its writer failed, or was killed, before it wrote any record"),
			"look at that command's messages")
	}
	has := func(kind perfdata.Type) bool {
		return slices.ContainsFunc(s.peeked.Records, func(t perfdata.Timed) bool { return t.Record.Type() == kind })
	}
	if has(perfdata.TypeStatConfig) && onlyCounts(r.Session.Events) {
		return errStatRecording(r.Name)
	}
	if len(s.peeked.Records) == 0 && inFeatures && !s.cutReported {
		s.log.damage(r.Name, s.outer.offset, malformed("it is cut off inside its header, before the first sample"), remedyCopy)
	}
	if !has(perfdata.TypeEventType) { // else a perf from before 2014 has yet to send its tracing data
		r.coverTracepoints(order == binary.BigEndian)
	}
	if writesBackward(r.Session.Events) {
		s.order = perfdata.OrderNone
	}
	return nil
}

// takeHeader moves the header records that records starts with into the
// session. Names in later EVENT_UPDATE records of the prologue count too.
func (r *Recording) takeHeader(records []perfdata.Timed) []perfdata.Timed {
	for len(records) > 0 && (container.InHeader(records[0].Record.Type()) || container.NamesEvent(records[0].Record)) {
		_ = r.Session.Apply(records[0].Record) // the stream has tried it already
		records = records[1:]
	}
	for _, t := range records {
		if t.Time != 0 || t.Record.Type() == perfdata.TypeFinishedRound {
			break
		}
		if container.NamesEvent(t.Record) {
			_ = r.Session.Apply(t.Record) // a name cannot fail
		}
	}
	return records
}

func writesBackward(events []perfdata.Event) bool {
	return slices.ContainsFunc(events, func(e perfdata.Event) bool { return e.Attr.Flags.Has(perfdata.FlagWriteBackward) })
}
