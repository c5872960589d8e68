// Package jit names the code that runtimes generate, from the two kinds of file
// that they write for perf.
//
// A jitdump (jit-PID.dump) is announced by a mapping of it, and says what was
// loaded where and when. An address belongs to the newest function loaded there,
// whatever anonymous memory is mapped later. A perf map (/tmp/perf-PID.map) has
// no times: it names anonymous memory, and its last line for an address wins.
//
// Both are untrusted, and may still be growing. A damaged one costs only its own
// names. Memory follows the number of functions; their code is not kept.
package jit

import (
	"fmt"
	"math"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/origin"
	"github.com/perfpipe/perfpipe/internal/symbol"
	"github.com/perfpipe/perfpipe/internal/timeconv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Tracker follows which files name the code of one recording's processes.
type Tracker struct {
	model *machine.Model
	store *symbol.Store
	dir   string
	clock clock
	round uint64

	processes map[*machine.Process]*process
	maps      map[mapKey]*File
	files     []*File
}

type mapKey struct {
	machine *machine.Machine
	pid     int32
}

// A process is one that has a jitdump, or was forked from one that has.
type process struct {
	dumps []dump
	// mapped has the time of each file's last mapping, which ends older code at its addresses.
	mapped map[string]uint64
}

// A dump is a jitdump as far as a process shares it, which for a child is up to its fork.
type dump struct {
	*File
	until uint64
}

// NewTracker starts on a recording. dir is its directory, if it is one.
func NewTracker(model *machine.Model, store *symbol.Store, dir string) *Tracker {
	return &Tracker{
		model: model, store: store, dir: dir, clock: clock{header: model.Header}, round: 1,
		processes: map[*machine.Process]*process{}, maps: map[mapKey]*File{},
	}
}

var dumpName = regexp.MustCompile(`^jit-\d+(-.*)?\.dump$`)

// Follow takes in any record but a sample, after the model has. It returns the
// jitdump that the record announces, or nil.
func (t *Tracker) Follow(record perfdata.Timed) *File {
	switch r := record.Record; r.Type() {
	case perfdata.TypeFinishedRound:
		t.round++
	case perfdata.TypeTimeConv:
		t.clock.cycles = timeconv.Decode(r)
	case perfdata.TypeMmap, perfdata.TypeMmap2:
		if r.Mode() != perfdata.ModeKernel && r.Mode() != perfdata.ModeGuestKernel {
			return t.mmap(t.model.MachineOf(r), r.Mmap(), record.Time)
		}
	case perfdata.TypeComm:
		if len(t.processes) > 0 {
			if c := r.Comm(); c.Exec {
				delete(t.processes, t.model.MachineOf(r).Thread(c.PID, c.TID).Process)
			}
		}
	case perfdata.TypeFork:
		if f := r.Task(); len(t.processes) > 0 && f.PID != f.ParentPID && !f.Existing {
			t.fork(t.model.MachineOf(r), f, record.Time)
		}
	}
	return nil
}

func (t *Tracker) mmap(m *machine.Machine, r perfdata.Mmap, time uint64) *File {
	name := strings.TrimSuffix(r.Path, " (deleted)")
	announces := strings.HasSuffix(name, ".dump") && dumpName.MatchString(path.Base(name))
	if !announces && len(t.processes) == 0 {
		return nil
	}
	owner := m.Thread(r.PID, r.TID).Process
	p := t.processes[owner]
	if !announces {
		if p != nil {
			p.mapped[r.Path] = time
		}
		return nil
	}
	if p == nil {
		p = &process{mapped: map[string]uint64{}}
		t.processes[owner] = p
	}
	if i := slices.IndexFunc(p.dumps, func(d dump) bool { return d.Path == name && d.until == math.MaxUint64 }); i >= 0 {
		return p.dumps[i].File
	}
	f := t.newFile(m, symbol.File{Path: name, PID: r.PID, Inode: r.Inode, Generation: r.Generation}, &dumpParser{})
	p.dumps = append(p.dumps, dump{f, math.MaxUint64})
	return f
}

func (t *Tracker) newFile(m *machine.Machine, where symbol.File, p parser) *File {
	f := &File{Path: where.Path, parser: p, clock: &t.clock}
	f.open = func() (*os.File, error) { return t.store.OpenWritten(origin.Of(t.model, m, t.dir), where) }
	t.files = append(t.files, f)
	return f
}

func (t *Tracker) fork(m *machine.Machine, f perfdata.Task, time uint64) {
	parent := t.processes[m.Thread(f.ParentPID, f.ParentTID).Process]
	if parent == nil {
		return
	}
	child := &process{mapped: map[string]uint64{}}
	for _, d := range parent.dumps {
		child.dumps = append(child.dumps, dump{d.File, min(d.until, time)})
	}
	t.processes[m.Thread(f.PID, f.TID).Process] = child
}

// Covers reports whether Find may know addresses in a mapping that a Locator found for a thread.
func (t *Tracker) Covers(thread *machine.Thread, m *machine.Mapping) bool {
	return m.File != nil && m.File.Kind == machine.KindAnonymous || len(t.processes) > 0 && t.dumped(thread, m)
}

func (t *Tracker) dumped(thread *machine.Thread, m *machine.Mapping) bool {
	return thread != nil && m.End != 0 && (m.File == nil || m.File.Kind == machine.KindBinary) && t.processes[thread.Process] != nil
}

// Find returns the function at an address of a mapping that is covered, and its
// file, or nils. A time of 0 stands for the end of the recording.
func (t *Tracker) Find(thread *machine.Thread, m *machine.Mapping, addr, time uint64) (*File, *Function) {
	anonymous := m.File != nil && m.File.Kind == machine.KindAnonymous
	if time == 0 {
		time = math.MaxUint64
	}
	if p := t.processes[thread.Process]; p != nil {
		for _, d := range slices.Backward(p.dumps) {
			f := d.at(addr, min(time, d.until), t.round)
			if f != nil && (anonymous || m.File == nil || p.mapped[m.File.Path] <= f.Time) {
				d.hits++
				return d.File, f
			}
			if anonymous {
				d.misses++
			}
		}
	}
	if anonymous {
		// A child runs on its parent's code until it writes a map of its own.
		for _, pid := range [...]int32{thread.Process.PID, m.File.PID} {
			file := t.perfMap(mapKey{m.File.Machine, pid})
			if f := file.at(addr, 0, t.round); f != nil {
				return file, f
			}
		}
	}
	return nil, nil
}

func (t *Tracker) perfMap(key mapKey) *File {
	if t.maps[key] == nil {
		t.maps[key] = t.newFile(key.machine, symbol.File{Path: fmt.Sprintf("/tmp/perf-%d.map", key.pid), PID: key.pid}, mapParser{})
	}
	return t.maps[key]
}

// Warnings says, once the recording has ended, what went wrong with the files that Find needed.
func (t *Tracker) Warnings() (warnings []string) {
	for _, f := range t.files {
		if f.isDump() && f.Found() {
			f.update() // which shows whether it was behind
		}
		if !f.isDump() || f.Found() || f.misses > 0 {
			warnings = append(warnings, f.Warnings()...)
		}
	}
	return warnings
}

// A clock turns a jitdump's times into the recording's.
type clock struct {
	header *flow.Header
	cycles timeconv.Conv
}

// time gives 0 and false if the two clocks are not related.
func (c *clock) time(stamp uint64, inCycles bool) (uint64, bool) {
	const monotonic = 1
	if len(c.header.Events) == 0 || !c.header.Events[0].Attr.SampleType.Has(perfdata.SampleTime) {
		return 0, false
	}
	a := &c.header.Events[0].Attr
	switch chosen := a.Flags.Has(perfdata.FlagUseClockID); {
	case inCycles && !chosen && c.cycles.Valid:
		return c.cycles.ToTime(stamp), true
	case !inCycles && chosen && a.ClockID == monotonic:
		return stamp, true
	}
	return 0, false
}
