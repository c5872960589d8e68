// Package tasks says what was running when a recording, or a piece of one,
// begins: the names and mappings from which its prologue is made.
//
// A [State] starts from /proc. A [Ledger] then keeps it current from sideband
// records, so that a later piece knows even the processes that have exited.
// Memory follows the number of live processes, plus a bounded log. Nothing here
// looks up an address; that is left to readers.
package tasks

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/wire"
)

// exitGrace is how long a thread is remembered after its EXIT record, since it
// is still sampled while the kernel tears it down.
const exitGrace = uint64(2 * time.Second)

type thread struct {
	name   string
	exited uint64 // 0 while it runs
}

type process struct {
	parent  int32
	threads map[int32]thread
	maps    []perfdata.Mmap // oldest first; a later one covers an earlier one
}

// A State is the processes and the dynamic kernel code of one moment.
type State struct {
	processes map[int32]*process
	symbols   map[uint64]perfdata.Ksymbol // by address
	programs  map[uint32]wire.BPFEvent
}

// NewState returns a State in which nothing runs.
func NewState() *State {
	return &State{processes: map[int32]*process{}, symbols: map[uint64]perfdata.Ksymbol{}, programs: map[uint32]wire.BPFEvent{}}
}

func (s *State) process(pid int32) *process {
	p := s.processes[pid]
	if p == nil {
		p = &process{threads: map[int32]thread{}}
		s.processes[pid] = p
	}
	return p
}

// Apply takes in a sideband record, and ignores any other.
func (s *State) Apply(r perfdata.Record) {
	switch r.Type() {
	case perfdata.TypeFork:
		s.fork(r.Task())
	case perfdata.TypeExit:
		s.exit(r.Task())
	case perfdata.TypeComm:
		c := r.Comm()
		p := s.process(c.PID)
		if c.Exec {
			p.threads, p.maps = map[int32]thread{}, nil
		}
		p.threads[c.TID] = thread{name: c.Name}
	case perfdata.TypeMmap2:
		m := r.Mmap()
		p := s.process(m.PID)
		p.maps = append(slices.DeleteFunc(p.maps, func(old perfdata.Mmap) bool {
			return old.Start >= m.Start && old.Start+old.Len <= m.Start+m.Len
		}), m)
	case perfdata.TypeKsymbol:
		if k := r.Ksymbol(); k.Removed {
			delete(s.symbols, k.Addr)
		} else {
			s.symbols[k.Addr] = k
		}
	case perfdata.TypeBPFEvent:
		if e := wire.ParseBPFEvent(r); e.Loaded {
			s.programs[e.ID] = e
		} else {
			delete(s.programs, e.ID)
		}
	}
}

func (s *State) fork(t perfdata.Task) {
	parent := cmp.Or(s.processes[t.ParentPID], &process{})
	if t.PID != t.ParentPID {
		s.processes[t.PID] = &process{parent: t.ParentPID, threads: map[int32]thread{}, maps: slices.Clone(parent.maps)}
	}
	s.process(t.PID).threads[t.TID] = thread{name: parent.threads[t.ParentTID].name}
}

func (s *State) exit(t perfdata.Task) {
	if p := s.processes[t.PID]; p != nil {
		p.threads[t.TID] = thread{name: p.threads[t.TID].name, exited: max(t.Time, 1)}
	}
}

// forget drops what had exited well before now.
func (s *State) forget(now uint64) {
	for pid, p := range s.processes {
		before := len(p.threads)
		maps.DeleteFunc(p.threads, func(_ int32, t thread) bool { return t.exited != 0 && t.exited+exitGrace < now })
		if before > 0 && len(p.threads) == 0 {
			delete(s.processes, pid)
		}
	}
}

// Records returns the state as records without trailers, in perf's order.
func (s *State) Records() []perfdata.Record {
	var records []perfdata.Record
	for _, address := range slices.Sorted(maps.Keys(s.symbols)) {
		k := s.symbols[address]
		records = append(records, k.Record())
	}
	for _, id := range slices.Sorted(maps.Keys(s.programs)) {
		e := s.programs[id]
		records = append(records, e.Record())
	}
	for _, pid := range slices.Sorted(maps.Keys(s.processes)) {
		records = s.processes[pid].appendRecords(records, pid)
	}
	return records
}

func (p *process) appendRecords(records []perfdata.Record, pid int32) []perfdata.Record {
	// The leader goes first even if tids have wrapped: its FORK starts the process afresh.
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(p.threads)), func(tid int32) bool { return tid == pid })
	parent := p.parent
	for _, tid := range append([]int32{pid}, others...) {
		fork := perfdata.Task{PID: pid, TID: tid, ParentPID: parent, ParentTID: parent, Existing: true}
		records, parent = append(records, fork.Record()), pid
		if name := p.threads[tid].name; name != "" {
			records = append(records, (&perfdata.Comm{PID: pid, TID: tid, Name: name}).Record())
		}
	}
	for _, m := range p.maps {
		m.PID, m.TID = pid, pid
		records = append(records, m.Record())
	}
	return records
}
