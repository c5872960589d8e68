package resolve

import (
	"math"

	"github.com/perfpipe/perfpipe/internal/jit"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/selection"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A pass is the resolving of one recording.
type pass struct {
	*Resolver
	input     Input
	recording *Recording
	model     *machine.Model
	filter    *selection.Filter
	extras

	// Catalog indexes by the model's.
	eventIDs, commIDs, fileIDs cache

	listed map[listing]*machine.File

	jit     *jit.Tracker
	jitIDs  map[*jit.File]int32
	lastJIT struct {
		file   *jit.File
		object int32
	}

	sample   perfdata.Sample
	locator  machine.Locator
	pending  pending
	counters map[counterKey]uint64
	read     []perfdata.Counter
}

func (p *pass) records(records []perfdata.Timed) error {
	for i := range records {
		t := &records[i]
		var err error
		switch b := p.out.batch; t.Record.Type() {
		case perfdata.TypeSample:
			if p.resolveSample(t.Record); len(p.pending.stacks) >= pendingKeys {
				p.settle()
			}
			if b.full() {
				err = p.flush()
			}
		case perfdata.TypeFinishedRound:
			if p.jit.Follow(*t); p.input.Live && len(b.Samples) > 0 {
				err = p.flush()
			}
		case perfdata.TypeCgroup:
			p.addCgroup(t.Record)
		default:
			err = p.model.Apply(*t)
			p.jit.Follow(*t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) flush() error {
	p.settle()
	b := p.out.batch
	p.pending.first = 0
	b.Recording, b.Catalog = p.recording, p.catalog
	p.samples += uint64(len(b.Samples))
	return p.out.send()
}

func (p *pass) resolveSample(r perfdata.Record) {
	s, b := &p.sample, p.out.batch
	event := p.model.Decoder.Sample(r, s)
	if event < 0 {
		return // sources hand out only well-formed records
	}
	attr := &p.model.Events[event].Attr
	row := Sample{
		Time: s.Time, Period: s.Period, IP: s.IP, Fields: s.Fields, PID: s.PID, TID: s.TID, CPU: s.CPU,
		MachinePID: None, Comm: None, Process: None, Mode: r.Mode(),
	}
	if !s.Fields.Has(perfdata.SamplePeriod) {
		row.Period = attr.SamplePeriod
	}
	if s.Time > math.MaxInt64 { // perf's off-CPU summaries have made-up times
		row.Fields &^= perfdata.SampleTime
	}
	place := p.model.Place(row.Mode, s)
	if row.VCPU = place.VCPU; place.Machine.PID > 0 {
		row.MachinePID = place.Machine.PID
	}
	if t := place.Thread; t != nil {
		if row.Comm = p.comm(t.Name); t.Process.Leader != nil {
			row.Process = p.comm(t.Process.Leader.Name)
		}
	}
	keep := p.filter.Keeps(&s.Stamp, row.Fields, place.Thread)
	switch {
	case s.Fields.Has(perfdata.SampleRead):
		p.addCounters(row, event, place, keep)
	case keep && p.filter.Event(event):
		p.resolveStack(&row, attr, place)
		row.Event = p.event(event)
		b.Samples = append(b.Samples, row)
	}
	if p.input.Extras && len(b.Extras) < len(b.Samples) {
		p.addExtras(event, place)
	}
}

func (p *pass) comm(name *machine.Name) int32 {
	if id, ok := p.commIDs.get(name.Index); ok {
		return id
	}
	return p.commIDs.set(name.Index, intern(p.strings, &p.catalog.Strings, name.Text))
}

func (p *pass) event(index int) int32 {
	if id, ok := p.eventIDs.get(index); ok {
		return id
	}
	name := validText(p.model.EventName(index))
	id, ok := p.events[name]
	if !ok {
		id = int32(len(p.catalog.Events))
		p.events[name], p.catalog.Events = id, append(p.catalog.Events, Event{Name: name, Attr: p.model.Events[index].Attr})
	}
	return p.eventIDs.set(index, id)
}

// A counterKey names one running count. An inherited counter counts per thread.
type counterKey struct {
	id          uint64
	event       int
	tid, ringOf int32
}

// addCounters adds a row for each counter of a read block that moved, with the
// difference as its period. The counts of a sample that is not kept are still
// the next one's start.
func (p *pass) addCounters(row Sample, leader int, place machine.Place, keep bool) {
	s, b := &p.sample, p.out.batch
	first := len(b.Samples)
	attr := &p.model.Events[leader].Attr
	p.read = attr.Counters(p.read[:0], s.Read)
	for i, c := range p.read {
		key := counterKey{id: c.ID, event: p.model.Decoder.EventByID(c.ID)}
		if c.IDWord < 0 || key.event < 0 { // members follow their leader
			key = counterKey{id: max(c.ID, s.ID), event: min(leader+i, len(p.model.Events)-1), ringOf: s.CPU}
		}
		if attr.Flags.Has(perfdata.FlagInherit) {
			key.tid = s.TID
		}
		previous := p.counters[key]
		if c.Value < previous { // the tid was reused, or the counter reset
			previous = 0
		}
		if p.counters[key] = c.Value; c.Value != previous && keep && p.filter.Event(key.event) {
			if len(b.Samples) == first {
				p.resolveStack(&row, attr, place)
			}
			row.Event, row.Period = p.event(key.event), c.Value-previous
			b.Samples = append(b.Samples, row)
		}
	}
}
