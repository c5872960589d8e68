package reader

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/framing"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A layout is what a stream needs to know to frame and time its records.
type layout struct {
	events    []perfdata.Event // shared between streams, so only ever appended to
	groups    []perfdata.Group
	checker   *framing.Checker
	stale     bool // events or groups have changed since the checker was made
	settled   bool // the header is over, so a change is a late one
	cpus      int
	bigEndian bool
	allTimed  bool   // every event's samples have a time
	last      uint64 // the time of the latest timed record

	ids, headerBytes, lateChanges int // so far, for their limits
}

func newLayout(s *perfdata.Session, bigEndian bool) (layout, error) {
	l := layout{events: slices.Clone(s.Events), groups: s.Groups(), bigEndian: bigEndian}
	l.cpus, _ = s.CPUs()
	return l, l.build()
}

func (l *layout) build() (err error) {
	s := perfdata.Session{Events: l.events}
	s.SetGroups(l.groups)
	l.settled = len(l.events) > 0
	l.allTimed = !slices.ContainsFunc(l.events, func(e perfdata.Event) bool { return !e.Attr.SampleType.Has(perfdata.SampleTime) })
	l.checker, err = framing.New(&s)
	l.stale = false
	return err
}

func (l *layout) byteOrder() binary.ByteOrder {
	if l.bigEndian {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

// refresh takes in what header records have added.
func (l *layout) refresh() {
	if l.stale {
		_ = l.build() // admitEvent has seen to it that the events go together
	}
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

// admit learns what a tool record says about the stream, and returns what is
// fit to hand out of it, if anything.
func (s *Stream) admit(r perfdata.Record, offset int64) (perfdata.Record, error) {
	var fault error
	switch t, l := r.Type(), &s.layout; {
	case t == perfdata.TypeIDIndex:
		return s.admitIndex(r, offset), nil
	case container.InHeader(t):
		if fault = l.admitHeader(r); fault != nil && t == perfdata.TypeAttr && !l.settled {
			return nil, fatal(s.name, offset, fault, remedyIdentifier)
		}
	// perf would abort on these two.
	case t == perfdata.TypeEventUpdate && len(l.events) > 1 && l.checker.EventByID(perfdata.Words(r).At(2)) < 0:
		fault = malformed("it belongs to no event")
	case t >= perfdata.TypeStatConfig && t <= perfdata.TypeStatRound && !onlyCounts(l.events):
		fault = malformed("it does not belong among samples")
	}
	if fault != nil {
		s.log.damage(s.name, offset, fmt.Errorf("a %v record is left out: %w", r.Type(), fault), remedyCopy)
		return nil, nil
	}
	return r, nil
}

// admitIndex counts the rings, and takes out the ids of no event, at which perf would abort.
func (s *Stream) admitIndex(r perfdata.Record, offset int64) perfdata.Record {
	all := r.IDIndex()
	entries := slices.DeleteFunc(all, func(e perfdata.IDEntry) bool { return e.ID == 0 || s.layout.checker.EventByID(e.ID) < 0 })
	for _, e := range entries {
		if e.MachinePID == 0 && e.Ring < maxStreams && int64(e.Ring) >= s.rings.Load() {
			s.rings.Store(int64(e.Ring) + 1)
		}
	}
	if len(entries) == len(all) {
		return r
	}
	s.log.warn(s.name, offset, errors.New("ids that belong to no event are left out of ID_INDEX"))
	if kept := perfdata.IDIndexRecords(entries); len(kept) == 1 {
		return r[:copy(r, kept[0])]
	}
	return nil
}

func (l *layout) admitHeader(r perfdata.Record) error {
	if l.headerBytes+len(r) > maxHeaderBytes {
		return malformed("the header has passed the limit of %d MiB", maxHeaderBytes>>20)
	}
	l.headerBytes += len(r)
	var trial perfdata.Session
	if err := trial.Apply(r); err != nil {
		return err
	}
	if cpus, _ := trial.CPUs(); cpus > 0 {
		l.cpus = cpus
	}
	_, grouped := trial.Features[perfdata.FeatureGroupDesc]
	if l.settled && (grouped || len(trial.Events) > 0) {
		if l.lateChanges++; l.lateChanges > maxLateEvents {
			return malformed("more than the limit of %d events are added after the header", maxLateEvents)
		}
	}
	if grouped {
		l.groups, l.stale = trial.Groups(), true
	}
	if len(trial.Events) > 0 {
		return l.admitEvent(trial.Events[0])
	}
	return nil
}

func (l *layout) admitEvent(e perfdata.Event) error {
	switch {
	case len(l.events) == codec.MaxEvents || l.ids+len(e.IDs) > maxIDs:
		return errTooManyEvents
	case len(l.events) > 0:
		pair := perfdata.Session{Events: []perfdata.Event{{Attr: l.events[0].Attr}, {Attr: e.Attr}}}
		if _, err := pair.Decoder(); err != nil {
			return malformed("the records of event %d cannot be told from the others', as its id is missing or in another place", len(l.events))
		}
	}
	l.events, l.ids, l.stale = append(l.events, e), l.ids+len(e.IDs), true
	return nil
}

var errTooManyEvents = malformed("it has more than the limit of %d events, or of %d ids", codec.MaxEvents, maxIDs)
