package table

import (
	"encoding/json"

	"github.com/perfpipe/perfpipe/internal/info"
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// SchemaVersion changes only if a column changes its meaning.
const SchemaVersion = "1"

var modeNames = map[perfdata.Mode]string{
	perfdata.ModeKernel: "kernel", perfdata.ModeUser: "user", perfdata.ModeHypervisor: "hypervisor",
	perfdata.ModeGuestKernel: "guest-kernel", perfdata.ModeGuestUser: "guest-user",
}

// Samples is the samples table, as a resolve.Sink.
type Samples struct {
	table  Table
	writer Writer

	time, wallTime, period, cpu, pid, tid, machinePID, vcpu, ip *Column
	host, event, comm, mode, symbol, dso, buildID               remap
	stacks                                                      stacks
}

// NewSamples returns a sink that writes to w. session goes into the metadata.
func NewSamples(w Writer, session *info.Document) (*Samples, error) {
	details, err := json.Marshal(session)
	s := &Samples{writer: w}
	t := &s.table
	t.Metadata = map[string]string{"perfpipe.schema_version": SchemaVersion, "perfpipe.session": string(details)}
	s.time = t.add("time", Int64)
	s.wallTime = t.add("wall_time", Timestamp)
	s.host.column = t.add("host", String)
	s.event.column = t.add("event", String)
	s.comm.column = t.add("comm", String)
	s.period = t.add("period", Int64)
	s.cpu = t.add("cpu", Int32)
	s.pid = t.add("pid", Int32)
	s.tid = t.add("tid", Int32)
	s.mode.column = t.add("mode", String)
	s.machinePID = t.add("machine_pid", Int32)
	s.vcpu = t.add("vcpu", Int32)
	s.ip = t.add("ip", Uint64)
	s.symbol.column = t.add("symbol", String)
	s.dso.column = t.add("dso", String)
	s.buildID.column = t.add("build_id", String)
	s.stacks.names = t.add("stack", StringList)
	s.stacks.hashes = t.add("stack_hash", Int64)
	return s, err
}

// Write writes a batch's rows.
func (s *Samples) Write(b *resolve.Batch) error {
	if len(b.Samples) == 0 {
		return nil
	}
	s.table.reset(len(b.Samples))
	s.setNumbers(b)
	s.setStrings(b)
	s.stacks.set(b)
	return s.writer.Write(&s.table)
}

// Close finishes the output.
func (s *Samples) Close() error {
	s.table.reset(0)
	return s.writer.Close(&s.table)
}

func (s *Samples) setNumbers(b *resolve.Batch) {
	toWall := int64(b.Recording.Clock.Wall - b.Recording.Clock.Time)
	for i := range b.Samples {
		row := &b.Samples[i]
		timed, hasTID := row.Fields.Has(perfdata.SampleTime), row.Fields.Has(perfdata.SampleTID)
		s.time.setInt64(i, int64(row.Time), timed)
		s.wallTime.setInt64(i, (int64(row.Time)+toWall)/1000, timed && b.Recording.HasClock)
		s.period.Int64s[i] = int64(row.Period)
		s.cpu.setInt32(i, row.CPU, row.Fields.Has(perfdata.SampleCPU))
		s.pid.setInt32(i, row.PID, hasTID)
		s.tid.setInt32(i, row.TID, hasTID)
		s.machinePID.setInt32(i, row.MachinePID, row.MachinePID != resolve.None)
		s.vcpu.setInt32(i, row.VCPU, row.VCPU != resolve.None)
		s.ip.setInt64(i, int64(row.IP), row.Fields.Has(perfdata.SampleIP))
	}
}

func (s *Samples) setStrings(b *resolve.Batch) {
	c := &b.Catalog
	text := func(id int32) (string, bool) { return c.Strings[id], true }
	event := func(id int32) (string, bool) { return c.Events[id].Name, true }
	name := func(id int32) (string, bool) { return c.Names[id], true }
	path := func(id int32) (string, bool) { return c.Objects[id].Path, true }
	buildID := func(id int32) (string, bool) { return c.Objects[id].BuildID, c.Objects[id].BuildID != "" }
	mode := func(id int32) (string, bool) { name, ok := modeNames[perfdata.Mode(id)]; return name, ok }
	for i := range b.Samples {
		row := &b.Samples[i]
		leaf := &c.Locations[row.Leaf]
		s.host.set(i, b.Recording.Host, text)
		s.event.set(i, row.Event, event)
		s.comm.set(i, row.Comm, text)
		s.mode.set(i, int32(row.Mode), mode)
		s.symbol.set(i, leaf.Symbol, name)
		s.dso.set(i, leaf.Object, path)
		s.buildID.set(i, leaf.Object, buildID)
	}
}
