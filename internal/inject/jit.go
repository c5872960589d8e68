package inject

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sort"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/jit"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/scratch"
	"github.com/perfpipe/perfpipe/pkg/buildid"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

type jitInjector struct {
	flow.Source
	env     *Env
	model   *machine.Model
	tracker *jit.Tracker

	all, active []*jitDump
	images      map[string]bool // by recorded path
	now, due    uint64          // the last record's time, and the next load's
	mapped      int
	out         []perfdata.Timed
	ended       bool
}

// A jitDump is one more sorted input, whose records are mappings.
type jitDump struct {
	*jit.File
	machine *machine.Machine
	mode    perfdata.Mode
	pid     int32
	trailer perfdata.Trailer // of its announcement
	loads   []jitLoad
	exited  bool
}

type jitLoad struct {
	*jit.Function
	image *jit.Image
	path  string
}

// JIT is the [Stage] that makes the code in jitdumps known to any reader. It
// writes one ELF file for each dump, beside it and into the build-id cache, and
// maps each function from that file at the time of its load.
func JIT(src flow.Source, env *Env) (flow.Source, error) {
	model, err := env.newModel(src)
	if err != nil {
		return nil, err
	}
	return &jitInjector{
		Source: src, env: env, model: model, tracker: jit.NewTracker(model, env.Store, env.Dir), images: map[string]bool{}, due: math.MaxUint64,
	}, nil
}

func (j *jitInjector) Next() ([]perfdata.Timed, error) {
	for j.out = j.out[:0]; len(j.out) == 0; {
		records, err := j.Source.Next()
		if errors.Is(err, io.EOF) && !j.ended {
			j.ended = true
			j.summarize()
		}
		for i := 0; i < len(records) && err == nil; i++ {
			err = j.take(records[i])
		}
		if err != nil {
			return nil, err
		}
	}
	return j.out, nil
}

func (j *jitInjector) take(t perfdata.Timed) error {
	for t.Time > 0 && t.Time >= j.due {
		if err := j.mapNext(t.Time); err != nil {
			return err
		}
	}
	j.now = max(j.now, t.Time)
	switch r := t.Record; r.Type() {
	case perfdata.TypeSample:
		j.out = append(j.out, t)
		return nil
	case perfdata.TypeMmap, perfdata.TypeMmap2:
		return j.mmap(t)
	case perfdata.TypeFinishedRound:
		if err := j.poll(func(*jitDump) bool { return true }); err != nil {
			return err
		}
	case perfdata.TypeExit:
		if task := r.Task(); task.PID == task.TID {
			owned := j.ownedBy(r, task.PID)
			if err := j.poll(owned); err != nil {
				return err
			}
			for _, d := range j.active {
				d.exited = d.exited || owned(d)
			}
		}
	case perfdata.TypeFork:
		if task := r.Task(); task.PID == task.TID && !task.Existing {
			j.schedule(j.ownedBy(r, task.PID))
		}
	case perfdata.TypeComm:
		if comm := r.Comm(); comm.Exec {
			j.schedule(j.ownedBy(r, comm.PID))
		}
	}
	j.tracker.Follow(t)
	return j.pass(t)
}

func (j *jitInjector) ownedBy(r perfdata.Record, pid int32) func(*jitDump) bool {
	m := j.model.MachineOf(r)
	return func(d *jitDump) bool { return d.pid == pid && d.machine == m }
}

func (j *jitInjector) pass(t perfdata.Timed) error {
	j.out = append(j.out, t)
	return j.model.Apply(t)
}

// schedule drops the dumps that are over, and finds the time of the next load.
func (j *jitInjector) schedule(over func(*jitDump) bool) {
	j.due = math.MaxUint64
	j.active = slices.DeleteFunc(j.active, func(d *jitDump) bool { return d.exited && len(d.loads) == 0 || over != nil && over(d) })
	for _, d := range j.active {
		if len(d.loads) > 0 {
			j.due = min(j.due, d.loads[0].Time)
		}
	}
}

// mapNext maps the function that is due, ahead of a record of the given time.
func (j *jitInjector) mapNext(before uint64) error {
	i := slices.IndexFunc(j.active, func(d *jitDump) bool { return len(d.loads) > 0 && d.loads[0].Time == j.due })
	if i < 0 {
		j.due = math.MaxUint64
		return nil
	}
	d := j.active[i]
	load, stamp := d.loads[0], d.trailer.Stamp
	if j.now == 0 {
		j.now = before
	}
	d.loads, stamp.Time = d.loads[1:], min(max(load.Time, j.now), before)
	j.schedule(nil)
	j.mapped++
	const readExecute, private = 5, 2
	return j.passMmap(&perfdata.Mmap{
		Mode: d.mode, V2: true, PID: d.pid, TID: d.pid, Start: load.Start, Len: uint64(load.Size), Pgoff: load.image.Offset(load.Function),
		Path: load.path, BuildID: load.image.BuildID, Prot: readExecute, Flags: private,
	}, d.trailer.Event, stamp, stamp.Time)
}

