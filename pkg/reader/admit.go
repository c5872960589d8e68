package reader

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

var errTooManyEvents = malformed("it has more than the limit of %d events, or of %d ids", codec.MaxEvents, maxIDs)

// admit learns what a tool record says about the stream, and returns what is
// fit to hand out of it, if anything.
func (s *Stream) admit(r perfdata.Record, offset int64) (perfdata.Record, error) {
	var fault error
	switch t, l := r.Type(), &s.layout; {
	case t == perfdata.TypeIDIndex:
		return s.admitIndex(r, offset), nil
	case fromPerfStat(r):
		if len(l.events) > 0 && onlyCounts(l.events) && l.last == 0 {
			return nil, errStatRecording(s.name)
		}
		fault = malformed("it does not belong among samples")
	case container.InHeader(t):
		if t == perfdata.TypeAttr {
			s.mendAttr(r, offset)
		}
		if fault = l.admitHeader(r); fault != nil && t == perfdata.TypeAttr && !l.settled {
			return nil, fatal(s.name, offset, fault, remedyIdentifier)
		}
	case t == perfdata.TypeEventUpdate && l.checker.EventByID(perfdata.Words(r).At(2)) < 0:
		if len(l.events) != 1 { // perf would abort
			fault = malformed("it belongs to no event")
		} else {
			l.closed = "an EVENT_UPDATE before it has an id that the first event does not list"
		}
	}
	if fault != nil {
		s.log.damage(s.name, offset, fmt.Errorf("a %v record is left out: %w", r.Type(), fault), remedyCopy)
		return nil, nil
	}
	return r, nil
}

func fromPerfStat(r perfdata.Record) bool {
	if t := r.Type(); t != perfdata.TypeFeature {
		return t >= perfdata.TypeStatConfig && t <= perfdata.TypeStatRound
	}
	f, _ := container.FeatureOf(r)
	return f == perfdata.FeatureStat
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

func (s *Stream) mendAttr(r perfdata.Record, offset int64) {
	_ = container.EditAttr(r, func(a *perfdata.Attr) { // the checker has parsed it
		if fault := mend(a); fault != nil {
			s.log.damage(s.name, offset, fault, remedyCopy)
		}
	})
}

func (l *layout) admitHeader(r perfdata.Record) error {
	if l.headerBytes+len(r) > maxHeaderBytes {
		return malformed("the header has passed the limit of %d MiB", maxHeaderBytes>>20)
	}
	l.headerBytes += len(r)
	var trial perfdata.Session
	f, _ := container.FeatureOf(r)
	grouped := r.Type() == perfdata.TypeFeature && f == perfdata.FeatureGroupDesc
	if grouped {
		trial.Events = l.events
	}
	if err := trial.Apply(r); err != nil {
		return err
	}
	for i, f := range bindingFeatures {
		section, ok := trial.Features[f]
		if held := l.binding[i]; ok && len(held) > 0 && !bytes.Equal(bytes.TrimRight(held, "\x00"), bytes.TrimRight(section, "\x00")) {
			return malformed("it contradicts an earlier %v", f)
		} else if ok {
			l.binding[i] = section
		}
	}
	if cpus, _ := trial.CPUs(); cpus > 0 {
		l.cpus = cpus
	}
	if l.settled && (grouped || r.Type() == perfdata.TypeAttr) {
		if l.lateChanges++; l.lateChanges > maxLateEvents {
			return malformed("more than the limit of %d events are added after the header", maxLateEvents)
		}
	}
	switch {
	case grouped:
		return l.admitGroups(trial.Groups())
	case r.Type() == perfdata.TypeAttr:
		return l.admitEvent(trial.Events[0])
	}
	return nil
}

func (l *layout) admitGroups(groups []perfdata.Group) error {
	hasCounters := func(e perfdata.Event) bool { return e.Attr.BranchSampleType&perfdata.BranchCounters != 0 }
	if l.settled && !slices.Equal(groups, l.groups) && slices.ContainsFunc(l.events, hasCounters) {
		return malformed("its groups come after the header, and would change which samples have branch counters")
	}
	l.groups, l.stale = groups, true
	return nil
}

func (l *layout) admitEvent(e perfdata.Event) error {
	switch {
	case len(l.events) == codec.MaxEvents || l.ids+len(e.IDs) > maxIDs:
		return errTooManyEvents
	case l.closed != "":
		return malformed("no event can be added, as %s", l.closed)
	case len(l.events) > 0:
		pair := perfdata.Session{Events: []perfdata.Event{{Attr: l.events[0].Attr}, {Attr: e.Attr}}}
		if _, err := pair.Decoder(); err != nil {
			return malformed("the records of event %d cannot be told from the others', as its id is missing or in another place", len(l.events))
		}
	}
	// The checker has the events under which records have been handed out.
	if slices.ContainsFunc(e.IDs, func(id uint64) bool { return id != 0 && l.checker.EventByID(id) >= 0 }) {
		return malformed("it claims the id of an earlier event")
	}
	l.events, l.ids, l.stale = append(l.events, e), l.ids+len(e.IDs), true
	return nil
}
