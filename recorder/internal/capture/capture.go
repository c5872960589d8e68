//go:build linux

// Package capture moves records from each CPU's ring to that CPU's sink.
//
// Every CPU has an OS thread of its own, pinned to it, which opens the events,
// touches its buffers and drains the ring at its watermark or every 200 ms.
// While recording, the threads allocate nothing and share no lock. A Group's
// methods, but for Written, Failed and Ended, belong to one goroutine.
package capture

import (
	"cmp"
	"sync"

	"github.com/perfpipe/perfpipe/internal/framing"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/host"
	"github.com/perfpipe/perfpipe/recorder/internal/ring"
)

// A Sink stores a stream.
type Sink interface {
	// Append stores whole records, and returns how many bytes were kept. On
	// failure, those too are whole records.
	Append(records []byte) (int, error)
}

// Config says what to capture.
type Config struct {
	Events     []ring.Event
	CPUs, TIDs []int
	RingSize   int
	Compress   bool
	Now        func() uint64 // the events' clock
}

// A Tally is what one CPU wrote to one sink.
type Tally struct {
	Bytes                    int64
	Samples, Lost, Throttled uint64
	// Overflowed is the lost records that are known to have found the ring full.
	Overflowed uint64
	// Oldest is the time of the first record from a backward ring, or the
	// highest time if there was none.
	Oldest uint64
}

// A Group is the threads of all CPUs.
type Group struct {
	config   Config
	workers  []*worker
	checker  *framing.Checker
	backward bool

	failed    chan error
	gone      chan struct{}
	closeGone sync.Once
}

// Open starts the threads, which open their events and leave them disabled.
func Open(c Config) (*Group, error) {
	g := &Group{
		config: c, backward: c.Events[0].Attr.Flags.Has(perfdata.FlagWriteBackward),
		failed: make(chan error, 1), gone: make(chan struct{}),
	}
	opened := make([]chan error, len(c.CPUs))
	workers := make([]*worker, len(c.CPUs))
	for i, cpu := range c.CPUs {
		workers[i], opened[i] = &worker{group: g, index: i, requests: make(chan func(), 1)}, make(chan error, 1)
		host.Spawn(func() { workers[i].run(cpu, opened[i]) })
	}
	var failure error
	for i, w := range workers {
		if err := <-opened[i]; err != nil {
			failure = cmp.Or(failure, err)
		} else {
			g.workers = append(g.workers, w)
		}
	}
	if failure == nil {
		events, _ := g.IDs()
		g.checker, failure = framing.New(&perfdata.Session{Events: events})
	}
	if failure != nil {
		g.Close()
		return nil, failure
	}
	return g, nil
}

// IDs returns the events with the ids that the kernel gave them, and where each id was opened.
func (g *Group) IDs() ([]perfdata.Event, []perfdata.IDEntry) {
	var events []perfdata.Event
	for _, e := range g.config.Events {
		events = append(events, perfdata.Event{Name: e.Name, Attr: e.Attr})
	}
	var index []perfdata.IDEntry
	for i, w := range g.workers {
		for j := range w.ring.Counters {
			c := &w.ring.Counters[j]
			events[c.Event].IDs = append(events[c.Event].IDs, c.ID)
			index = append(index, perfdata.IDEntry{ID: c.ID, Ring: uint64(i), CPU: int64(w.ring.CPU), TID: int64(c.TID)})
		}
	}
	return events, index
}

// each runs do on every thread at once, and waits for all.
func (g *Group) each(do func(*worker)) {
	var done sync.WaitGroup
	done.Add(len(g.workers))
	for _, w := range g.workers {
		w.requests <- func() {
			defer done.Done()
			do(w)
		}
		w.waiter.Wake()
	}
	done.Wait()
}

// Enable starts the events that pick chooses.
func (g *Group) Enable(pick func(event int) bool) {
	g.each(func(w *worker) { w.check(w.ring.Enable(pick)) })
}

// Disable stops all events.
func (g *Group) Disable() { g.each(func(w *worker) { w.ring.Disable() }) }

// Attach gives each CPU its first sink. Until then records wait in the rings.
func (g *Group) Attach(sinks []Sink) { g.each(func(w *worker) { w.sink = sinks[w.index] }) }

// Flush returns once every forward ring has been drained after the call.
func (g *Group) Flush() { g.each((*worker).drain) }

// Cut completes the current sinks and moves on to next, which is nil at the
// end. Every record goes to one side of the cut or the other. Backward rings
// are written only now, less their records from before the time from.
func (g *Group) Cut(next []Sink, from uint64) []Tally {
	tallies := make([]Tally, len(g.workers))
	g.each(func(w *worker) {
		var sink Sink
		if next != nil {
			sink = next[w.index]
		}
		tallies[w.index] = w.cut(sink, from)
	})
	return tallies
}

// Written returns how many bytes the current sinks have taken.
func (g *Group) Written() (n int64) {
	for _, w := range g.workers {
		n += w.written.Load()
	}
	return n
}

// Failed yields the first error. The thread that met it writes no more.
func (g *Group) Failed() <-chan error { return g.failed }

func (g *Group) fail(err error) {
	select {
	case g.failed <- err:
	default:
	}
}

// Ended is closed when all recorded threads, and all they started, have exited.
func (g *Group) Ended() <-chan struct{} { return g.gone }

func (g *Group) ended() { g.closeGone.Do(func() { close(g.gone) }) }

// Close ends the threads and releases their events.
func (g *Group) Close() {
	g.each(func(w *worker) {
		w.stopped = true
		w.ring.Close()
	})
	for _, w := range g.workers {
		w.waiter.Close()
	}
}
