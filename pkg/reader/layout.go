package reader

import (
	"fmt"
	"slices"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A layout is what a stream needs to know to frame and time its records.
type layout struct {
	session   *perfdata.Session // shared between streams, so never changed
	added     []perfdata.Event  // by HEADER_ATTR records, and not yet in session
	decoder   *perfdata.Decoder
	cpus      int
	bigEndian bool
	allTimed  bool   // every event's samples have a time
	last      uint64 // the time of the latest timed record
}

// refreshLayout takes in the added events.
func (s *Stream) refreshLayout(offset int64) (err error) {
	l := &s.layout
	if len(l.added) > 0 {
		l.session = &perfdata.Session{Events: slices.Concat(l.session.Events, l.added), Features: l.session.Features}
		l.added = nil
	}
	if l.decoder, err = l.session.Decoder(); err != nil {
		return fatal(s.name, offset, err, "record again with --sample-identifier")
	}
	if cpus, _ := l.session.CPUs(); cpus > 0 {
		l.cpus = cpus
	}
	l.allTimed = !slices.ContainsFunc(l.session.Events, func(e perfdata.Event) bool { return !e.Attr.SampleType.Has(perfdata.SampleTime) })
	return nil
}

// place orders a record that has no time field. Among timed samples such
// sideband acts when it is read, as in perf. Otherwise it stays behind the
// record before it, which for a recording with no times keeps the file's order.
func (l *layout) place(t perfdata.Type) uint64 {
	if t == perfdata.TypeSample {
		return max(l.last, 1)
	}
	if l.allTimed && t.Known() {
		return 0
	}
	return l.last
}

// admit learns what a tool record says about the stream, and reports whether
// the record is fit to hand out.
func (s *Stream) admit(r perfdata.Record, offset int64) bool {
	l := &s.layout
	switch t := r.Type(); {
	case t == perfdata.TypeIDIndex:
		for _, e := range r.IDIndex() {
			if e.MachinePID == 0 && e.Ring < maxStreams && int64(e.Ring) >= s.rings.Load() {
				s.rings.Store(int64(e.Ring) + 1)
			}
		}
	case t.InHeader():
		var trial perfdata.Session
		err := trial.Apply(r)
		if len(l.session.Events)+len(l.added)+len(trial.Events) > perfdata.MaxEvents {
			err = malformed("more than the limit of %d events", perfdata.MaxEvents)
		}
		if err != nil {
			s.log.damage(s.name, offset, fmt.Errorf("a %v record is left out: %w", t, err), remedyCopy)
			return false
		}
		l.added = append(l.added, trial.Events...)
		if cpus, _ := trial.CPUs(); cpus > 0 {
			l.cpus = cpus
		}
		if groups := trial.Groups(); len(groups) > 0 {
			l.session = l.session.Clone()
			l.session.SetGroups(groups)
		}
	}
	return true
}
