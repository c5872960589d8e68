package pprof

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// tables returns the profile without its samples, and each event's first value column.
func (w *Writer) tables() (*profile.Profile, []int) {
	p := &profile.Profile{}
	columns := w.addSampleTypes(p)
	span := w.span
	if w.wall.first <= w.wall.last {
		span, p.TimeNanos = w.wall, w.wall.first
	}
	if span.first <= span.last {
		p.DurationNanos = span.last - span.first
	}
	w.addLocations(p, w.addMappings(p))
	return p, columns
}

// addSampleTypes gives each event two: its samples and the sum of their
// periods. The main event's have the names that Go's own profiles use, which is
// what go build -pgo and continuous profilers look for.
func (w *Writer) addSampleTypes(p *profile.Profile) []int {
	events := w.catalog.Events
	rank := func(i int) int {
		switch a := &events[i].Attr; {
		case a.Dummy():
			return 4
		case w.eventSamples[i] == 0:
			return 3
		case a.Flags.Has(perfdata.FlagExcludeHost): // a guest's own event yields to its host's
			return 2
		case isClock(a):
			return 0
		}
		return 1
	}
	order, columns := make([]int, len(events)), make([]int, len(events))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })
	for n, i := range order {
		e := &events[i]
		if n > 0 && e.Attr.Dummy() && w.eventSamples[i] == 0 {
			continue
		}
		count, sum := &profile.ValueType{Type: e.Name + "_samples", Unit: "count"}, &profile.ValueType{Type: e.Name, Unit: "count"}
		if isClock(&e.Attr) {
			sum.Unit = "nanoseconds"
		}
		if n == 0 {
			if count.Type = "samples"; isClock(&e.Attr) {
				sum.Type = "cpu"
			}
			p.DefaultSampleType, p.PeriodType, p.Period = sum.Type, sum, nominalPeriod(&e.Attr)
		}
		columns[i], p.SampleType = len(p.SampleType), append(p.SampleType, count, sum)
	}
	if len(events) == 0 { // none is selected; pprof refuses a profile with no types
		p.SampleType = []*profile.ValueType{{Type: "samples", Unit: "count"}}
	}
	return columns
}

func nominalPeriod(a *perfdata.Attr) int64 {
	switch {
	case !a.Flags.Has(perfdata.FlagFreq):
		return int64(a.SamplePeriod)
	case isClock(a) && a.SamplePeriod > 0:
		return int64(1e9 / a.SamplePeriod)
	}
	return 1 // the kernel varies it
}

// addMappings returns each object's mapping and, after those, the one for
// unknown addresses, which some consumers insist on. A binary has one mapping,
// at the address where it was first seen, however many processes loaded it.
func (w *Writer) addMappings(p *profile.Profile) []*profile.Mapping {
	var mappings []*profile.Mapping
	main := -1
	for i, o := range w.catalog.Objects {
		mappings = append(mappings, &profile.Mapping{
			Start: o.Mapping.Start, Limit: o.Mapping.End, Offset: o.Mapping.Pgoff, File: o.Path + o.Reference, BuildID: o.BuildID,
		})
		isProgram := o.Kind == machine.KindBinary && !strings.Contains(path.Base(o.Path), ".so")
		if isProgram && (main < 0 || w.objectSamples[i] > w.objectSamples[main]) {
			main = i
		}
	}
	mappings = append(mappings, &profile.Mapping{Limit: 1, File: "[unknown]", HasFunctions: true})
	p.Mapping = slices.Clone(mappings)
	if main > 0 { // pprof takes the first mapping for the main binary
		p.Mapping[0], p.Mapping[main] = p.Mapping[main], p.Mapping[0]
	}
	for i, m := range p.Mapping {
		m.ID = uint64(i + 1)
	}
	return mappings
}

func (w *Writer) addLocations(p *profile.Profile, mappings []*profile.Mapping) {
	c := &w.catalog
	functions := map[resolve.Frame]*profile.Function{}
	locations, lines := make([]profile.Location, len(c.Locations)), make([]profile.Line, 0, len(c.Frames))
	for i := range c.Locations {
		from, to := &c.Locations[i], &locations[i]
		to.ID, to.Mapping, p.Location = locationID(int32(i)), mappings[len(c.Objects)], append(p.Location, to)
		if from.Object != resolve.None {
			to.Mapping = mappings[from.Object]
			to.Address = place(to.Mapping, from)
			if from.Symbol == resolve.None {
				continue // pprof shows its mapping's name, or symbolizes it
			}
		}
		first := len(lines)
		for _, frame := range c.FramesOf(from) {
			line := int64(frame.Line)
			frame.Line = 0
			f := functions[frame]
			if f == nil {
				f = &profile.Function{
					ID: uint64(len(p.Function) + 1), Name: c.Names[frame.Name], SystemName: frame.Linkage,
					Filename: frame.File, StartLine: int64(frame.StartLine),
				}
				functions[frame], p.Function = f, append(p.Function, f)
			}
			lines = append(lines, profile.Line{Function: f, Line: line})
			m := to.Mapping
			m.HasFunctions, m.HasFilenames, m.HasLineNumbers = true, m.HasFilenames || frame.File != "", m.HasLineNumbers || line > 0
			m.HasInlineFrames = m.HasLineNumbers
		}
		to.Line = lines[first:]
	}
}

// place returns a location's address in m, which it widens if another of the
// binary's segments holds it. As in Go's own profiles, a caller's address is
// inside the call.
func place(m *profile.Mapping, l *resolve.Location) uint64 {
	offset := l.Offset
	if l.Caller && offset > m.Offset {
		offset--
	}
	if offset < m.Offset {
		m.Start, m.Offset = m.Start-min(m.Offset-offset, m.Start), offset
	}
	address := m.Start + offset - m.Offset
	m.Limit = max(m.Limit, address+1)
	return address
}

// isClock reports whether the event's periods are nanoseconds of CPU time.
func isClock(a *perfdata.Attr) bool { return a.Type == perfdata.PMUSoftware && a.Config <= 1 }
