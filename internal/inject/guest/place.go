package guest

import (
	"github.com/perfpipe/perfpipe/internal/inject/combine"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// place returns the task that a host's sample interrupted, or nobody, and counts the result.
func (v *vm) place(m *machine.Machine, vcpu int32, d *combine.Decoded) (task, error) {
	user, who := d.Record.Mode() == perfdata.ModeGuestUser, nobody
	covered := v.first <= d.Time && d.Time <= v.last
	if covered {
		previous, next, err := v.around(vcpu, d.Time)
		switch exact := v.timeline.switches; {
		case err != nil:
			return who, err
		case exact && previous.time != 0:
			who = previous.after
		case exact && next.time != 0:
			who = next.before
		case user:
			who = inferUser(m, d.IP, d.Time, previous, next)
		case previous.after == next.before && next.time-previous.time <= horizon:
			who = previous.after
		}
	}
	if user {
		v.probes.add(probe{d.Time, d.IP, vcpu})
	}
	v.tally.add(user, covered, who != nobody, user && codeAt(m, who, d.IP) != code{})
	return who, nil
}

// applyStrictly ends a process's mappings at exec. Readers keep them, as perf
// does, but a sample that lands in one is misplaced.
func applyStrictly(model *machine.Model, t perfdata.Timed) error {
	if r := t.Record; r.Type() == perfdata.TypeComm && r.Comm().Exec {
		if p := model.MachineOf(r).Process(r.Comm().PID); p != nil {
			p.Space = machine.Space{}
		}
	}
	return model.Apply(t)
}

// A code is a place in a file.
type code struct {
	file   *machine.File
	offset uint64
}

func codeIn(p *machine.Process, ip uint64) code {
	if mapping := p.Space.Find(ip); mapping.File != nil {
		return code{mapping.File, mapping.Offset(ip)}
	}
	return code{}
}

// codeAt returns what a task has mapped at ip, or the zero code.
func codeAt(m *machine.Machine, t task, ip uint64) code {
	if p := m.Process(t.pid); p != nil && t != nobody {
		return codeIn(p, ip)
	}
	return code{}
}

// inferUser finds the task of a user-mode sample without switch events. It must
// have ip mapped, and no other likely task may have something else there.
func inferUser(m *machine.Machine, ip, now uint64, previous, next sighting) task {
	before, after := codeAt(m, previous.after, ip), codeAt(m, next.before, ip)
	nearBefore, nearAfter := before != code{} && now-previous.time <= horizon, after != code{} && next.time-now <= horizon
	switch {
	case nearBefore && nearAfter && before != after:
		return nobody
	case nearBefore && (!nearAfter || now-previous.time <= next.time-now):
		return previous.after
	case nearAfter:
		return next.before
	}
	var found code
	owner, owners := nobody, 0
	for p := range m.Running() {
		here := codeIn(p, ip)
		if here == (code{}) {
			continue
		}
		if owners++; owners > 1 && here != found {
			return nobody
		}
		found, owner = here, task{p.PID, p.PID}
	}
	switch {
	case owners > 0 && before == found:
		return previous.after
	case owners == 1:
		return owner
	}
	return nobody
}
