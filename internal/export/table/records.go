package table

import (
	"cmp"
	"math"

	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A rowPerRecord makes a table that has one row for each record of some types.
type rowPerRecord func(perfdata.Timed)

func (f rowPerRecord) record(t perfdata.Timed) { f(t) }
func (rowPerRecord) end()                      {}

func newMappings(s *Sideband) rowMaker {
	t := &s.table
	mode, address, size, offset := t.add("mode", String), t.add("address", Uint64), t.add("size", Uint64), t.add("file_offset", Uint64)
	dso, buildID, executable, prot := t.add("dso", String), t.add("build_id", String), t.add("executable", Bool), t.add("prot", String)
	major, minor, inode := t.add("major", Int64), t.add("minor", Int64), t.add("inode", Uint64)
	return rowPerRecord(func(t perfdata.Timed) {
		if t.Record.Type() != perfdata.TypeMmap && t.Record.Type() != perfdata.TypeMmap2 {
			return
		}
		m := t.Record.Mmap()
		who := subject{machine: s.model.MachineOf(t.Record), pid: -1, tid: -1}
		file := machine.File{Machine: who.machine, Path: m.Path, MappedID: m.BuildID}
		if m.Mode != perfdata.ModeKernel && m.Mode != perfdata.ModeGuestKernel {
			who = subjectOf(who.machine, m.PID, m.TID)
		} else if core := who.machine.Kernel.Core; core.Start == m.Start && core.File.Pgoff == m.Pgoff {
			file.Path = core.File.Path // as the samples have it
		}
		// No record tells of an munmap, so a mapping may last to the end.
		if !s.filter.Task(who.pid, who.tid, who.comm) || !s.filter.During(t.Time, math.MaxUint64) {
			return
		}
		s.startRow(t.Time, who)
		mode.addName(modeNames[m.Mode])
		address.addInt(int64(m.Start))
		size.addInt(int64(m.Len))
		offset.addInt(int64(m.Pgoff))
		dso.addName(file.Path)
		buildID.addName(s.model.BuildID(&file))
		executable.addBoolIf(true, !m.Data)
		prot.addTextIf(m.V2, protection(m.Prot, m.Flags))
		hasInode := m.V2 && m.BuildID == ""
		major.addIntIf(hasInode, int64(m.Major))
		minor.addIntIf(hasInode, int64(m.Minor))
		inode.addIntIf(hasInode, int64(m.Inode))
	})
}

// protection spells PROT_* and MAP_SHARED as /proc/PID/maps does.
func protection(prot, flags uint32) string {
	const spellings = "---pr--p-w-prw-p--xpr-xp-wxprwxp---sr--s-w-srw-s--xsr-xs-wxsrwxs"
	return spellings[4*(prot&7|flags&1<<3):][:4]
}

func newSwitches(s *Sideband) rowMaker {
	t := &s.table
	cpu, vcpu, direction, preempted := t.add("cpu", Int32), t.add("vcpu", Int32), t.add("direction", String), t.add("preempted", Bool)
	otherPID, otherTID, otherComm := t.add("other_pid", Int32), t.add("other_tid", Int32), t.add("other_comm", String)
	return rowPerRecord(func(t perfdata.Timed) {
		if t.Record.Type() != perfdata.TypeSwitch && t.Record.Type() != perfdata.TypeSwitchCPUWide {
			return
		}
		trailer, who, selected := s.stamped(t)
		if !selected {
			return
		}
		s.startRow(trailer.Time, who)
		cpu.addIntIf(trailer.Fields.Has(perfdata.SampleCPU), int64(trailer.CPU))
		if who.machine.Guest {
			vcpu.addIndex(s.model.Place(t.Record.Mode(), &perfdata.Sample{Stamp: trailer.Stamp}).VCPU)
		} else {
			vcpu.addNull()
		}
		change, other := t.Record.Switch(), subject{}
		if change.Out {
			direction.addName("out")
		} else {
			direction.addName("in")
		}
		preempted.addBoolIf(change.Out, change.Preempted)
		if change.CPUWide {
			other = subjectOf(who.machine, change.OtherPID, change.OtherTID)
		}
		otherPID.addIntIf(other.known, int64(other.pid))
		otherTID.addIntIf(other.known, int64(other.tid))
		otherComm.addTextIf(other.known, other.comm)
	})
}

func newLosses(s *Sideband) rowMaker {
	t := &s.table
	event, cpu, kind, count := t.add("event", String), t.add("cpu", Int32), t.add("kind", String), t.add("count", Int64)
	return rowPerRecord(func(t perfdata.Timed) {
		if t.Record.Type() != perfdata.TypeLost && t.Record.Type() != perfdata.TypeLostSamples {
			return
		}
		trailer, who, selected := s.stamped(t)
		lost := t.Record.Lost()
		index := s.model.Decoder.EventByID(cmp.Or(lost.ID, trailer.ID))
		if index < 0 {
			index = trailer.Event
		}
		if !selected || !s.filter.Event(index) {
			return
		}
		s.startRow(trailer.Time, who)
		event.addName(s.model.EventName(index))
		cpu.addIntIf(trailer.Fields.Has(perfdata.SampleCPU), int64(trailer.CPU))
		switch {
		case t.Record.Type() == perfdata.TypeLost:
			kind.addName("overflow")
		case lost.Filtered:
			kind.addName("filtered")
		case t.Time == 0:
			kind.addName("total")
		default:
			kind.addName("hardware")
		}
		count.addInt(int64(lost.Count))
	})
}
