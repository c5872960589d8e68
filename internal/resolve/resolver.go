package resolve

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/perfpipe/perfpipe/internal/callchain"
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/jit"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/selection"
	"github.com/perfpipe/perfpipe/internal/symbol"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Resolver feeds the samples of any number of recordings, one after another,
// to a Sink, which runs on a goroutine of its own.
type Resolver struct {
	store  *symbol.Store
	chains *callchain.Builder
	out    *pipeline

	catalog   Catalog
	strings   map[string]int32
	names     map[string]int32
	events    map[string]int32
	objects   []*object // parallel to catalog.Objects
	objectIDs map[sharedKey]int32
	locations locationTable
	recent    *recentLocations
	frames    []symbol.Frame // scratch

	samples  uint64
	warnings []string
}

// New starts a resolver, which must be closed or aborted.
func New(store *symbol.Store, sink Sink) *Resolver {
	r := &Resolver{
		store: store, chains: callchain.New(store), out: startPipeline(sink), locations: newLocationTable(), recent: newRecentLocations(),
		strings: map[string]int32{}, names: map[string]int32{}, events: map[string]int32{}, objectIDs: map[sharedKey]int32{},
	}
	r.addLocation(Location{Object: None, Symbol: None}, nil, "[unknown]")
	return r
}

// An Input is one recording to resolve.
type Input struct {
	flow.Source
	Name string
	Dir  string // if it is a directory, which may hold its kernel's symbols
	// FinishedBy is as in [machine.Model].
	FinishedBy int64
	// Live ends a batch at every round, so that results flow while it is recorded.
	Live bool
	// Extras and Addresses fill in those parts of a Batch.
	Extras, Addresses bool
	Labels            []Label
	Selection         *selection.Selection
}

// Resolve reads a recording to its end.
func (r *Resolver) Resolve(in Input) error {
	model, err := machine.New(in.Session())
	if err != nil {
		return err
	}
	model.FinishedBy = in.FinishedBy
	p := &pass{Resolver: r, input: in, model: model, counters: map[counterKey]uint64{}, listed: map[listing]*machine.File{}}
	p.jit, p.jitIDs = jit.NewTracker(model, r.store, in.Dir), map[*jit.File]int32{}
	r.chains.Start(model, in.Dir)
	if p.filter, err = in.Selection.For(model); err != nil {
		return fmt.Errorf("%s: %w", in.Name, err)
	}
	p.recording = &Recording{Name: in.Name, Host: None, Labels: in.Labels}
	if host := model.Text(perfdata.FeatureHostname); host != "" {
		p.recording.Host = intern(r.strings, &r.catalog.Strings, host)
	}
	p.recording.Clock, p.recording.HasClock = model.ClockData()
	if err := flow.Each(in, p.records); err != nil {
		return err
	}
	r.warnings = append(r.warnings, p.jit.Warnings()...)
	for i := range model.Events { // outputs describe even the events that have no sample
		if p.filter.Event(i) {
			p.event(i)
		}
	}
	return p.flush()
}

// Close waits for the sink, and closes it.
func (r *Resolver) Close() error { return r.out.close() }

// Abort stops without finishing the output. After Close it does nothing.
func (r *Resolver) Abort() { r.out.stop() }

func validText(s string) string {
	if utf8.ValidString(s) { // many times faster
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

func intern(index map[string]int32, list *[]string, text string) int32 {
	id, ok := index[text]
	if !ok {
		if valid := validText(text); valid != text {
			return intern(index, list, valid)
		}
		id = int32(len(*list))
		index[text], *list = id, append(*list, text)
	}
	return id
}

// A cache holds what is known of things that a machine.Model numbers.
type cache []int32

func (c cache) get(index int) (int32, bool) {
	if index < len(c) && c[index] != 0 {
		return c[index] - 1, true
	}
	return 0, false
}

func (c *cache) set(index int, id int32) int32 {
	*c = append(*c, make(cache, max(index+1-len(*c), 0))...)
	(*c)[index] = id + 1
	return id
}
