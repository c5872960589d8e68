//go:build linux

package recorder

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/perfpipe/perfpipe/internal/zframe"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/bpf"
	"github.com/perfpipe/perfpipe/recorder/internal/capture"
	"github.com/perfpipe/perfpipe/recorder/internal/event"
	"github.com/perfpipe/perfpipe/recorder/internal/ring"
	"github.com/perfpipe/perfpipe/recorder/internal/tasks"
	"github.com/perfpipe/perfpipe/recorder/internal/watch"
	"github.com/perfpipe/perfpipe/recorder/internal/wire"
)

// How much sideband the side thread keeps. A flight recorder needs it back to
// its oldest sample; a rotation only across the seam.
const (
	overwriteHistory = 8 << 20
	rotationHistory  = 1 << 20
)

// maxRaces is how often events are opened again for a process that keeps starting threads.
const maxRaces = 3

// Start opens the events, creates the output, starts the command if there is
// one, and returns once sampling has begun. If it fails, the command has not run
// and Dir is as it was. Otherwise [Recorder.Wait] must be called.
func Start(c Config) (*Recorder, error) {
	p, err := newPlan(&c, event.System())
	if err != nil {
		return nil, err
	}
	r := &Recorder{plan: p, stop: make(chan struct{}, 1), rotate: make(chan struct{}, 1), done: make(chan struct{})}
	if err := r.start(); err != nil {
		r.release()
		if r.out != nil {
			r.out.discard()
		}
		return nil, p.explain(err)
	}
	go r.run()
	return r, nil
}

func (r *Recorder) start() (err error) {
	if r.plan.Command != nil {
		if r.command, err = newLauncher(r.plan.Command); err != nil {
			return err
		}
	}
	pids, tids, err := r.targets()
	if err != nil {
		return err
	}
	if err := r.open(tids); err != nil {
		return err
	}
	if r.plan.Pipe != nil {
		r.out = newPipeOutput(r)
	} else if r.out, err = newDirectoryOutput(r); err != nil {
		return err
	}
	// Sideband runs before the scan, so that nothing falls between the two.
	r.cpus.Enable(func(event int) bool { return event == r.tracking })
	state, err := r.scan(pids)
	if err != nil {
		return err
	}
	if err := r.out.begin(r.watcher.Start(state, r.out.programs())); err != nil {
		return err
	}
	r.cpus.Enable(func(event int) bool { return event != r.tracking })
	if r.command == nil {
		return nil
	}
	return r.command.run()
}

// targets returns the processes to describe and the threads to open events on.
func (r *Recorder) targets() (pids, tids []int, err error) {
	p := r.plan
	switch {
	case p.systemWide():
		return nil, []int{ring.AnyTask}, nil
	case p.onExec:
		return nil, []int{r.command.tid}, nil
	case !p.attaches():
		if err := r.command.hold(); err != nil {
			return nil, nil, err
		}
		return []int{p.Command.Process.Pid}, []int{p.Command.Process.Pid}, nil
	}
	for i, id := range slices.Concat(p.PIDs, p.TIDs) {
		threads := []int{id}
		pid, err := tasks.ProcessOf(id)
		if err == nil && i < len(p.PIDs) {
			threads, err = tasks.Threads(pid)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil, fmt.Errorf("no such process or thread: %d", id)
		} else if err != nil {
			return nil, nil, err
		}
		pids, tids = append(pids, pid), append(tids, threads...)
	}
	slices.Sort(pids)
	slices.Sort(tids)
	return slices.Compact(pids), slices.Compact(tids), nil
}

// open opens all events, giving up what it must, and describes the session.
func (r *Recorder) open(tids []int) (err error) {
	p := r.plan
	p.probeKernel(tids)
	for races := 0; ; {
		if err := r.tryOpen(tids); err != nil {
			if !p.relax(err) {
				return err
			}
			continue
		}
		// A thread that began before its parent had events has none, and cannot be
		// told from one that inherited them.
		if races++; len(p.PIDs) == 0 || races > maxRaces {
			break
		}
		_, now, _ := r.targets() // a process that has gone has no new threads
		if !slices.ContainsFunc(now, func(tid int) bool { _, known := slices.BinarySearch(tids, tid); return !known }) {
			break
		}
		r.closeEvents()
		tids = now
	}
	p.reportConcessions()
	events, index := r.cpus.IDs()
	if p.onExec {
		for i := range index {
			index[i].TID = ring.AnyTask // the launcher's thread is none of the recording's
		}
	}
	r.index, r.kernel = index, newKernelFiles(p.Config, events)
	if r.session, err = p.session(events); err == nil && p.Compress {
		r.session.Set(perfdata.FeatureCompressed, zframe.Feature())
	}
	return err
}

func (r *Recorder) tryOpen(tids []int) error {
	p := r.plan
	events, cpus, tracking := p.events()
	group, err := capture.Open(capture.Config{
		Events: events, CPUs: cpus, TIDs: tids, RingSize: p.ringSize, Compress: p.Compress, Now: p.clock.Now,
	})
	if err != nil {
		return err
	}
	side := watch.Config{
		Event: p.watchEvent(), TIDs: tids, RingSize: p.watchSize,
		BPF: !p.NoBPF && !p.missingFlags.Has(wire.FlagBPFEvent) && bpf.Readable(),
	}
	if p.Overwrite {
		side.History = overwriteHistory
	} else if p.rotates() {
		side.History = rotationHistory
	}
	if side.BPF || side.History > 0 {
		side.CPUs = p.online
	}
	if r.watcher, err = watch.Open(side); err != nil {
		group.Close()
		return err
	}
	r.cpus, r.cpuOf, r.tracking = group, cpus, tracking
	return nil
}

func (r *Recorder) scan(pids []int) (_ *tasks.State, err error) {
	if r.plan.systemWide() {
		if pids, err = tasks.All(); err != nil {
			return nil, err
		}
	}
	state := tasks.NewState()
	refused, err := state.Scan(pids, r.plan.dataMaps())
	if refused > 0 {
		r.plan.warnf("there is no permission to read the mappings of %d running processes, so their code will have no names; "+
			"run as root or with CAP_SYS_PTRACE", refused)
	}
	return state, err
}
