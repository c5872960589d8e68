//go:build linux

// Package watch is the side thread: it reads the few records that cannot wait
// until the recording is read, so that the per-CPU threads need parse none.
//
// It has small rings of its own that wake it for every record. From them it
// copies each BPF program as it loads, and, for recordings that come in pieces,
// keeps the ledger from which their prologues are made.
package watch

import (
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/bpf"
	"github.com/perfpipe/perfpipe/recorder/internal/host"
	"github.com/perfpipe/perfpipe/recorder/internal/ring"
	"github.com/perfpipe/perfpipe/recorder/internal/tasks"
	"github.com/perfpipe/perfpipe/recorder/internal/wire"
)

// rest is the pause after a busy pass. It keeps a storm of forks from costing a
// wakeup each, and is short beside the life of any BPF program.
const rest = 2 * time.Millisecond

// A Sink stores BPF programs and their BTF. It reports its own failures.
type Sink interface{ Store(wire.FeatureEntry) }

// Config says what to watch.
type Config struct {
	Event      ring.Event // a dummy that asks for the sideband
	CPUs, TIDs []int
	RingSize   int
	BPF        bool
	// History is how many bytes of sideband the ledger holds. 0 keeps no ledger.
	History int
}

// Report is what a Watcher has missed.
type Report struct {
	Lost     uint64 // records that did not fit in its rings
	Unloaded int    // programs that were gone before they could be read
	Err      error  // the first other failure
}

// A Watcher is the thread and its rings. Its methods belong to one goroutine.
type Watcher struct {
	config  Config
	rings   []*ring.Ring
	waiter  *ring.Waiter
	decoder *perfdata.Decoder
	thread  sync.WaitGroup

	mu      sync.Mutex // guards reading the rings, and all below
	ledger  *tasks.Ledger
	held    bool
	sink    Sink
	stored  map[stored]bool // in sink
	report  Report
	stopped bool
}

type stored struct {
	feature perfdata.Feature
	id      uint32
}

// Open opens and enables the events. Their records wait in the rings until Start.
func Open(c Config) (_ *Watcher, err error) {
	w := &Watcher{config: c}
	defer func() {
		if err != nil {
			w.Close()
		}
	}()
	for _, cpu := range c.CPUs {
		r, err := ring.Open([]ring.Event{c.Event}, cpu, c.TIDs)
		if err != nil {
			return nil, err
		}
		w.rings = append(w.rings, r)
		if err := r.Map(c.RingSize); err != nil {
			return nil, err
		}
		if err := r.Enable(func(int) bool { return true }); err != nil {
			return nil, err
		}
	}
	if w.decoder, err = (&perfdata.Session{Events: []perfdata.Event{{Attr: c.Event.Attr}}}).Decoder(); err != nil {
		return nil, err
	}
	w.waiter, err = ring.NewWaiter(w.rings...)
	return w, err
}

// Start stores the programs that are already loaded in sink, adds them to
// state, and starts the thread. It returns the prologue of the first piece, and
// keeps state.
func (w *Watcher) Start(state *tasks.State, sink Sink) []perfdata.Timed {
	for _, r := range w.switchTo(sink) {
		state.Apply(r)
	}
	ledger := tasks.NewLedger(state)
	prologue := ledger.Since(0)
	if w.config.History > 0 {
		w.ledger = ledger
	}
	w.thread.Add(1)
	host.Spawn(w.run)
	return prologue
}

func (w *Watcher) run() {
	defer w.thread.Done()
	host.Hurry()
	for {
		err := w.waiter.Wait(time.Hour)
		w.mu.Lock()
		w.check(err)
		busy, stopped := w.drain(), w.stopped
		w.mu.Unlock()
		if stopped || err != nil {
			return
		}
		if busy {
			time.Sleep(rest)
		}
	}
}

func (w *Watcher) check(err error) {
	if w.report.Err == nil {
		w.report.Err = err
	}
}

func (w *Watcher) drain() (busy bool) {
	for _, r := range w.rings {
		w.check(r.Drain(func(chunk []byte) error {
			for record := range ring.Records(chunk) {
				w.take(record)
			}
			busy = true
			return nil
		}))
	}
	if w.ledger != nil && !w.held {
		w.ledger.Trim(w.config.History)
	}
	return busy
}

func (w *Watcher) take(r perfdata.Record) {
	if r.Type() == perfdata.TypeLost {
		w.report.Lost += r.Lost().Count
		return
	}
	if r.Type() == perfdata.TypeBPFEvent && w.config.BPF && wire.ParseBPFEvent(r).Loaded {
		if _, err := w.store(wire.ParseBPFEvent(r).ID); errors.Is(err, fs.ErrNotExist) {
			w.report.Unloaded++
		}
	}
	if trailer, ok := w.decoder.Trailer(r); ok && w.ledger != nil {
		w.ledger.Add(trailer.Time, r[:trailer.Offset])
	}
}

// store returns nil for a program that is in the sink already.
func (w *Watcher) store(id uint32) (*bpf.Program, error) {
	program := stored{perfdata.FeatureBPFProgInfo, id}
	if w.stored[program] {
		return nil, nil
	}
	p, err := bpf.Read(id)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			w.check(err)
		}
		return nil, err
	}
	w.stored[program] = true
	if btf := (stored{perfdata.FeatureBPFBTF, p.BTFID}); p.BTF != nil && !w.stored[btf] {
		w.stored[btf] = true
		w.sink.Store(wire.BTFEntry(p.BTFID, p.BTF))
	}
	w.sink.Store(p.Entry())
	return p, nil
}

// switchTo returns the records that announce the loaded programs.
func (w *Watcher) switchTo(sink Sink) (records []perfdata.Record) {
	w.sink, w.stored = sink, map[stored]bool{}
	if !w.config.BPF {
		return nil
	}
	for _, id := range bpf.Loaded() {
		if p, _ := w.store(id); p != nil { // one that has just gone cannot be sampled
			records = append(records, p.Records()...)
		}
	}
	return records
}

// Switch completes the current sink, and starts next with the programs that are loaded.
func (w *Watcher) Switch(next Sink) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drain()
	w.switchTo(next)
}

// Hold keeps the ledger's horizon where it is until Since, and returns it.
func (w *Watcher) Hold() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held = true
	return w.ledger.Horizon()
}

// Since returns tasks.Ledger.Since, with everything that has happened up to now.
func (w *Watcher) Since(time uint64) []perfdata.Timed {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drain()
	w.held = false
	return w.ledger.Since(time)
}

// Stop ends the thread after a last pass. Since still works.
func (w *Watcher) Stop() Report {
	w.mu.Lock()
	w.stopped = true
	w.mu.Unlock()
	if w.waiter != nil {
		w.waiter.Wake()
	}
	w.thread.Wait()
	return w.report
}

// Close stops the thread and releases the events.
func (w *Watcher) Close() {
	w.Stop()
	for _, r := range w.rings {
		r.Close()
	}
	if w.waiter != nil {
		w.waiter.Close()
	}
}
