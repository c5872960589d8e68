//go:build linux

package recorder

import (
	"cmp"
	"slices"
	"time"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/capture"
	"github.com/perfpipe/perfpipe/recorder/internal/host"
	"github.com/perfpipe/perfpipe/recorder/internal/output"
	"github.com/perfpipe/perfpipe/recorder/internal/watch"
)

// roundLength sets how far a live reader lags, and how much it holds: two rounds.
const roundLength = 100 * time.Millisecond

// A pipeOutput is the destination for Config.Pipe.
type pipeOutput struct {
	*Recorder
	pipe    *output.Pipe
	running *host.Kernel
}

// newPipeOutput reads the kernel's symbols before any event runs, because
// nothing can be drained until the header, which depends on them, is out.
func newPipeOutput(r *Recorder) *pipeOutput {
	o := &pipeOutput{Recorder: r, pipe: output.NewPipe(r.plan.Pipe, r.session), running: host.ReadKernel()}
	r.kernel.saveInCache(o.running)
	return o
}

func (o *pipeOutput) programs() watch.Sink { return o.pipe }

func (o *pipeOutput) begin(history []perfdata.Timed) error {
	if err := o.pipe.Begin(o.running.BuildIDs(), o.prologue(o.kernel.mappings(o.running), history)); err != nil {
		return err
	}
	o.cpus.Attach(slices.Repeat([]capture.Sink{o.pipe}, len(o.cpuOf)))
	return nil
}

func (o *pipeOutput) discard() {}

func (o *pipeOutput) started() error {
	for _, t := range o.commandName() {
		if _, err := o.pipe.Append(o.withTrailer(t).Record); err != nil {
			return err
		}
	}
	return nil
}

func (o *pipeOutput) due() <-chan time.Time { return time.After(roundLength) }

func (o *pipeOutput) poll(bool) error {
	o.cpus.Flush()
	return o.pipe.Round()
}

func (o *pipeOutput) finish(bool) error {
	_, err := o.cut(nil, 0)
	for _, what := range o.pipe.Omitted() {
		o.plan.warnf("the pipe format cannot carry %s; record to a directory to keep it", what)
	}
	return cmp.Or(err, o.pipe.Round())
}
