package reader

import (
	"encoding/binary"
	"slices"

	"github.com/perfpipe/perfpipe/internal/framing"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A layout is what a stream needs to know to frame and time its records.
type layout struct {
	events  []perfdata.Event // shared between streams, so only ever appended to
	groups  []perfdata.Group
	checker *framing.Checker
	stale   bool // events or groups have changed since the checker was made
	settled bool // the header is over, so a change is a late one
	// closed says why no event can be added, if none can. The header that a file
	// is given at the end has to describe the records that came before, too.
	closed string
	cpus   int
	// binding has the sections of bindingFeatures, once they have come.
	binding   [len(bindingFeatures)][]byte
	bigEndian bool
	allTimed  bool   // every event's samples have a time
	last      uint64 // the time of the latest timed record

	ids, headerBytes, lateChanges int // so far, for their limits
}

// bindingFeatures say what records mean, and so cannot be replaced.
var bindingFeatures = [...]perfdata.Feature{perfdata.FeatureTracingData, perfdata.FeatureArch, perfdata.FeatureNrCPUs}

func newLayout(s *perfdata.Session, bigEndian bool) (layout, error) {
	l := layout{events: slices.Clone(s.Events), groups: s.Groups(), bigEndian: bigEndian}
	l.cpus, _ = s.CPUs()
	for i, f := range bindingFeatures {
		l.binding[i] = s.Features[f]
	}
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

// noteIDs closes the layout once a record has passed only because its event is the sole one.
func (l *layout) noteIDs(records []perfdata.Timed) {
	if l.closed == "" && !l.checker.Identified(records) {
		l.closed = "records before it have ids that the first event does not list"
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
