package table

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// threads makes a row for each name that each thread had. A thread's rows are
// written when it exits, and those of the threads that never do at the end.
type threads struct {
	*Sideband
	until, exec, forked, exited, parentPID, parentTID *Column

	lives  map[threadKey]*life
	ended  []*life // those in lives that have exited, oldest first
	count  int
	sample perfdata.Sample
}

type threadKey struct {
	machine *machine.Machine
	tid     int32
}

// A life is what is known of one thread. A time of 0 is not known.
type life struct {
	thread     *machine.Thread
	number     int // in order of appearance
	fork       *perfdata.Task
	start, end uint64
	names      []naming // none once it has been written
}

type naming struct {
	time uint64
	name *machine.Name
	exec bool
}

func newThreads(s *Sideband) rowMaker {
	t := &s.table
	return &threads{
		Sideband: s, until: t.add("until_time", Int64), exec: t.add("exec", Bool), forked: t.add("start_time", Int64), exited: t.add("end_time", Int64),
		parentPID: t.add("parent_pid", Int32), parentTID: t.add("parent_tid", Int32), lives: map[threadKey]*life{},
	}
}

func (x *threads) record(t perfdata.Timed) {
	switch r := t.Record; r.Type() {
	case perfdata.TypeSample: // a thread may show in nothing else
		if x.model.Decoder.Sample(r, &x.sample) >= 0 && x.sample.Fields.Has(perfdata.SampleTID) {
			x.lifeOf(x.model.Place(r.Mode(), &x.sample).Thread)
		}
	case perfdata.TypeFork:
		task := r.Task()
		l := x.lifeOf(x.model.MachineOf(r).Thread(task.PID, task.TID))
		if l.fork == nil && len(l.names) > 0 {
			if l.fork = &task; !task.Existing {
				l.start, l.names[0].time = t.Time, t.Time
			}
		}
	case perfdata.TypeComm:
		comm := r.Comm()
		x.rename(x.model.MachineOf(r).Thread(comm.PID, comm.TID), t.Time, comm.Exec)
	case perfdata.TypeExit:
		task := r.Task()
		l := x.lifeOf(x.model.MachineOf(r).Thread(task.PID, task.TID))
		l.end = cmp.Or(t.Time, task.Time)
		x.write(l)
		x.retire(l)
	}
}

// maxEnded bounds the exited threads that are remembered, so that their last
// samples do not make them new ones. It is more than the model remembers.
const maxEnded = 1 << 15

func (x *threads) retire(l *life) {
	if x.ended = append(x.ended, l); len(x.ended) > maxEnded {
		oldest := x.ended[0]
		if key := keyOf(oldest.thread); x.lives[key] == oldest && oldest.names == nil {
			delete(x.lives, key)
		}
		x.ended[0], x.ended = nil, x.ended[1:]
	}
}

func keyOf(t *machine.Thread) threadKey { return threadKey{t.Process.Machine, t.TID} }

// lifeOf ends the life of an earlier thread with the same tid, whose EXIT may have been lost.
func (x *threads) lifeOf(t *machine.Thread) *life {
	key := keyOf(t)
	l := x.lives[key]
	if l == nil || l.thread != t {
		if l != nil {
			x.write(l)
		}
		x.count++
		l = &life{thread: t, number: x.count, names: []naming{{name: t.Name}}}
		x.lives[key] = l
	}
	return l
}

func (x *threads) rename(t *machine.Thread, time uint64, exec bool) {
	known := x.count
	l, n := x.lifeOf(t), naming{time, t.Name, exec}
	switch last := len(l.names) - 1; {
	case last < 0: // a thread that execs takes over the tid of its leader, which has exited by then
		l.end, l.names = 0, []naming{n}
	case l.number > known || l.names[last].time == time: // the name before was never its own
		l.names[last] = n
	case exec || l.names[last].name != t.Name:
		l.names = append(l.names, n)
	}
}

func (x *threads) write(l *life) {
	t := l.thread
	for i, n := range l.names {
		until := l.end
		if i+1 < len(l.names) {
			until = l.names[i+1].time
		}
		if !x.filter.Task(t.Process.PID, t.TID, n.name.Text) || !x.filter.During(n.time, cmp.Or(until, math.MaxUint64)) {
			continue
		}
		x.startRow(n.time, subject{t.Process.Machine, true, t.Process.PID, t.TID, n.name.Text})
		addTime(x.until, until)
		x.exec.addBoolIf(true, n.exec)
		addTime(x.forked, l.start)
		addTime(x.exited, l.end)
		if l.fork == nil {
			x.parentPID.addNull()
			x.parentTID.addNull()
		} else {
			x.parentPID.addInt(int64(l.fork.ParentPID))
			x.parentTID.addInt(int64(l.fork.ParentTID))
		}
	}
	l.names = nil
}

func (x *threads) end() {
	for _, l := range slices.SortedFunc(maps.Values(x.lives), func(a, b *life) int { return a.number - b.number }) {
		x.write(l)
	}
	clear(x.lives)
	x.ended = nil
}
