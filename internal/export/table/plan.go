package table

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/perfpipe/perfpipe/internal/export/details"
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/info"
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// SchemaVersion changes only if a column changes its meaning.
const SchemaVersion = "1"

// A Plan is what decides a table's columns before its first row: the user's
// wishes, and the headers of all the recordings that will go into it.
type Plan struct {
	// Frames adds the frames column to the samples.
	Frames bool
	Report flow.Reporter

	labels      []string
	fields      perfdata.SampleType
	tracepoints []tracedField
	first       *info.Document
	sessions    []json.RawMessage
}

// Add takes in a recording's header. All recordings have the same label keys.
func (p *Plan) Add(s *perfdata.Session, labels []resolve.Label) error {
	if p.first == nil {
		p.first = details.Header(s, labels)
		for _, l := range labels {
			p.labels = append(p.labels, l.Key)
		}
	}
	p.addEvents(s)
	// There may be thousands of these, so the bulky parts are left out.
	brief := details.Header(s, labels)
	brief.BuildIDs = nil
	for i := range brief.Events {
		brief.Events[i].IDs = []uint64{}
	}
	text, err := json.Marshal(brief)
	p.sessions = append(p.sessions, text)
	return err
}

// labelColumns are a table's last.
type labelColumns []*Column

// finish gives a table its metadata and the labels' columns.
func (p *Plan) finish(t *Table, name string) (labels labelColumns, err error) {
	for _, key := range p.labels {
		if t.has(key) {
			return nil, fmt.Errorf("--label %s: the table has a column of that name", key)
		}
		labels = append(labels, t.add(key, String))
	}
	t.Metadata = map[string]string{"perfpipe.schema_version": SchemaVersion, "perfpipe.table": name}
	documents := map[string]any{"perfpipe.session": p.first}
	if len(p.sessions) > 1 {
		documents["perfpipe.sessions"] = p.sessions
	}
	for key, document := range documents {
		text, err := json.Marshal(document)
		if err != nil {
			return nil, err
		}
		t.Metadata[key] = string(text)
	}
	return labels, nil
}

// has ignores case, as SQL does.
func (t *Table) has(name string) bool {
	return slices.ContainsFunc(t.Columns, func(c *Column) bool { return strings.EqualFold(c.Name, name) })
}

// fill sets the labels of a batch, which has at least one row.
func (l labelColumns) fill(rows int, labels []resolve.Label) {
	for i, c := range l {
		c.fillIndex(rows, c.lookup(labels[i].Value))
	}
}

// addTimes adds the two columns that every table starts with.
func (t *Table) addTimes() (time, wallTime *Column) {
	time, wallTime = t.add("time", Int64), t.add("wall_time", Timestamp)
	time.Rising, wallTime.Rising = true, true
	return time, wallTime
}

// wallMicros returns a time on the wall clock.
func wallMicros(clock *perfdata.ClockData, time uint64) int64 {
	return int64(time+clock.Wall-clock.Time) / 1000
}

var modeNames = [8]string{
	perfdata.ModeKernel: "kernel", perfdata.ModeUser: "user", perfdata.ModeHypervisor: "hypervisor",
	perfdata.ModeGuestKernel: "guest-kernel", perfdata.ModeGuestUser: "guest-user",
}
