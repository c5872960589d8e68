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

	"github.com/perfpipe/perfpipe/internal/cpulist"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/event"
	"github.com/perfpipe/perfpipe/recorder/internal/host"
)

const (
	defaultEvent, fallbackEvent = "cycles", "cpu-clock"
	defaultFrequency            = 4000
)

// A plan is a Config, checked and fitted to this machine. It starts with all that was asked for,
// and relax gives up what the kernel refuses.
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
