// Package synth builds synthetic recordings, for tests and benchmarks.
package synth

import (
	"io"
	"slices"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// Attr is that of perf record -g -e cpu-clock --sample-identifier --sample-cpu.
var Attr = perfdata.Attr{
	Type: perfdata.PMUSoftware, SamplePeriod: 1000, Flags: perfdata.FlagSampleIDAll | perfdata.FlagExcludeGuest,
	SampleType: perfdata.SampleIdentifier | perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime |
		perfdata.SampleCPU | perfdata.SamplePeriod | perfdata.SampleCallchain,
}

// A Recording is a session and its records, as a flow.Source. Its methods add
// records in the layout of the first event.
type Recording struct {
	Header  *perfdata.Session
	Records []perfdata.Timed
}

// New returns an empty recording of the given attrs, or of Attr. Event i has id i+1.
func New(attrs ...perfdata.Attr) *Recording {
	if len(attrs) == 0 {
		attrs = []perfdata.Attr{Attr}
	}
	r := &Recording{Header: &perfdata.Session{}}
	for i, a := range attrs {
		r.Header.Events = append(r.Header.Events, perfdata.Event{Attr: a, IDs: []uint64{uint64(i + 1)}})
	}
	r.Header.SetText(perfdata.FeatureHostname, "synth")
	r.Header.SetText(perfdata.FeatureArch, "x86_64")
	return r
}

// Session returns the header.
func (r *Recording) Session() *perfdata.Session { return r.Header }

// Next hands out all the records at once.
func (r *Recording) Next() ([]perfdata.Timed, error) {
	records := r.Records
	if r.Records = nil; len(records) == 0 {
		return nil, io.EOF
	}
	return records, nil
}

// Add adds a record as it is.
func (r *Recording) Add(time uint64, record perfdata.Record) {
	r.Records = append(r.Records, perfdata.Timed{Time: time, Record: record})
}

// Marker adds a FINISHED_INIT or a FINISHED_ROUND.
func (r *Recording) Marker(t perfdata.Type) { r.Add(0, perfdata.NewRecord(t, 0, nil)) }

// Sideband adds a record with a trailer.
func (r *Recording) Sideband(stamp perfdata.Stamp, record perfdata.Record) {
	r.Add(stamp.Time, r.Header.Events[0].Attr.WithTrailer(record, stamp))
}

// Comm names a process's main thread.
func (r *Recording) Comm(time uint64, pid int32, name string) {
	r.Sideband(perfdata.Stamp{Time: time}, (&perfdata.Comm{PID: pid, TID: pid, Name: name}).Record())
}

// Mmap maps path, from its start, into a process.
func (r *Recording) Mmap(time uint64, pid int32, start, size uint64, path string) {
	m := perfdata.Mmap{Mode: perfdata.ModeUser, V2: true, PID: pid, TID: pid, Start: start, Len: size, Path: path, Prot: 5}
	r.Sideband(perfdata.Stamp{Time: time}, m.Record())
}

// Sample adds a user-mode sample of a process's main thread. stack starts with its ip.
func (r *Recording) Sample(time uint64, pid int32, stack ...uint64) {
	r.AddSample(0, perfdata.ModeUser, &perfdata.Sample{
		Stamp: perfdata.Stamp{Time: time, PID: pid, TID: pid}, IP: stack[0], Period: Attr.SamplePeriod,
		Callchain: perfdata.NewWords(slices.Insert(slices.Clone(stack), 0, perfdata.ContextUser)...),
	})
}

// AddSample adds any sample of an event, with that event's first id unless s has one.
func (r *Recording) AddSample(event int, mode perfdata.Mode, s *perfdata.Sample) {
	e := &r.Header.Events[event]
	if s.ID == 0 {
		s.ID = e.IDs[0]
	}
	record, err := e.Attr.AppendSample(nil, uint16(mode), s)
	if err != nil {
		panic(err)
	}
	r.Add(s.Time, record)
}

// AttrRecord returns the record that adds an event to a pipe.
func AttrRecord(a perfdata.Attr, ids ...uint64) perfdata.Record {
	return perfdata.NewRecord(perfdata.TypeAttr, 0, append(a.Append(nil, a.Size()), perfdata.NewWords(ids...)...))
}

// Bare returns the records end to end, as in a data.N file.
func (r *Recording) Bare() []byte {
	var b []byte
	for _, t := range r.Records {
		b = append(b, t.Record...)
	}
	return b
}
