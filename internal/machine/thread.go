package machine

import (
	"strconv"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Name is a thread name. Each text has one Name, numbered from 0, so that
// users can keep what they know of it in a slice.
type Name struct {
	Text  string
	Index int
}

func (m *Model) name(text string) *Name {
	n := m.names[text]
	if n == nil {
		n = &Name{Text: text, Index: len(m.names)}
		m.names[text] = n
	}
	return n
}

// A Thread is one task.
type Thread struct {
	TID     int32
	Name    *Name // ":TID" until it has one, as in perf
	Process *Process

	unnamed *Name
	exited  bool
}

// A Process is the threads that share an address space.
type Process struct {
	PID     int32
	Machine *Machine
	Leader  *Thread // nil until it is seen
	Space   Space

	threads int
}

// Thread returns a thread, which is made if it is not known.
func (m *Machine) Thread(pid, tid int32) *Thread {
	t := m.recent[uint8(tid)]
	if t == nil || t.TID != tid {
		t = m.threads[tid]
		m.recent[uint8(tid)] = t
	}
	if t != nil && (t.Process.PID == pid || pid == -1) {
		return t
	}
	// With another pid, the record of the tid's reuse was lost.
	old := t
	t = m.newThread(pid, tid)
	if old != nil && old.Process.PID == -1 && old.Name != old.unnamed {
		t.Name = old.Name
	}
	return t
}

func (m *Machine) newThread(pid, tid int32) *Thread {
	p := m.processes[pid]
	if p == nil {
		p = &Process{PID: pid, Machine: m}
		m.processes[pid] = p
	}
	p.threads++
	m.forget(m.threads[tid])
	t := &Thread{TID: tid, Process: p}
	if pid == 0 && tid == 0 {
		t.Name = m.model.name("swapper")
	} else {
		t.unnamed = m.model.name(":" + strconv.Itoa(int(tid)))
		t.Name = t.unnamed
	}
	if m.threads[tid] = t; tid == pid {
		p.Leader = t
	}
	return t
}

func (m *Machine) forget(t *Thread) {
	if t == nil || m.threads[t.TID] != t {
		return
	}
	delete(m.threads, t.TID)
	m.recent[uint8(t.TID)] = nil
	p := t.Process
	if p.threads--; p.threads == 0 && m.processes[p.PID] == p {
		delete(m.processes, p.PID)
	}
}

func (m *Machine) fork(f perfdata.Task) {
	if old := m.threads[f.TID]; f.Existing && old != nil && old.Process.PID == f.PID {
		return // a second prologue describes what is known already
	}
	parent := m.Thread(f.ParentPID, f.ParentTID)
	if f.PID != f.ParentPID && f.PID == f.TID {
		delete(m.processes, f.PID) // an earlier owner of the pid
	}
	child := m.newThread(f.PID, f.TID)
	if parent.Name != parent.unnamed {
		child.Name = parent.Name
	}
	if child.Process != parent.Process && !f.Existing {
		child.Process.Space = parent.Process.Space.share()
	}
}

// exitGrace is how long, in ns, an exited thread is remembered. It is still
// sampled while it frees its memory, after its EXIT record.
const exitGrace = 30e9

// maxExited bounds the exited threads that are remembered, whatever their times.
const maxExited = 1 << 14

type exit struct {
	thread *Thread
	time   uint64
}

func (m *Model) exit(machine *Machine, tid int32, now uint64) {
	for len(m.exits) > maxExited || len(m.exits) > 0 && now > m.exits[0].time+exitGrace {
		// A thread that execs takes over the tid of its leader, which has exited by then.
		if t := m.exits[0].thread; t.exited {
			t.Process.Machine.forget(t)
		}
		m.exits[0], m.exits = exit{}, m.exits[1:]
	}
	if t := machine.threads[tid]; t != nil {
		t.exited = true
		m.exits = append(m.exits, exit{t, now})
	}
}

func (m *Machine) comm(c perfdata.Comm) {
	t := m.Thread(c.PID, c.TID)
	t.Name, t.exited = m.model.name(c.Name), t.exited && !c.Exec
}
