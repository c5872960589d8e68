package table

import (
	"fmt"
	"math"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/internal/selection"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// sidebandBatch is how many rows are written at a time.
const sidebandBatch = 16 << 10

// A SidebandKind is one of the tables that are not made of samples.
type SidebandKind struct {
	Name string
	// HasEvent and HasCPU say whether its rows can be selected by those.
	HasEvent, HasCPU bool

	// remedy says how to record its rows, if that needs asking for.
	remedy string
	// start adds its own columns.
	start func(*Sideband) rowMaker
}

// SidebandKinds lists the tables other than the samples.
var SidebandKinds = []SidebandKind{
	{Name: "threads", start: newThreads},
	{Name: "mappings", start: newMappings},
	{Name: "switches", HasCPU: true, start: newSwitches, remedy: "record with --switch-events"},
	{Name: "lost", HasEvent: true, HasCPU: true, start: newLosses},
}

// A rowMaker turns records into the rows of one table.
type rowMaker interface {
	// record is called for every record, once the model has taken it in.
	record(perfdata.Timed)
	// end is called at the end of each recording.
	end()
}

// Sideband writes one of SidebandKinds. It needs no symbols.
type Sideband struct {
	kind   SidebandKind
	table  Table
	writer Writer
	report flow.Reporter
	maker  rowMaker
	rows   uint64
	err    error // the writer's first

	// The columns that all these tables have.
	time, wallTime, host, comm, pid, tid, machinePID *Column
	labels                                           labelColumns

	// The recording being read.
	input    resolve.Input
	model    *machine.Model
	filter   *selection.Filter
	hostname string
	clock    perfdata.ClockData
	hasClock bool
}

// NewSideband returns a table that writes to w. It fails if a label has a column's name.
func NewSideband(kind SidebandKind, w Writer, plan *Plan) (*Sideband, error) {
	s := &Sideband{kind: kind, writer: w, report: plan.Report}
	t := &s.table
	s.time, s.wallTime = t.addTimes()
	s.host, s.comm = t.add("host", String), t.add("comm", String)
	s.pid, s.tid, s.machinePID = t.add("pid", Int32), t.add("tid", Int32), t.add("machine_pid", Int32)
	s.maker = kind.start(s)
	var err error
	s.labels, err = plan.finish(t, kind.Name)
	return s, err
}

// Read adds the rows of one recording.
func (s *Sideband) Read(in resolve.Input) (err error) {
	if s.model, err = machine.New(in.Session()); err != nil {
		return err
	}
	if s.filter, err = in.Selection.For(s.model); err != nil {
		return fmt.Errorf("%s: %w", in.Name, err)
	}
	s.input, s.hostname = in, s.model.Text(perfdata.FeatureHostname)
	s.clock, s.hasClock = s.model.ClockData()
	if err := flow.Each(in, s.records); err != nil {
		return err
	}
	s.maker.end()
	s.flush()
	return s.err
}

func (s *Sideband) records(records []perfdata.Timed) error {
	for _, t := range records {
		if t.Record.Type() == perfdata.TypeFinishedRound && s.input.Live {
			s.flush()
		} else if t.Record.Type() != perfdata.TypeSample {
			if err := s.model.Apply(t); err != nil {
				return err
			}
		}
		s.maker.record(t)
	}
	return s.err
}

func (s *Sideband) flush() {
	if rows := s.table.Rows(); rows > 0 {
		s.rows += uint64(rows)
		s.labels.fill(rows, s.input.Labels)
		if err := s.table.flush(s.writer); s.err == nil {
			s.err = err
		}
	}
}

// Close finishes the output.
func (s *Sideband) Close() error {
	s.report.Stat("rows", s.rows)
	if s.rows == 0 && s.kind.remedy != "" && s.input.Selection == nil {
		s.report.Warnf("the %s table is empty; %s", s.kind.Name, s.kind.remedy)
	} else {
		s.report.Notef("%d rows of %s", s.rows, s.kind.Name)
	}
	return s.writer.Close(&s.table)
}

// A subject is the task that a row is about.
type subject struct {
	machine  *machine.Machine
	known    bool // else only the machine is
	pid, tid int32
	comm     string
}

func subjectOf(m *machine.Machine, pid, tid int32) subject {
	return subject{m, true, pid, tid, m.Thread(pid, tid).Name.Text}
}

// stamped returns the trailer of a record, and its task if it is selected.
func (s *Sideband) stamped(t perfdata.Timed) (trailer perfdata.Trailer, who subject, selected bool) {
	trailer, _ = s.model.Decoder.Trailer(t.Record) // sources hand out only well-formed records
	if trailer.Time == 0 || trailer.Time > math.MaxInt64 {
		// The recording tool made this record, and left its trailer blank.
		trailer.Time = 0
		if trailer.Fields.Has(perfdata.SampleTime) {
			trailer.Fields = 0
		}
	}
	who.machine = s.model.MachineOf(t.Record)
	var thread *machine.Thread
	if trailer.Fields.Has(perfdata.SampleTID) {
		thread = who.machine.Thread(trailer.PID, trailer.TID)
		who = subject{who.machine, true, trailer.PID, trailer.TID, thread.Name.Text}
	}
	return trailer, who, s.filter.Keeps(&trailer.Stamp, trailer.Fields, thread)
}

// startRow fills the common columns. Time 0 is null.
func (s *Sideband) startRow(time uint64, who subject) {
	if s.table.Rows() >= sidebandBatch {
		s.flush()
	}
	addTime(s.time, time)
	s.wallTime.addIntIf(time != 0 && s.hasClock, wallMicros(&s.clock, time))
	s.host.addName(s.hostname)
	s.comm.addTextIf(who.known, who.comm)
	s.pid.addIntIf(who.known, int64(who.pid))
	s.tid.addIntIf(who.known, int64(who.tid))
	s.machinePID.addIntIf(who.machine.PID > 0, int64(who.machine.PID))
}

func addTime(c *Column, time uint64) { c.addIntIf(time != 0, int64(time)) }
