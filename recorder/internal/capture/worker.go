//go:build linux

package capture

import (
	"math"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/internal/zframe"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/ring"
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
	told       uint64 // drops that LOST records have told of, in any sink
	stopped    bool
}

// run is the thread. It stays locked to the end, so that the runtime discards
// it and no other goroutine inherits its affinity.
func (w *worker) run(cpu int, opened chan<- error) {
	runtime.LockOSThread()
	pin(cpu)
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

// pin leaves the thread free if cpu is outside its cpuset: the ring can be
// drained from anywhere, only at a higher cost.
func pin(cpu int) {
	set := unix.NewCPUSet(cpu + 1)
	set.Set(cpu)
	_ = unix.SchedSetaffinityDynamic(0, set)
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
	if c.Compress {
		w.prepareCompressor()
	}
	return nil
}

// prepareCompressor makes the encoder build its tables now, on this CPU.
func (w *worker) prepareCompressor() {
	w.compressed = ring.Touched(2 * ring.MaxChunk)
	w.compressor.Append(w.compressed[:0], w.compressed[ring.MaxChunk:])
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
			w.told += r.Lost().Count
			fallthrough
		case perfdata.TypeLostSamples:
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
		if time, _ := w.group.decoder.Check(r); time >= from {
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
	if next == nil {
		w.writeLost()
	}
	tally := w.tally
	tally.Bytes = w.written.Swap(0)
	if w.tally = (Tally{}); w.sink != nil {
		w.sink = next
	}
	return tally
}

// writeLost accounts for the last drops. The kernel writes a LOST record only
// ahead of the next record that fits, and there is none now. LOST_SAMPLES
// records, from which perf report takes its totals, count the same drops by
// event; they span the whole recording, so one piece of several gets none.
func (w *worker) writeLost() {
	stamp := perfdata.Stamp{PID: -1, TID: -1, CPU: int32(w.ring.CPU), Time: w.group.config.Now()}
	var total uint64
	var byEvent, untold []byte
	for i := range w.ring.Counters {
		c := &w.ring.Counters[i]
		lost := c.Lost()
		if lost == 0 {
			continue
		}
		attr := &w.group.config.Events[c.Event].Attr
		if stamp.ID = c.ID; !w.group.rotated {
			byEvent = append(byEvent, attr.WithTrailer(perfdata.NewRecord(perfdata.TypeLostSamples, 0, perfdata.NewWords(lost)), stamp)...)
		}
		if total += lost; total > w.told {
			untold = attr.WithTrailer(perfdata.NewRecord(perfdata.TypeLost, 0, perfdata.NewWords(c.ID, total-w.told)), stamp)
		}
	}
	w.tally.Lost += total - min(total, w.told)
	if records := append(untold, byEvent...); len(records) > 0 && w.sink != nil {
		n, err := w.sink.Append(records)
		w.written.Add(int64(n))
		w.check(err)
	}
}
