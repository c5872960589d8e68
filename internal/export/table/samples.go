package table

import (
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// SamplesName is the name of the table of samples.
const SamplesName = "samples"

// Samples is the samples table, as a resolve.Sink.
type Samples struct {
	table   Table
	writer  Writer
	catalog catalog

	time, wallTime, period, cpu, pid, tid, machinePID, vcpu, ip *Column
	host, event, comm, mode, symbol, dso, buildID               remap
	leaves                                                      []leaf // by location

	stacks stacks
	frames *frames
	extras extras
	labels labelColumns
}

// A leaf is what the rows that were sampled at one location have in common.
type leaf struct {
	symbol, dso, buildID int32
	known                bool
}

// A catalog is the latest batch's, and makes the columns that draw on it.
type catalog struct{ resolve.Catalog }

func (c *catalog) strings(column *Column) remap {
	return remap{Column: column, text: func(id int32) (string, bool) { return c.Strings[id], true }}
}

func (c *catalog) names(column *Column) remap {
	return remap{Column: column, text: func(id int32) (string, bool) { return c.Names[id], true }}
}

func (c *catalog) paths(column *Column) remap {
	return remap{Column: column, text: func(id int32) (string, bool) { return c.Objects[id].Path, true }}
}

func (c *catalog) buildIDs(column *Column) remap {
	return remap{Column: column, text: func(id int32) (string, bool) { return c.Objects[id].BuildID, c.Objects[id].BuildID != "" }}
}

// NewSamples returns a sink that writes to w. It fails if a label has a column's name.
func NewSamples(w Writer, plan *Plan) (*Samples, error) {
	s := &Samples{writer: w}
	t, c := &s.table, &s.catalog
	s.time, s.wallTime = t.addTimes()
	s.host = c.strings(t.add("host", String))
	s.event = remap{Column: t.add("event", String), text: func(id int32) (string, bool) { return c.Events[id].Name, true }}
	s.comm = c.strings(t.add("comm", String))
	s.period = t.add("period", Int64)
	s.cpu = t.add("cpu", Int32)
	s.pid = t.add("pid", Int32)
	s.tid = t.add("tid", Int32)
	s.mode = remap{Column: t.add("mode", String), text: func(id int32) (string, bool) { return modeNames[id], modeNames[id] != "" }}
	s.machinePID = t.add("machine_pid", Int32)
	s.vcpu = t.add("vcpu", Int32)
	s.ip = t.add("ip", Uint64)
	s.symbol = c.names(t.add("symbol", String))
	s.dso = c.paths(t.add("dso", String))
	s.buildID = c.buildIDs(t.add("build_id", String))
	s.stacks.lists = t.attach(listOf("stack", String))
	s.stacks.hashes = t.add("stack_hash", Int64)
	if plan.Frames {
		s.frames = newFrames(t, c)
	}
	s.extras.addColumns(t, c, plan)
	var err error
	s.labels, err = plan.finish(t, SamplesName)
	return s, err
}

// Request asks the resolver for what the table's optional columns need.
func (s *Samples) Request(in *resolve.Input) {
	in.Extras, in.Addresses = s.extras.needed(), s.frames != nil
}

// Write writes a batch's rows.
func (s *Samples) Write(b *resolve.Batch) error {
	if len(b.Samples) == 0 {
		return nil
	}
	s.catalog.Catalog = b.Catalog
	s.setScalars(b)
	s.stacks.set(b)
	if s.frames != nil {
		s.frames.add(b)
	}
	s.extras.add(b)
	s.labels.fill(len(b.Samples), b.Recording.Labels)
	return s.table.flush(s.writer)
}

// Close finishes the output.
func (s *Samples) Close() error { return s.writer.Close(&s.table) }

// setScalars copies every value as if it had been recorded, and then blanks
// the few, or the whole columns, that were not.
func (s *Samples) setScalars(b *resolve.Batch) {
	n := len(b.Samples)
	some, all := s.setNumbers(b.Samples)
	s.setStrings(b.Samples)
	s.host.fillIndex(n, s.host.of(b.Recording.Host))
	for _, c := range [...]*Column{s.machinePID, s.vcpu, s.comm.Column, s.mode.Column, s.symbol.Column, s.dso.Column, s.buildID.Column} {
		c.nullNegatives()
	}
	wall, wallNeeds := s.wallTime.int64s(n), perfdata.SampleType(0)
	if b.Recording.HasClock {
		wallNeeds = perfdata.SampleTime
		for i, time := range s.time.Int64s {
			wall[i] = wallMicros(&b.Recording.Clock, uint64(time))
		}
	}
	for _, c := range [...]struct {
		*Column
		needs perfdata.SampleType
	}{
		{s.time, perfdata.SampleTime}, {s.wallTime, wallNeeds}, {s.cpu, perfdata.SampleCPU},
		{s.pid, perfdata.SampleTID}, {s.tid, perfdata.SampleTID}, {s.ip, perfdata.SampleIP},
	} {
		if !some.Has(c.needs) {
			c.setAllNull()
		} else if !all.Has(c.needs) {
			for i := range b.Samples {
				if !b.Samples[i].Fields.Has(c.needs) {
					c.setNull(i)
				}
			}
		}
	}
	s.extras.check(some)
}

// setNumbers returns the fields that some rows have, and that all have.
func (s *Samples) setNumbers(rows []resolve.Sample) (some, all perfdata.SampleType) {
	n := len(rows)
	time, period, ip := s.time.int64s(n)[:n], s.period.int64s(n)[:n], s.ip.int64s(n)[:n]
	cpu, pid, tid := s.cpu.int32s(n)[:n], s.pid.int32s(n)[:n], s.tid.int32s(n)[:n]
	machinePID, vcpu := s.machinePID.int32s(n)[:n], s.vcpu.int32s(n)[:n]
	all = ^some
	for i := range rows {
		r := &rows[i]
		time[i], period[i], ip[i] = int64(r.Time), int64(r.Period), int64(r.IP)
		cpu[i], pid[i], tid[i], machinePID[i], vcpu[i] = r.CPU, r.PID, r.TID, r.MachinePID, r.VCPU
		some, all = some|r.Fields, all&r.Fields
	}
	return some, all
}

func (s *Samples) setStrings(rows []resolve.Sample) {
	n := len(rows)
	event, comm, mode := s.event.int32s(n)[:n], s.comm.int32s(n)[:n], s.mode.int32s(n)[:n]
	symbol, dso, buildID := s.symbol.int32s(n)[:n], s.dso.int32s(n)[:n], s.buildID.int32s(n)[:n]
	s.leaves = append(s.leaves, make([]leaf, len(s.catalog.Locations)-len(s.leaves))...)
	for i := range rows {
		r := &rows[i]
		event[i], comm[i], mode[i], symbol[i] = r.Event, r.Comm, int32(r.Mode), r.Leaf
	}
	s.event.translate()
	s.comm.translate()
	s.mode.translate()
	for i, location := range symbol {
		l := &s.leaves[location]
		if !l.known {
			at := &s.catalog.Locations[location]
			*l = leaf{s.symbol.of(at.Symbol), s.dso.of(at.Object), s.buildID.of(at.Object), true}
		}
		symbol[i], dso[i], buildID[i] = l.symbol, l.dso, l.buildID
	}
}
