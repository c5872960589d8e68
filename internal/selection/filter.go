package selection

import (
	"slices"

	"github.com/perfpipe/perfpipe/internal/cpulist"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Filter applies a Selection to one recording. nil keeps everything.
type Filter struct {
	*Selection
	model  *machine.Model
	needs  perfdata.SampleType
	spans  []span
	chosen []bool // by event
}

// For returns the filter for the recording that model follows.
func (s *Selection) For(model *machine.Model) (*Filter, error) {
	if s == nil {
		return nil, nil
	}
	f := &Filter{Selection: s, model: model}
	for _, r := range s.times {
		span, err := r.in(model.Session)
		if err != nil {
			return nil, err
		}
		f.spans, f.needs = append(f.spans, span), perfdata.SampleTime
	}
	if s.pids != nil || s.tids != nil || s.comms != nil {
		f.needs |= perfdata.SampleTID
	}
	if s.cpus != nil {
		f.needs |= perfdata.SampleCPU
	}
	f.learnEvents()
	return f, nil
}

// Event reports whether one of the model's events is selected.
func (f *Filter) Event(index int) bool { return f == nil || f.event(index) }

func (f *Filter) event(index int) bool {
	if index >= len(f.chosen) {
		f.learnEvents()
	}
	return f.chosen[index]
}

func (f *Filter) learnEvents() {
	for i := len(f.chosen); i < len(f.model.Events); i++ {
		name := f.model.EventName(i)
		f.seenEvents[name] = true
		f.chosen = append(f.chosen, f.events == nil || slices.ContainsFunc(f.events, func(p eventPattern) bool { return p.matches(name) }))
	}
}

// Keeps applies all criteria but the event to a record that has the given
// fields. thread is nil if they do not include the task.
func (f *Filter) Keeps(s *perfdata.Stamp, fields perfdata.SampleType, thread *machine.Thread) bool {
	return f == nil || f.keeps(s, fields, thread)
}

func (f *Filter) keeps(s *perfdata.Stamp, fields perfdata.SampleType, thread *machine.Thread) bool {
	if fields&f.needs != f.needs {
		f.lacking++
		return false
	}
	return f.During(s.Time, s.Time) && cpulist.Has(f.cpus, int(s.CPU)) && (thread == nil || f.Task(s.PID, s.TID, thread.Name.Text))
}

// Task applies the criteria of pid, tid and name.
func (f *Filter) Task(pid, tid int32, comm string) bool {
	return f == nil || (f.pids == nil || f.pids[pid]) && (f.tids == nil || f.tids[tid]) && (f.comms == nil || f.comms[comm])
}

// During reports whether any time from first to last is selected.
func (f *Filter) During(first, last uint64) bool {
	return f == nil || f.spans == nil || slices.ContainsFunc(f.spans, func(s span) bool { return first <= s.last && s.first <= last })
}
