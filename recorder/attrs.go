//go:build linux

package recorder

import (
	"cmp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/event"
	"github.com/perfpipe/perfpipe/recorder/internal/ring"
	"github.com/perfpipe/perfpipe/recorder/internal/wire"
)

const (
	// Every record has these, so that events, guests and JIT code can be added later.
	stampFields = perfdata.SampleIdentifier | perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleCPU
	taskFlags   = wire.FlagMmap | wire.FlagMmap2 | wire.FlagComm | wire.FlagCommExec | wire.FlagTask |
		wire.FlagBuildID | wire.FlagKsymbol | wire.FlagBPFEvent
	userOnlyFlags = perfdata.FlagExcludeKernel | perfdata.FlagExcludeHV
)

// unwindRegisters is the mask of the registers that DWARF unwinding needs.
var unwindRegisters = map[string]uint64{
	"amd64": 0xff0fff, // all but the data segments, which the kernel refuses
	"arm64": 1<<33 - 1,
}

// common sets what all attrs share.
func (p *plan) common(a *perfdata.Attr, leader bool) {
	a.SampleType |= stampFields
	a.Flags |= perfdata.FlagSampleIDAll | perfdata.FlagUseClockID | wire.FlagWatermark
	a.ClockID, a.Wakeup = int32(p.clock), uint32(p.ringSize/4)
	if p.RotateSize > 0 { // a piece grows only when a ring is drained
		a.Wakeup = uint32(min(int64(a.Wakeup), max(p.RotateSize/8, 1)))
	}
	a.ReadFormat |= (perfdata.ReadID | perfdata.ReadLost) &^ p.missingFormat
	if p.inherit {
		a.Flags |= perfdata.FlagInherit
	}
	if !leader {
		a.Flags &^= wire.FlagPinned | wire.FlagExclusive
	} else if a.Flags |= wire.FlagDisabled; p.onExec {
		a.Flags |= wire.FlagEnableOnExec
	}
	if p.Overwrite {
		a.Flags, a.Wakeup = a.Flags|perfdata.FlagWriteBackward, uint32(p.ringSize)
	}
}

// frequency returns the rate that e asks for, or 0 if it has a period.
func (p *plan) frequency(e *event.Event) uint64 {
	switch a := &e.Attr; {
	case a.Flags.Has(perfdata.FlagFreq):
		return a.SamplePeriod
	case a.SamplePeriod != 0 || p.Period != 0 || e.Tracepoint != "":
		return 0
	}
	return cmp.Or(p.Frequency, defaultFrequency)
}

func (p *plan) sampling(e *event.Event, leader bool) ring.Event {
	r := ring.Event{Name: e.Name, Attr: e.Attr, Member: !leader}
	a := &r.Attr
	p.common(a, leader)
	if a.SamplePeriod = cmp.Or(a.SamplePeriod, p.Period, 1); p.frequency(e) > 0 {
		a.SamplePeriod, a.Flags = min(p.frequency(e), p.maxFrequency), a.Flags|perfdata.FlagFreq
	}
	// With this field, a software event ignores a fixed period and samples every time.
	if a.Flags.Has(perfdata.FlagFreq) || a.SamplePeriod == 1 {
		a.SampleType |= perfdata.SamplePeriod
	}
	if e.Tracepoint != "" {
		a.SampleType |= perfdata.SampleRaw
	}
	if p.DataAddresses {
		a.SampleType |= perfdata.SampleAddr | perfdata.SampleDataSrc
	}
	if graph := p.callGraph(e); graph.Enabled {
		a.SampleType, a.SampleMaxStack = a.SampleType|perfdata.SampleCallchain, cmp.Or(a.SampleMaxStack, graph.MaxFrames)
		if graph.StackSize > 0 {
			a.SampleType |= perfdata.SampleRegsUser | perfdata.SampleStackUser
			a.SampleRegsUser, a.SampleStackUser = unwindRegisters[runtime.GOARCH], graph.StackSize
			a.Flags |= wire.FlagExcludeCallchainUser
		}
	}
	if !e.ChoseGuests && !p.systemWide() {
		a.Flags |= perfdata.FlagExcludeGuest
	}
	if p.userOnly && canDropKernel(e) {
		if a.Flags |= userOnlyFlags; !strings.ContainsAny(r.Name, ":/") {
			r.Name += ":"
		}
		r.Name += "u"
	}
	// Newer kernels want privilege for kernel frames, even of an event that excludes the kernel.
	if a.Flags.Has(perfdata.FlagExcludeKernel) && a.SampleType.Has(perfdata.SampleCallchain) {
		a.Flags |= wire.FlagExcludeCallchainKernel
	}
	return r
}

