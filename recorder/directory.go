//go:build linux

package recorder

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/capture"
	"github.com/perfpipe/perfpipe/recorder/internal/host"
	"github.com/perfpipe/perfpipe/recorder/internal/output"
	"github.com/perfpipe/perfpipe/recorder/internal/watch"
)

const (
	// sizeCheckInterval is how often a piece's size is compared with RotateSize.
	sizeCheckInterval = 20 * time.Millisecond
	// symbolsRoom is the free space below which the kernel's symbols, several
	// megabytes, wait until the samples have had theirs.
	symbolsRoom = 64 << 20
	// stampStep is the resolution of the timestamps in pieces' names, as in perf.
	stampStep = 10 * time.Millisecond
)

// A piece is one directory that stands alone.
type piece struct {
	dir     *output.Directory
	history []perfdata.Timed // for its prologue
	running *host.Kernel
	tried   bool // to save the symbols of running
	symbols bool // with success
	born    time.Time
}

// A directoryOutput is the destination for Config.Dir. The piece that is being
// written is at that path, as in perf.
type directoryOutput struct {
	*Recorder
	path      string
	restore   func()
	current   *piece
	lastStamp time.Time
}

func newDirectoryOutput(r *Recorder) (_ destination, err error) {
	o := &directoryOutput{Recorder: r, path: filepath.Clean(r.plan.Dir)}
	if o.restore, err = output.MakeWay(o.path); err != nil {
		return nil, err
	}
	if o.current, err = o.newPiece(o.path); err != nil {
		o.restore()
		return nil, err
	}
	r.cpus.Attach(o.current.dir.Sinks())
	return o, nil
}

func (o *directoryOutput) newPiece(path string) (*piece, error) {
	dir, err := output.Create(path, o.session, o.cpuOf)
	return &piece{dir: dir, running: host.ReadKernel(), born: time.Now()}, err
}

func (o *directoryOutput) programs() watch.Sink { return o.current.dir }

func (o *directoryOutput) begin(history []perfdata.Timed) error {
	p := o.current
	p.history, p.born = history, time.Now()
	if !p.dir.HasRoom(symbolsRoom) { // the samples might leave none
		return o.describe(p, "")
	}
	return nil
}

func (o *directoryOutput) discard() {
	o.current.dir.Discard()
	o.restore()
}

func (o *directoryOutput) started() error {
	p := o.current
	p.history = append(p.history, o.commandName()...)
	if err := o.kernel.cacheVDSO(p.running); err != nil {
		o.plan.notef("perf will not name vDSO frames: %v", err)
	}
	if o.kernel.slow() { // a kill in the meantime should not cost the processes' names
		if err := p.dir.WriteHeader(p.running.BuildIDs(), o.prologue(nil, p.history)); err != nil {
			return err
		}
	}
	return o.describe(p, "")
}

// describe writes all of a piece but its streams.
func (o *directoryOutput) describe(p *piece, sameSymbols string) error {
	if p.running.VDSO != nil {
		if err := p.dir.SaveKernelFile("vdso", bytes.NewReader(p.running.VDSO)); err != nil {
			return err
		}
	}
	if p.dir.HasRoom(symbolsRoom) {
		o.saveSymbols(p, sameSymbols)
	}
	return o.writeHeader(p)
}

func (o *directoryOutput) saveSymbols(p *piece, same string) {
	p.tried, p.symbols = true, o.kernel.saveIn(p.dir, p.running, same)
}

func (o *directoryOutput) writeHeader(p *piece) error {
	return p.dir.WriteHeader(p.running.BuildIDs(), o.prologue(o.kernel.mappings(p.running), p.history))
}

func (o *directoryOutput) due() <-chan time.Time {
	switch {
	case o.plan.RotateSize > 0:
		return time.After(sizeCheckInterval)
	case o.plan.RotateEvery > 0:
		return time.After(o.plan.RotateEvery - time.Since(o.current.born))
	}
	return nil
}

