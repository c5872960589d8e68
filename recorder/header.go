//go:build linux

package recorder

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/host"
	"github.com/perfpipe/perfpipe/recorder/internal/tasks"
)

// session describes the recording, but for the kernel's build-ids.
func (p *plan) session(events []perfdata.Event) (*perfdata.Session, error) {
	s := &perfdata.Session{Events: events}
	host.Describe(s, p.online)
	p.clock.Describe(s)
	s.SetText(perfdata.FeatureVersion, cmp.Or(p.Version, "perfpipe"))
	s.SetCmdline(os.Args)
	s.Set(perfdata.FeaturePMUMappings, p.catalog.PMUMappings())
	var groups []perfdata.Group
	var tracepoints []string
	leader := 0
	for _, g := range p.groups {
		if len(g.Events) > 1 {
			groups = append(groups, perfdata.Group{Name: g.Name, Leader: leader, Members: len(g.Events)})
		}
		leader += len(g.Events)
	}
	s.SetGroups(groups)
	for _, e := range p.parsed() {
		if e.Tracepoint != "" {
			tracepoints = append(tracepoints, e.Tracepoint)
		} else if e.Attr.Type == perfdata.PMUTracepoint {
			return nil, invalid("give the tracepoint %s as SYSTEM:NAME, so that its format can be recorded", e.Name)
		}
	}
	if tracepoints == nil {
		return s, nil
	}
	data, err := p.catalog.TracingData(tracepoints)
	if err == nil {
		s.Set(perfdata.FeatureTracingData, data)
	}
	return s, err
}

// withTrailer returns a copy of a synthesized record that the first event's attr describes.
func (r *Recorder) withTrailer(t perfdata.Timed) perfdata.Timed {
	t.Record = r.session.Events[0].Attr.WithTrailer(slices.Clip(t.Record), perfdata.Stamp{Time: t.Time})
	return t
}

// prologue returns the records that open a piece. history is as the side thread
// gives it: untimed records, then timed ones, which go after FINISHED_INIT.
func (r *Recorder) prologue(kernel []perfdata.Mmap, history []perfdata.Timed) []perfdata.Timed {
	var records []perfdata.Timed
	for _, index := range perfdata.IDIndexRecords(r.index) {
		records = append(records, perfdata.Timed{Record: index})
	}
	for _, m := range kernel {
		records = append(records, r.withTrailer(perfdata.Timed{Record: m.Record()}))
	}
	end := len(records)
	for _, t := range history {
		if records = append(records, r.withTrailer(t)); t.Time == 0 {
			end++
		}
	}
	return slices.Insert(records, end, perfdata.Timed{Record: container.FinishedInit})
}

// commandName names the command in the instant between its exec, which starts
// the sampling, and the kernel's own COMM record.
func (r *Recorder) commandName() []perfdata.Timed {
	if !r.plan.onExec {
		return nil
	}
	cmd := r.plan.Command
	comm := perfdata.Comm{PID: int32(cmd.Process.Pid), TID: int32(cmd.Process.Pid), Name: tasks.ShortName(filepath.Base(cmd.Path))}
	return []perfdata.Timed{{Record: comm.Record()}}
}
