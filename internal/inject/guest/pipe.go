package guest

import (
	"slices"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// ForPipe takes the guests' events out of the header of src, which is the
// injection after any further stages, and sends them after FINISHED_INIT. There
// a pipe has the host's recording as it would be alone, and then each guest's start.
func (in *Injection) ForPipe(src flow.Source) (flow.Source, error) {
	whole := src.Session()
	// perf reads tracing data only once, for the events that it knows by then.
	if slices.ContainsFunc(whole.Events[in.hostEvents:], func(e perfdata.Event) bool { return e.Attr.Type == perfdata.PMUTracepoint }) {
		return src, nil
	}
	p := &lateEvents{Source: src, session: whole.Clone()}
	p.session.Events = p.session.Events[:in.hostEvents]
	groups := whole.Groups()
	p.session.SetGroups(slices.DeleteFunc(slices.Clone(groups), func(g perfdata.Group) bool { return g.Leader >= in.hostEvents }))

	late := &perfdata.Session{Events: whole.Events[in.hostEvents:]}
	if len(groups) > len(p.session.Groups()) {
		late.SetGroups(groups)
	}
	records, _, err := container.PipeRecords(late)
	for _, r := range records {
		// EVENT_DESC goes by position, and the header has had its end marker.
		if r.Type() != perfdata.TypeFeature || perfdata.Words(r[perfdata.HeaderSize:]).At(0) == uint64(perfdata.FeatureGroupDesc) {
			p.records = append(p.records, perfdata.Timed{Time: flow.Initial, Record: r})
		}
	}
	return p, err
}

type lateEvents struct {
	flow.Source
	session *perfdata.Session
	records []perfdata.Timed
}

func (p *lateEvents) Session() *perfdata.Session { return p.session }

func (p *lateEvents) Next() ([]perfdata.Timed, error) {
	records, err := p.Source.Next()
	if len(p.records) > 0 {
		if i := afterInit(records); i > 0 {
			records, p.records = slices.Concat(records[:i], p.records, records[i:]), nil
		}
	}
	return records, err
}
