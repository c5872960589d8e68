//go:build linux

package capture

import (
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/perfpipe/perfpipe/internal/zframe"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/host"
	"github.com/perfpipe/perfpipe/recorder/internal/ring"
	"github.com/perfpipe/perfpipe/recorder/internal/wordzip"
)

// drainInterval bounds what a killed recorder leaves in its rings.
const drainInterval = 200 * time.Millisecond

// A worker is one CPU's thread. Its fields are that thread's own, but for
// written; other threads send it functions to run.
type worker struct {
	group    *Group
	index    int
	requests chan func()
	waiter   *ring.Waiter
	written  atomic.Int64 // to the current sink

	ring       *ring.Ring
	sink       Sink // nil while nothing is to be written
	compressor zframe.Compressor
	compressed []byte // nil unless compressing
	tally      Tally
	losses     losses
	stopped    bool
}

func (w *worker) run(cpu int, opened chan<- error) {
	host.Pin(cpu)
	host.Hurry()
	err := w.open(cpu)
	if opened <- err; err != nil {
		return
	}
	for !w.stopped {
		if err := w.waiter.Wait(drainInterval); err != nil {
			w.group.fail(err)
			(<-w.requests)()
			continue
		}
		w.drain()
		if w.ring.Ended() {
			w.group.ended()
		}
		select {
		case request := <-w.requests:
			request()
		default:
		}
	}
}

func (w *worker) open(cpu int) (err error) {
	c := &w.group.config
	if w.ring, err = ring.Open(c.Events, cpu, c.TIDs); err != nil {
		return err
	}
	if err = w.ring.Map(c.RingSize); err == nil {
		w.waiter, err = ring.NewWaiter(w.ring)
	}
	if err != nil {
		w.ring.Close()
		return err
	}
	w.losses.counted = make([]uint64, len(w.ring.Counters))
	if c.Compress {
		w.prepareCompressor()
	}
	return nil
}

// prepareCompressor makes the encoder build its tables now, on this CPU.
func (w *worker) prepareCompressor() {
	w.compressor.Encoder = new(wordzip.Encoder)
	w.compressed = ring.Touched(2 * ring.MaxChunk)
	sample := w.compressed[ring.MaxChunk:]
	for i := range len(sample) / 8 { // with both matches and literals, to reach every stage
		sample[4*i] = byte(rand.Uint32())
	}
	w.compressor.Append(w.compressed[:0], sample)
}

func (w *worker) drain() {
	if w.sink != nil && !w.group.backward {
		w.check(w.ring.Drain(w.write))
	}
}

// check stops writing at the first error, so that the stream has no hole.
func (w *worker) check(err error) {
	if err != nil {
		w.sink = nil
		w.group.fail(err)
	}
}

func (w *worker) write(chunk []byte) error {
	var n int
	var err error
	if w.compressed == nil {
		n, err = w.sink.Append(chunk)
		chunk = chunk[:n]
	} else if n, err = w.sink.Append(w.compressor.Append(w.compressed[:0], chunk)); err != nil {
		chunk = nil
	}
	w.written.Add(int64(n))
	for r := range ring.Records(chunk) {
		switch r.Type() {
		case perfdata.TypeSample:
			w.tally.Samples++
		case perfdata.TypeThrottle:
			w.tally.Throttled++
		case perfdata.TypeLost:
			w.losses.told += r.Lost().Count
		case perfdata.TypeLostSamples: // the hardware's, which no counter has
			w.tally.Lost += r.Lost().Count
		}
	}
	return err
}

// dump writes what a backward ring has gained, from the given time on.
func (w *worker) dump(from uint64) {
	w.tally.Oldest = math.MaxUint64
	records := w.ring.Newest()
	for r := range ring.Records(records) {
		if time, _ := w.group.checker.Check(r); time >= from {
			w.tally.Oldest = time
			break
		}
		records = records[len(r):]
	}
	for len(records) > 0 && w.sink != nil {
		chunk := ring.WholeRecords(records, ring.MaxChunk)
		w.check(w.write(chunk))
		records = records[len(chunk):]
	}
}

// cut finishes with the current sink, and goes on with next.
func (w *worker) cut(next Sink, from uint64) Tally {
	if w.drain(); w.group.backward {
		w.dump(from)
	}
	w.settleLosses(next == nil)
	tally := w.tally
	tally.Bytes = w.written.Swap(0)
	if w.tally = (Tally{}); w.sink != nil {
		w.sink = next
	}
	return tally
}