func (o *directoryOutput) poll(rotate bool) error {
	c := o.plan.Config
	if rotate && c.inPieces() || c.RotateSize > 0 && o.cpus.Written() >= c.RotateSize ||
		c.RotateEvery > 0 && time.Since(o.current.born) >= c.RotateEvery {
		return o.switchPiece()
	}
	return nil
}

// switchPiece prepares the next piece under a hidden name, so that the events
// never stop, and gives the old one its final name only once it is whole.
func (o *directoryOutput) switchPiece() error {
	hidden, err := os.MkdirTemp(filepath.Dir(o.path), "."+filepath.Base(o.path)+".next")
	if err != nil {
		return err
	}
	next, err := o.newPiece(hidden)
	if err != nil {
		_ = os.Remove(hidden) // err says more
		return err
	}
	old := o.current
	o.current = next
	tallies, err := o.cutPiece(old, next)
	o.watcher.Switch(next.dir)
	var sameSymbols string
	if old.symbols && slices.Equal(old.running.Modules, next.running.Modules) {
		sameSymbols = old.dir.KernelFile(symbolsFile)
	}
	nextErr := o.describe(next, sameSymbols)
	if err = cmp.Or(err, o.closePiece(old, tallies, err != nil, true), nextErr); old.dir.Path != o.path {
		err = cmp.Or(err, next.dir.Rename(o.path))
	}
	o.plan.notef("wrote %s", old.dir.Path)
	return err
}

// cutPiece moves the streams on to next, which is nil at the end, and fetches
// the history that is known only now: back to the oldest sample of a dump, or
// else from just before the seam.
func (o *directoryOutput) cutPiece(old, next *piece) ([]capture.Tally, error) {
	if next == nil && !o.plan.Overwrite {
		return o.cut(nil, 0)
	}
	var sinks []capture.Sink
	if next != nil {
		sinks = next.dir.Sinks()
	}
	horizon, from := o.watcher.Hold(), o.plan.clock.Now()
	tallies, err := o.cut(sinks, horizon)
	if !o.plan.Overwrite {
		next.history = o.watcher.Since(from)
		return tallies, err
	}
	for _, t := range tallies {
		from = min(from, t.Oldest)
	}
	old.history = o.watcher.Since(from)
	if len(o.summary.Dirs) == 0 {
		old.history = append(o.commandName(), old.history...)
	}
	return tallies, err
}

// closePiece finishes a piece whose streams are complete.
func (o *directoryOutput) closePiece(p *piece, tallies []capture.Tally, failed, rename bool) (err error) {
	stale := o.plan.Overwrite || p.dir.HeaderIsStale()
	running := host.ReadKernel()
	if slices.ContainsFunc(running.Modules, func(m host.Module) bool { return !slices.Contains(p.running.Modules, m) }) {
		p.running, p.tried, stale = running, false, true
	}
	if stale {
		err = o.writeHeader(p)
	}
	if !p.tried {
		o.saveSymbols(p, "")
	}
	if err = cmp.Or(err, p.dir.Finish(tallies, !failed && err == nil)); rename {
		err = cmp.Or(err, p.dir.Rename(o.stampedPath()))
	}
	o.summary.Dirs = append(o.summary.Dirs, p.dir.Path)
	return err
}

// stampedPath returns a new name that sorts after the earlier ones.
func (o *directoryOutput) stampedPath() string {
	stamp := time.Now().Truncate(stampStep)
	if !stamp.After(o.lastStamp) {
		stamp = o.lastStamp.Add(stampStep)
	}
	for ; ; stamp = stamp.Add(stampStep) {
		path := fmt.Sprintf("%s.%s%02d", o.path, stamp.Format("20060102150405"), stamp.Nanosecond()/int(stampStep))
		if _, err := os.Lstat(path); err != nil {
			o.lastStamp = stamp
			return path
		}
	}
}

func (o *directoryOutput) finish(failed bool) error {
	tallies, err := o.cutPiece(o.current, nil)
	return cmp.Or(err, o.closePiece(o.current, tallies, failed || err != nil, o.plan.rotates()))
}
