//go:build linux

package recorder

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/capture"
	"github.com/perfpipe/perfpipe/recorder/internal/host"
	"github.com/perfpipe/perfpipe/recorder/internal/watch"
)

// A Recorder is a recording under way. Its methods are safe for concurrent use.
type Recorder struct {
	plan     *plan
	command  *launcher // nil without one
	cpus     *capture.Group
	cpuOf    []int // by stream
	tracking int   // see plan.events
	watcher  *watch.Watcher
	session  *perfdata.Session
	index    []perfdata.IDEntry
	kernel   *kernelFiles
	out      destination

	stop, rotate, done chan struct{}
	summary            Summary
	overflowed         uint64 // of summary.Lost
	err                error
}

// Summary is the outcome of a recording, over all of its pieces.
type Summary struct {
	// Dirs lists the directories that were written, oldest first.
	Dirs []string
	// Samples and Bytes count what came from the rings and was stored.
	Samples uint64
	Bytes   int64
	// Lost counts the records of any kind that the kernel dropped, and Throttled
	// the times that it paused an event for sampling too fast.
	Lost, Throttled uint64
	// Command is how the command ended: nil without one, or if it ignored SIGTERM.
	Command *os.ProcessState
	// Terminated is set if the recording ended first, and sent the command SIGTERM.
	Terminated bool
}

// A destination is a directory or a pipe. Its methods are called in this order.
type destination interface {
	// programs returns where BPF programs go.
	programs() watch.Sink
	// begin takes what already runs, just before sampling starts.
	begin(history []perfdata.Timed) error
	// discard undoes a recording that did not start; nothing follows it.
	discard()
	// started does what could wait until sampling had begun.
	started() error
	// due returns when to call poll next.
	due() <-chan time.Time
	// poll does what is due, and rotates if asked to.
	poll(rotate bool) error
	// finish stores what the stopped events have left. After a failure, the
	// recording is marked incomplete.
	finish(failed bool) error
}

// Stop ends the recording. It does not wait.
func (r *Recorder) Stop() { nudge(r.stop) }

// Rotate finishes the current piece and starts another, or with Overwrite dumps
// the rings. It does not wait, and does nothing for a recording in one piece.
func (r *Recorder) Rotate() { nudge(r.rotate) }

func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Written returns how many bytes of records the current piece has.
func (r *Recorder) Written() int64 { return r.cpus.Written() }

// Wait returns once the recording has ended and is stored. With an error, such
// as a full disk, all that was written until then is kept and counted.
func (r *Recorder) Wait() (Summary, error) {
	<-r.done
	return r.summary, r.err
}

func (r *Recorder) run() {
	defer close(r.done)
	err := r.record()
	r.cpus.Disable()
	if r.command != nil {
		r.summary.Terminated = r.command.terminate()
	}
	missed := r.watcher.Stop()
	err = cmp.Or(err, r.out.finish(err != nil), r.captureError())
	r.reportGaps(missed)
	r.release()
	if r.command != nil {
		if r.summary.Command = r.command.wait(); r.summary.Command == nil {
			r.plan.warnf("the command, process %d, has not exited on SIGTERM, and is left running", r.plan.Command.Process.Pid)
		}
	}
	if err != nil {
		r.err = r.plan.explain(r.stoppedBy(err))
	}
}

func (r *Recorder) stoppedBy(err error) error {
	if errors.Is(err, unix.EFBIG) {
		err = fmt.Errorf("%w; raise ulimit -f, or use --switch-output", err)
	}
	if dirs := r.summary.Dirs; len(dirs) > 0 {
		return fmt.Errorf("the recording stopped early, after %d samples; what was written is kept in %s: %w",
			r.summary.Samples, dirs[len(dirs)-1], err)
	}
	return fmt.Errorf("the recording stopped early: %w", err)
}

// record returns when it is time to stop.
func (r *Recorder) record() error {
	var ended <-chan struct{}
	if r.command != nil {
		ended = r.command.exited
	} else {
		ended = r.cpus.Ended()
	}
	if r.plan.Duration > 0 {
		defer time.AfterFunc(r.plan.Duration, r.Stop).Stop()
	}
	err := r.out.started()
	for err == nil {
		select {
		case <-r.out.due():
			err = r.out.poll(false)
		case <-r.rotate:
			err = r.out.poll(true)
		case err = <-r.cpus.Failed():
		case <-ended:
			return r.lastRotation()
		case <-r.stop:
			return r.lastRotation()
		}
	}
	return err
}

// lastRotation honours a request that came just ahead of the end.
func (r *Recorder) lastRotation() error {
	select {
	case <-r.rotate:
		return r.out.poll(true)
	default:
		return nil
	}
}

func (r *Recorder) captureError() error {
	select {
	case err := <-r.cpus.Failed():
		return err
	default:
		return nil
	}
}

// cut is capture.Group.Cut, counted in the summary.
func (r *Recorder) cut(next []capture.Sink, from uint64) ([]capture.Tally, error) {
	tallies := r.cpus.Cut(next, from)
	for _, t := range tallies {
		r.summary.Samples += t.Samples
		r.summary.Bytes += t.Bytes
		r.summary.Lost += t.Lost
		r.overflowed += t.Overflowed
		r.summary.Throttled += t.Throttled
	}
	return tallies, r.captureError()
}

// reportGaps warns of everything that the recording lacks.
func (r *Recorder) reportGaps(missed watch.Report) {
	p, s := r.plan, &r.summary
	share := func(n uint64) float64 { return 100 * float64(n) / float64(s.Lost+s.Samples) }
	if n := r.overflowed; n > 0 {
		p.warnf("lost %d records (%.1f%%) because ring buffers of %d KiB filled up; raise -m, lower -F, or write to a faster output",
			n, share(n), p.ringSize>>10)
	}
	if n := s.Lost - r.overflowed; n > 0 {
		p.warnf("lost %d samples (%.1f%%) in the kernel or the hardware, before they reached a ring buffer; sample less often", n, share(n))
	}
	if s.Throttled > 0 {
		p.warnf("the kernel paused sampling %d times to stay under the maximum sample rate; "+
			"sample less often, or raise sysctl kernel.perf_event_max_sample_rate", s.Throttled)
	}
	if missed.Lost > 0 {
		p.warnf("the side thread lost %d records, so some names, mappings or BPF programs may be missing", missed.Lost)
	}
	if missed.Unloaded > 0 {
		p.notef("%d BPF programs were unloaded before their code could be saved; their names are recorded", missed.Unloaded)
	}
	if missed.Err != nil {
		p.warnf("some BPF programs or names are missing: %v", p.explain(missed.Err))
	}
	online, _ := host.CPUs("online") // it was readable at the start
	if added := slices.DeleteFunc(online, func(cpu int) bool { return slices.Contains(p.online, cpu) }); len(added) > 0 {
		p.warnf("the CPUs %v came online after the start, and were not recorded", added)
	}
}

func (r *Recorder) closeEvents() {
	if r.watcher != nil {
		r.cpus.Close()
		r.watcher.Close()
		r.watcher = nil
	}
}

func (r *Recorder) release() {
	r.closeEvents()
	if r.command != nil {
		r.command.close()
	}
}
