package combine

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/perfpipe/perfpipe/internal/tracedata"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// addTracepoints adds the formats of s to the union's. A kernel numbers its
// tracepoints as it goes, so an event whose number is another's gets a new one.
func (u *Union) addTracepoints(s *perfdata.Session, events []perfdata.Event) error {
	theirs, _ := tracedata.Parse(s.Features[perfdata.FeatureTracingData]) // reading checked them
	if len(theirs) == 0 {
		return nil
	}
	ours, _ := tracedata.Parse(u.Session.Features[perfdata.FeatureTracingData])
	if len(ours) == 0 {
		u.Session.Set(perfdata.FeatureTracingData, s.Features[perfdata.FeatureTracingData])
		return nil
	}
	held, numbers := len(ours), map[uint64]uint64{}
	for _, f := range theirs {
		if i := slices.IndexFunc(ours, func(o tracedata.Format) bool { return sameFormat(&o, &f) }); i >= 0 {
			numbers[f.ID] = ours[i].ID
			continue
		}
		old := f.ID
		for f.ID <= math.MaxUint16 && slices.ContainsFunc(ours, func(o tracedata.Format) bool { return o.ID == f.ID }) {
			f.ID++
		}
		if f.ID > math.MaxUint16 {
			return errors.New("its tracepoints cannot be given numbers of their own")
		}
		numbers[old], ours = f.ID, append(ours, f)
	}
	for i := range events {
		if a := &events[i].Attr; a.Type == perfdata.PMUTracepoint && numbers[a.Config] != 0 {
			a.Config = numbers[a.Config]
		}
	}
	u.Session.Set(perfdata.FeatureTracingData, tracedata.Add(u.Session.Features[perfdata.FeatureTracingData], ours[held:]))
	return nil
}

// sameFormat ignores the second line, which has the number.
func sameFormat(a, b *tracedata.Format) bool {
	body := func(f *tracedata.Format) string {
		lines := strings.SplitN(f.Text, "\n", 3)
		return lines[len(lines)-1]
	}
	return a.System == b.System && a.Name == b.Name && body(a) == body(b)
}
