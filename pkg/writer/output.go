package writer

import (
	"io"
	"runtime"
	"sync/atomic"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/zframe"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// chunkSize is the size of one write, and of the input to one zstd frame.
const chunkSize = zframe.MaxExpansion

// A chunk is consecutive bytes that are all plain or all to be compressed.
type chunk struct {
	data       []byte
	compress   bool
	marks      []container.Section // relative to the chunk
	compressed []byte
	compressor zframe.Compressor
	ready      chan struct{} // receives once compressed is filled
}

// An output gathers bytes into chunks, which one goroutine writes in order
// while others compress those that follow.
type output struct {
	current *chunk
	queue   chan *chunk
	free    chan *chunk
	done    chan struct{}
	failure atomic.Pointer[error]

	// The writing goroutine's, until done is closed.
	written uint64
	marks   []container.Section
}

func newOutput(dst io.Writer) *output {
	n := min(runtime.GOMAXPROCS(0), 8) + 3
	o := &output{queue: make(chan *chunk, n), free: make(chan *chunk, n), done: make(chan struct{})}
	for range n {
		o.free <- &chunk{data: make([]byte, 0, chunkSize), ready: make(chan struct{}, 1)}
	}
	o.current = <-o.free
	go o.drain(dst)
	return o
}

func (o *output) plain(b []byte) { o.add(b, false) }

func (o *output) add(b []byte, compress bool) {
	c := o.roomFor(len(b), compress)
	c.data = append(c.data, b...)
}

// roomFor returns the chunk that the next size bytes go in.
func (o *output) roomFor(size int, compress bool) *chunk {
	if len(o.current.data)+size > chunkSize || o.current.compress != compress {
		o.flush()
		o.current.compress = compress
	}
	return o.current
}

// marked adds a plain record, and notes where it lands and its Size.
func (o *output) marked(r perfdata.Record) {
	o.plain(r)
	c := o.current
	c.marks = append(c.marks, container.Section{Offset: uint64(len(c.data) - len(r)), Size: uint64(r.Size())})
}

func (o *output) flush() {
	c := o.current
	if len(c.data) == 0 {
		return
	}
	if c.compress {
		go func() {
			c.compressed = c.compressor.Append(c.compressed[:0], c.data)
			c.ready <- struct{}{}
		}()
	}
	o.queue <- c
	o.current = <-o.free
}

func (o *output) drain(dst io.Writer) {
	defer close(o.done)
	for c := range o.queue {
		data := c.data
		if c.compress {
			<-c.ready
			data = c.compressed
		}
		for _, m := range c.marks {
			o.marks = append(o.marks, container.Section{Offset: o.written + m.Offset, Size: m.Size})
		}
		if o.err() == nil {
			if _, err := dst.Write(data); err != nil {
				o.fail(err)
			}
		}
		o.written += uint64(len(data))
		c.data, c.marks = c.data[:0], c.marks[:0]
		o.free <- c
	}
}

func (o *output) fail(err error) { o.failure.Store(&err) }

func (o *output) err() error {
	if err := o.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (o *output) close() error {
	o.flush()
	close(o.queue)
	<-o.done
	return o.err()
}