func (j *jitInjector) passMmap(m *perfdata.Mmap, event int, stamp perfdata.Stamp, time uint64) error {
	return j.pass(perfdata.Timed{Time: time, Record: j.model.Events[event].Attr.WithTrailer(m.Record(), stamp)})
}

func (j *jitInjector) mmap(t perfdata.Timed) error {
	file := j.tracker.Follow(t)
	if file == nil && j.mapped == 0 {
		return j.pass(t)
	}
	m, owner := t.Record.Mmap(), j.model.MachineOf(t.Record)
	trailer, ok := j.model.Decoder.Trailer(t.Record)
	switch {
	case !ok || file == nil && (machine.KindOf(&m) != machine.KindAnonymous || m.Mode == perfdata.ModeKernel || m.Mode == perfdata.ModeGuestKernel):
		return j.pass(t)
	case file == nil:
		return j.mapAround(t, m, trailer, owner.Thread(m.PID, m.TID).Process.Space.Mappings())
	case !slices.ContainsFunc(j.active, func(d *jitDump) bool { return d.File == file }):
		added := &jitDump{File: file, machine: owner, mode: m.Mode, pid: m.PID, trailer: trailer}
		j.all, j.active = append(j.all, added), append(j.active, added)
		if err := j.poll(func(d *jitDump) bool { return d == added }); err != nil {
			return err
		}
	}
	if file.Found() { // as in perf, the announcement goes, so that the dump is not read twice
		return nil
	}
	return j.pass(t)
}

// mapAround passes on an anonymous mapping, less the part from the first
// function in it to the last. The kernel reports one at every mprotect.
func (j *jitInjector) mapAround(t perfdata.Timed, m perfdata.Mmap, trailer perfdata.Trailer, maps []machine.Mapping) error {
	end := m.Start + min(m.Len, math.MaxUint64-m.Start)
	maps = maps[sort.Search(len(maps), func(i int) bool { return maps[i].End > m.Start }):]
	maps = maps[:sort.Search(len(maps), func(i int) bool { return maps[i].Start >= end })]
	isFunction := func(m machine.Mapping) bool { return j.images[m.File.Path] }
	first, last := slices.IndexFunc(maps, isFunction), len(maps)-1
	if first < 0 {
		return j.pass(t)
	}
	for !isFunction(maps[last]) {
		last--
	}
	for _, part := range [...][2]uint64{{m.Start, maps[first].Start}, {maps[last].End, end}} {
		if part[0] < part[1] {
			piece := m
			piece.Start, piece.Len, piece.Pgoff = part[0], part[1]-part[0], m.Pgoff+part[0]-m.Start
			if err := j.passMmap(&piece, trailer.Event, trailer.Stamp, t.Time); err != nil {
				return err
			}
		}
	}
	return nil
}

// poll takes in what the chosen dumps have gained, which after the first time
// is nothing unless their process is still running.
func (j *jitInjector) poll(chosen func(*jitDump) bool) error {
	for _, d := range j.active {
		if d.exited || !chosen(d) {
			continue
		}
		if functions, file := d.Read(j.now); file != nil {
			if err := errors.Join(j.add(d, functions, file), file.Close()); err != nil {
				return fmt.Errorf("--jit: %s: %w", d.Path, err)
			}
		}
	}
	j.schedule(nil)
	return nil
}

func (j *jitInjector) add(d *jitDump, functions []*jit.Function, dump *os.File) error {
	image := d.Image(functions)
	name := fmt.Sprintf("jitted-%d-%s.so", d.pid, image.BuildID[:8])
	id := perfdata.BuildID{Mode: perfdata.ModeUser, PID: perfdata.HostPID, ID: image.BuildID, Path: path.Join(path.Dir(d.Path), name)}
	if d.machine.Guest {
		id.Mode, id.PID = perfdata.ModeGuestUser, d.machine.PID
	}
	// Either copy is enough.
	err := scratch.WriteWhole(filepath.Join(filepath.Dir(dump.Name()), name), func(f *os.File) error {
		_, err := io.Copy(f, image.Reader(dump))
		return err
	})
	if j.env.Cache != nil {
		cacheErr := j.env.Cache.Add(id.ID, id.Path, buildid.ELF, image.Reader(dump))
		if both := errors.Join(err, cacheErr); err != nil && cacheErr != nil {
			err = both
		} else if err = nil; both != nil {
			j.env.Report.Notef("--jit keeps only one copy of %s: %v", name, both)
		}
	}
	if err != nil {
		return fmt.Errorf("%w; give a --buildid-dir that can be written to", err)
	}
	for _, f := range functions {
		d.loads = append(d.loads, jitLoad{f, image, id.Path})
	}
	j.images[id.Path] = true
	return j.pass(perfdata.Timed{Record: id.Record()})
}

func (j *jitInjector) summarize() {
	for _, d := range j.all {
		for _, text := range d.Warnings() {
			j.env.Report.Warnf("%s", text)
		}
	}
	j.env.Report.Stat("jit_functions", j.mapped)
	if len(j.all) == 0 {
		j.env.Report.Notef("--jit found no jitdump in the recording; a perf-PID.map needs no injection")
	} else {
		j.env.Report.Notef("--jit mapped %d functions from %d files", j.mapped, len(j.images))
	}
}
