package container

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/internal/tracedata"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// An Omission is a part of a session that a pipe cannot carry; see writer.Omission.
type Omission struct {
	What    string
	Routine bool
}

// PipeRecords returns the session as the records that open a pipe, in perf's
// order, and lists what cannot travel. It fails when an event has more ids than
// one record holds, since the records that carry the others could not be read.
func PipeRecords(s *perfdata.Session) (records []perfdata.Record, omitted []Omission, err error) {
	for i, e := range s.Events {
		body := codec.AppendWords(e.Attr.Append(nil, e.Attr.Size()), e.IDs...)
		if perfdata.HeaderSize+len(body) > perfdata.MaxRecordSize {
			if len(s.Events) > 1 {
				return nil, nil, fmt.Errorf("event %s has %d ids, more than the pipe format can carry; write to a file instead",
					s.EventName(i), len(e.IDs))
			}
			body = body[:perfdata.MaxRecordSize-perfdata.HeaderSize] // a sole event's records need no id
			omitted = append(omitted, Omission{What: "some of the ids of " + s.EventName(i)})
		}
		records = append(records, perfdata.NewRecord(perfdata.TypeAttr, 0, body))
	}
	sections := Sections(s)
	for _, f := range slices.Sorted(maps.Keys(sections)) {
		some, left := FeatureRecords(s, f, sections[f])
		records, omitted = append(records, some...), append(omitted, left...)
	}
	records = append(records, featureRecord(FeatureFirstNew, nil))
	if data := sections[perfdata.FeatureTracingData]; len(data) > 0 && uint64(len(data)) < math.MaxUint32-8 {
		records = append(records, TracingRecord(data))
	}
	for i, e := range s.Events {
		if len(e.IDs) > 0 {
			records = append(records, perfdata.NewRecord(perfdata.TypeEventUpdate, 0, codec.AppendName(codec.AppendWords(nil, codec.UpdateName, e.IDs[0]), s.EventName(i))))
		}
	}
	for _, b := range s.BuildIDs {
		records = append(records, b.Record())
	}
	return records, omitted, nil
}

// TracingRecord returns tracing data as a record, with its payload.
func TracingRecord(data []byte) perfdata.Record {
	data = tracedata.Exact(data)
	n := codec.Align(len(data), 8)
	r := perfdata.NewRecord(perfdata.TypeTracingData, 0, le.AppendUint32(nil, uint32(n)))
	return append(append(r, data...), make([]byte, n-len(data))...)
}

// InHeader reports whether what a record of this type says belongs in a
// file's header, and travels as a record only in a pipe.
func InHeader(t perfdata.Type) bool {
	return t == perfdata.TypeAttr || t == perfdata.TypeFeature || t == perfdata.TypeTracingData || t == perfdata.TypeBuildID
}

// NamesEvent reports whether r is the kind of EVENT_UPDATE that names an event.
func NamesEvent(r perfdata.Record) bool {
	c := codec.Cursor{Rest: r[perfdata.HeaderSize:]}
	return r.Type() == perfdata.TypeEventUpdate && c.U64() == codec.UpdateName
}

// EditAttr changes in place the attr of a HEADER_ATTR record, which keeps its size.
func EditAttr(r perfdata.Record, edit func(*perfdata.Attr)) error {
	const afterSize = 8
	body := r[perfdata.HeaderSize:]
	attr, size, err := perfdata.ParseAttr(body)
	if err == nil {
		edit(&attr)
		copy(body[afterSize:size], attr.Append(nil, attr.Size())[afterSize:])
	}
	return err
}
