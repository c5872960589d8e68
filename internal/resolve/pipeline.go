package resolve

import "sync/atomic"

// A batch ends at whichever limit it reaches first. Neither depends on timing,
// so outputs are the same on any machine.
const (
	batchSamples = 16 << 10
	batchFrames  = 512 << 10
	batchesInUse = 4
)

// A pipeline hands batches to the sink's goroutine and takes them back.
type pipeline struct {
	sink    Sink
	batch   *Batch // being filled
	full    chan *Batch
	empty   chan *Batch
	done    chan struct{}
	failure atomic.Pointer[error]
	stopped bool
}

// newBatch has room from the start, which costs nothing until it is used, while growing would touch five times as much.
func newBatch() *Batch {
	return &Batch{Samples: make([]Sample, 0, batchSamples), Stacks: make([]int32, 0, batchFrames)}
}

func startPipeline(sink Sink) *pipeline {
	p := &pipeline{sink: sink, batch: newBatch(), done: make(chan struct{})}
	p.full, p.empty = make(chan *Batch, batchesInUse), make(chan *Batch, batchesInUse)
	for range batchesInUse - 1 {
		p.empty <- newBatch()
	}
	go func() {
		defer close(p.done)
		for b := range p.full {
			if p.err() == nil {
				if err := sink.Write(b); err != nil {
					p.failure.Store(&err)
				}
			}
			b.reset()
			p.empty <- b
		}
	}()
	return p
}

func (p *pipeline) send() error {
	p.full <- p.batch
	p.batch = <-p.empty
	return p.err()
}

func (p *pipeline) err() error {
	if err := p.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (p *pipeline) stop() {
	if !p.stopped {
		p.stopped = true
		close(p.full)
		<-p.done
	}
}

func (p *pipeline) close() error {
	if p.stop(); p.err() != nil {
		return p.err()
	}
	return p.sink.Close()
}