// canDropKernel is false for tracepoints, most of which would then never fire.
func canDropKernel(e *event.Event) bool { return !e.ChoseModes && e.Tracepoint == "" }

func (p *plan) group(g event.Group) []ring.Event {
	var events []ring.Event
	for i := range g.Events {
		e := p.sampling(&g.Events[i], i == 0)
		e.CPUs = g.CPUs
		events = append(events, e)
	}
	if leader := events[0].Attr; leader.SampleType.Has(perfdata.SampleRead) && len(events) > 1 {
		// Only the leader samples, and its samples carry every member's count.
		events[0].Attr.ReadFormat |= perfdata.ReadGroup
		for i := range events[1:] {
			a := &events[1+i].Attr
			a.SamplePeriod, a.Flags, a.ReadFormat = 0, a.Flags&^perfdata.FlagFreq, events[0].Attr.ReadFormat
			a.SampleType, a.SampleRegsUser, a.SampleStackUser = leader.SampleType, leader.SampleRegsUser, leader.SampleStackUser
		}
	}
	return events
}

// dummy returns an event that takes no samples, and asks for the given records.
func (p *plan) dummy(flags perfdata.Flags) ring.Event {
	attr := perfdata.Attr{Type: perfdata.PMUSoftware, Config: unix.PERF_COUNT_SW_DUMMY, SamplePeriod: 1, Flags: userOnlyFlags | flags}
	p.common(&attr, true)
	return ring.Event{Name: "dummy:u", Attr: attr}
}

func (p *plan) sideband() perfdata.Flags {
	if p.dataMaps() {
		return taskFlags&^p.missingFlags | wire.FlagMmapData
	}
	return taskFlags &^ p.missingFlags
}

// events returns what the per-CPU threads open, the CPUs that need a thread, and
// the event that must run before /proc is scanned, or -1.
//
// Sideband rides on the first event if that runs on every CPU. System-wide it
// gets a dummy, so that sampling can wait for the scan. Backward rings would
// overwrite it, so there it is left to the side thread.
func (p *plan) events() (events []ring.Event, cpus []int, tracking int) {
	for _, g := range p.groups {
		events, cpus = append(events, p.group(g)...), append(cpus, g.CPUs...)
	}
	slices.Sort(cpus)
	cpus, tracking = slices.Compact(cpus), -1
	first := &events[0]
	var ownEvent perfdata.Flags
	if p.SwitchEvents && len(first.CPUs) == len(cpus) {
		first.Attr.Flags |= perfdata.FlagContextSwitch
	} else if p.SwitchEvents {
		ownEvent = perfdata.FlagContextSwitch
	}
	switch {
	case p.Overwrite:
	case p.systemWide() || len(first.CPUs) < len(p.online):
		ownEvent, cpus, tracking = ownEvent|p.sideband(), p.online, len(events)
	default:
		first.Attr.Flags, tracking = first.Attr.Flags|p.sideband(), 0
	}
	if ownEvent != 0 {
		events = append(events, p.dummy(ownEvent))
	}
	return events, cpus, tracking
}

// watchEvent returns what the side thread opens.
func (p *plan) watchEvent() ring.Event {
	flags := wire.FlagBPFEvent
	if p.inPieces() {
		flags = p.sideband()
	}
	e := p.dummy(flags)
	e.Attr.Flags, e.Attr.Wakeup = e.Attr.Flags&^perfdata.FlagWriteBackward, 1
	return e
}
