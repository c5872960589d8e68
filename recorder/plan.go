//go:build linux

package recorder

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/perfpipe/perfpipe/internal/cpulist"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/event"
	"github.com/perfpipe/perfpipe/recorder/internal/host"
	"github.com/perfpipe/perfpipe/recorder/internal/ring"
)

const (
	defaultEvent, fallbackEvent = "cycles", "cpu-clock"
	defaultFrequency            = 4000

	// Every record has these, so that events, guests and JIT code can be added later.
	stampFields = perfdata.SampleIdentifier | perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleCPU
	taskFlags   = perfdata.FlagMmap | perfdata.FlagMmap2 | perfdata.FlagComm | perfdata.FlagCommExec | perfdata.FlagTask |
		perfdata.FlagBuildID | perfdata.FlagKsymbol | perfdata.FlagBPFEvent
	userOnlyFlags = perfdata.FlagExcludeKernel | perfdata.FlagExcludeHV
)

// unwindRegisters is the mask of the registers that DWARF unwinding needs.
var unwindRegisters = map[string]uint64{
	"amd64": 0xff0fff, // all but the data segments, which the kernel refuses
	"arm64": 1<<33 - 1,
}

// A plan turns a Config into attrs. It starts with all that was asked for, and
// relax gives up what the kernel refuses.
type plan struct {
	*Config
	catalog *event.Catalog
	clock   host.Clock
	online  []int
	sampled []int // CPUs; nil for all
	groups  []event.Group

	inherit      bool
	onExec       bool // the events wait for the command's exec
	maxFrequency uint64
	ringSize     int
	watchSize    int

	// What has been given up.
	userOnly, fellBack, shrunk bool
	missingFlags               perfdata.Flags
	missingFormat              perfdata.ReadFormat
}

func newPlan(c *Config, catalog *event.Catalog) (p *plan, err error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	if unwindRegisters[runtime.GOARCH] == 0 {
		return nil, fmt.Errorf("recording works on amd64 and arm64, not %s", runtime.GOARCH)
	}
	p = &plan{Config: c, catalog: catalog, maxFrequency: 1<<63 - 1}
	if p.clock, err = host.ParseClock(c.Clock); err != nil {
		return nil, configError{err}
	}
	if _, err := event.ParseCallGraph(c.CallGraph); err != nil {
		return nil, configError{err}
	}
	if err := p.chooseCPUs(); err != nil {
		return nil, err
	}
	if err := p.parseEvents(c.Events); err != nil {
		return nil, err
	}
	if limit, ok := host.Sysctl("perf_event_max_sample_rate"); ok && limit > 0 {
		p.maxFrequency = uint64(limit)
	}
	p.inherit = !c.systemWide() && !c.NoInherit && (len(c.PIDs) > 0 || len(c.TIDs) == 0)
	if p.inherit && p.any(func(e *event.Event) bool { return e.Attr.SampleType.Has(perfdata.SampleRead) }) {
		// Kernels before 6.12 refuse to inherit these, and perf before 6.13 misreads the counts.
		p.inherit = false
		c.warnf("as in perf, events with :S do not follow new threads or processes; use -a, or -p once they have started")
	}
	p.onExec = p.inherit && !c.attaches()
	return p, p.chooseRingSize()
}

func (p *plan) chooseCPUs() (err error) {
	if p.online, err = host.CPUs("online"); err != nil || p.CPUs == "" {
		return err
	}
	listed, err := cpulist.Parse(p.CPUs)
	if err != nil {
		return invalid("the CPUs %w", err)
	}
	p.sampled = cpulist.Intersect(listed, p.online)
	if len(p.sampled) == 0 {
		return fmt.Errorf("CPU %s is offline or does not exist; /sys/devices/system/cpu/online lists those that can be recorded", p.CPUs)
	}
	if missing := len(listed) - len(p.sampled); missing > 0 {
		p.warnf("%d of the CPUs %s are offline or do not exist, and are not recorded", missing, p.CPUs)
	}
	return nil
}

func (p *plan) parseEvents(lists []string) error {
	if len(lists) == 0 {
		lists = []string{defaultEvent}
	}
	p.groups = nil
	for _, list := range lists {
		groups, err := p.catalog.Parse(list)
		if errors.Is(err, event.ErrUnavailable) {
			return err
		} else if err != nil {
			return configError{err}
		}
		before := len(p.groups)
		for _, g := range groups {
			// On a hybrid CPU, -C may leave out one kind of core.
			if g.CPUs = cpulist.Intersect(p.online, cpulist.Intersect(g.CPUs, p.sampled)); len(g.CPUs) > 0 {
				p.groups = append(p.groups, g)
			} else if len(groups) > 1 {
				p.warnf("%s exists on none of the CPUs that are recorded", g.Events[0].Name)
			}
		}
		if len(p.groups) == before {
			return fmt.Errorf("%s exists on none of the CPUs that are recorded; see its PMU in /sys/bus/event_source/devices", list)
		}
	}
	return nil
}

