package perfdata

import (
	"fmt"
	"strings"

	"github.com/perfpipe/perfpipe/internal/tracedata"
)

var (
	hardwareNames = []string{
		"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses",
		"bus-cycles", "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles",
	}
	softwareNames = []string{
		"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults",
		"major-faults", "alignment-faults", "emulation-faults", "dummy", "bpf-output", "cgroup-switches",
	}
	cacheNames      = []string{"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"}
	cacheAccesses   = []string{"loads", "stores", "prefetches"}
	cacheMisses     = []string{"load-misses", "store-misses", "prefetch-misses"}
	softwareDummyID = uint64(9)
)

// EventName returns event i's recorded name, or else the one perf would give its attr.
func (s *Session) EventName(i int) string {
	e := &s.Events[i]
	if e.Name != "" {
		return e.Name
	}
	if e.Attr.Type == PMUTracepoint {
		formats, _ := tracedata.Parse(s.Features[FeatureTracingData]) // those before a fault still name their events
		for _, f := range formats {
			if f.ID == e.Attr.Config {
				return f.System + ":" + f.Name
			}
		}
	}
	return e.Attr.baseName() + e.Attr.modifiers()
}

// Dummy reports whether the event exists only to carry sideband.
func (a *Attr) Dummy() bool { return a.Type == PMUSoftware && a.Config == softwareDummyID }

func (a *Attr) baseName() string {
	low := a.Config & 0xffffffff // hybrid CPUs put their PMU's type above
	cache, op, miss := low&0xff, low>>8&0xff, low>>16
	switch {
	case a.Type == PMUHardware && low < uint64(len(hardwareNames)):
		return hardwareNames[low]
	case a.Type == PMUSoftware && a.Config < uint64(len(softwareNames)):
		return softwareNames[a.Config]
	case a.Type == PMUCache && cache < uint64(len(cacheNames)) && op < 3 && miss == 0:
		return cacheNames[cache] + "-" + cacheAccesses[op]
	case a.Type == PMUCache && cache < uint64(len(cacheNames)) && op < 3 && miss == 1:
		return cacheNames[cache] + "-" + cacheMisses[op]
	case a.Type == PMUTracepoint:
		return fmt.Sprintf("tracepoint-%d", a.Config)
	case a.Type == PMURaw:
		return fmt.Sprintf("raw %#x", a.Config)
	case a.Type == PMUBreakpoint:
		return fmt.Sprintf("mem:%#x:%s", a.Config1, letters("rwx", a.BPType&1 != 0, a.BPType&2 != 0, a.BPType&4 != 0))
	}
	return fmt.Sprintf("pmu%d/config=%#x/", a.Type, a.Config)
}

// modifiers spells what departs from perf's defaults, under which guests are
// excluded exactly when no other modifier is given.
func (a *Attr) modifiers() string {
	f, s := a.Flags, ""
	if f.Has(FlagExcludeKernel | FlagExcludeUser | FlagExcludeHV) {
		s = letters("kuh", !f.Has(FlagExcludeKernel), !f.Has(FlagExcludeUser), !f.Has(FlagExcludeHV))
	}
	s += strings.Repeat("p", int(f>>15&3))
	if f.Has(FlagExcludeHost) || f.Has(FlagExcludeGuest) == (s != "") {
		s += letters("HG", !f.Has(FlagExcludeHost), !f.Has(FlagExcludeGuest))
	}
	if s == "" || a.Type == PMUTracepoint {
		return ""
	}
	return ":" + s
}

func letters(all string, keep ...bool) string {
	var s []byte
	for i, k := range keep {
		if k {
			s = append(s, all[i])
		}
	}
	return string(s)
}