// parsed returns the events of all groups, in the order of their attrs.
func (p *plan) parsed() []*event.Event {
	var events []*event.Event
	for _, g := range p.groups {
		for i := range g.Events {
			events = append(events, &g.Events[i])
		}
	}
	return events
}

func (p *plan) any(test func(*event.Event) bool) bool { return slices.ContainsFunc(p.parsed(), test) }

func (p *plan) callGraph(e *event.Event) event.CallGraph {
	graph, _ := event.ParseCallGraph(cmp.Or(e.CallGraph, p.CallGraph)) // both have been checked
	return graph
}

func (p *plan) stackSize() (size int) {
	for _, e := range p.parsed() {
		size = max(size, int(p.callGraph(e).StackSize))
	}
	return size
}

// dataMaps says whether mappings that are not executable are recorded. perf's
// unwinders find a binary's load address by them.
func (p *plan) dataMaps() bool { return p.DataAddresses || p.stackSize() > 0 }

// chooseRingSize aims at rings that ride out a stall of tens of milliseconds at
// 20 kHz, and takes less on a machine where they would add up to too much.
func (p *plan) chooseRingSize() error {
	const allRings = 32 << 20
	size, least := 2<<20, 512<<10
	if p.stackSize() > 0 {
		size, least = 8<<20, 2<<20
	} else if p.Overwrite {
		size = least
	}
	for size > least && size*len(p.online) > allRings {
		size /= 2
	}
	p.ringSize = 1 << bits.Len(uint(max(cmp.Or(p.RingSize, size), os.Getpagesize())-1))
	if p.watchSize = 4 * os.Getpagesize(); p.inPieces() {
		p.watchSize = 256 << 10
	}
	if p.Overwrite && p.ringSize < 2*p.stackSize() {
		return invalid("a ring of %d KiB is too small to keep stacks of %d bytes; raise -m", p.ringSize>>10, p.stackSize())
	}
	return nil
}

// common sets what all attrs share.
func (p *plan) common(a *perfdata.Attr, leader bool) {
	a.SampleType |= stampFields
	a.Flags |= perfdata.FlagSampleIDAll | perfdata.FlagUseClockID | perfdata.FlagWatermark
	a.ClockID, a.Wakeup = int32(p.clock), uint32(p.ringSize/4)
	if p.RotateSize > 0 { // a piece grows only when a ring is drained
		a.Wakeup = uint32(min(int64(a.Wakeup), max(p.RotateSize/8, 1)))
	}
	a.ReadFormat |= (perfdata.ReadID | perfdata.ReadLost) &^ p.missingFormat
	if p.inherit {
		a.Flags |= perfdata.FlagInherit
	}
	if !leader {
		a.Flags &^= perfdata.FlagPinned | perfdata.FlagExclusive
	} else if a.Flags |= perfdata.FlagDisabled; p.onExec {
		a.Flags |= perfdata.FlagEnableOnExec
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
			a.Flags |= perfdata.FlagExcludeCallchainUser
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
		a.Flags |= perfdata.FlagExcludeCallchainKernel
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
	attr, _ := perfdata.GenericEvent("dummy")
	attr.SamplePeriod, attr.Flags = 1, userOnlyFlags|flags
	p.common(&attr, true)
	return ring.Event{Name: "dummy:u", Attr: attr}
}

func (p *plan) sideband() perfdata.Flags {
	if p.dataMaps() {
		return taskFlags&^p.missingFlags | perfdata.FlagMmapData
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
	flags := perfdata.FlagBPFEvent
	if p.inPieces() {
		flags = p.sideband()
	}
	e := p.dummy(flags)
	e.Attr.Flags, e.Attr.Wakeup = e.Attr.Flags&^perfdata.FlagWriteBackward, 1
	return e
}

// session describes the recording, but for the kernel's build-ids.
func (p *plan) session(events []perfdata.Event) (*perfdata.Session, error) {
	s := &perfdata.Session{Events: events}
	host.Describe(s, p.online)
	p.clock.Describe(s)
	s.SetText(perfdata.FeatureVersion, cmp.Or(p.Version, "perfpipe"))
	s.SetCmdline(os.Args)
	s.SetPMUs(p.catalog.PMUTypes())
	var groups []perfdata.Group
	var tracepoints []string
	leader := 0
	for _, g := range p.groups {
		if len(g.Events) > 1 {
			groups = append(groups, perfdata.Group{Name: g.Name, Leader: leader, Members: len(g.Events)})
		}
		leader += len(g.Events)
	}
	s.SetGroups(groups)
	for _, e := range p.parsed() {
		if e.Tracepoint != "" {
			tracepoints = append(tracepoints, e.Tracepoint)
		} else if e.Attr.Type == perfdata.PMUTracepoint {
			return nil, invalid("give the tracepoint %s as SYSTEM:NAME, so that its format can be recorded", e.Name)
		}
	}
	if tracepoints == nil {
		return s, nil
	}
	data, err := p.catalog.TracingData(tracepoints)
	if err == nil {
		s.SetTracingData(data)
	}
	return s, err
}
