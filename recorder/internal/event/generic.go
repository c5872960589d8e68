package event

import (
	"slices"
	"strconv"
	"strings"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

var aliases = map[string]string{
	"cpu-cycles": "cycles", "branch-instructions": "branches",
	"idle-cycles-frontend": "stalled-cycles-frontend", "idle-cycles-backend": "stalled-cycles-backend",
	"faults": "page-faults", "cs": "context-switches", "migrations": "cpu-migrations",
}

// The spellings of each cache and of each kind of access, in the kernel's order.
var (
	caches = [][]string{
		{"l1-dcache", "l1-d", "l1d", "l1-data"}, {"l1-icache", "l1-i", "l1i", "l1-instruction"}, {"llc", "l2"},
		{"dtlb", "d-tlb", "data-tlb"}, {"itlb", "i-tlb", "instruction-tlb"}, {"branch", "bpu", "btb", "bpc"}, {"node"},
	}
	accesses = [][]string{{"load", "loads", "read"}, {"store", "stores", "write"}, {"prefetch", "prefetches"}}
)

// generic resolves the names that mean the same on every machine.
func generic(name string) (perfdata.Attr, bool) {
	if canonical, ok := aliases[name]; ok {
		name = canonical
	}
	if attr, ok := numbered(name); ok {
		return attr, true
	}
	if code, ok := strings.CutPrefix(name, "r"); ok {
		if config, err := strconv.ParseUint(strings.TrimPrefix(code, "0x"), 16, 64); err == nil {
			return perfdata.Attr{Type: perfdata.PMURaw, Config: config}, true
		}
	}
	for cache, spellings := range caches {
		for _, spelling := range spellings {
			if rest, ok := strings.CutPrefix(strings.ToLower(name), spelling+"-"); ok {
				config, ok := cacheAccess(rest)
				return perfdata.Attr{Type: perfdata.PMUCache, Config: uint64(cache) | config}, ok
			}
		}
	}
	return perfdata.Attr{}, false
}

// numbered finds the hardware or software event to which readers give that name.
func numbered(name string) (perfdata.Attr, bool) {
	const configs = 16 // more than either kind has
	for _, kind := range []uint32{perfdata.PMUHardware, perfdata.PMUSoftware} {
		for config := range uint64(configs) {
			plain := perfdata.Attr{Type: kind, Config: config, Flags: perfdata.FlagExcludeGuest} // named without modifiers
			if s := (perfdata.Session{Events: []perfdata.Event{{Attr: plain}}}); s.EventName(0) == name {
				return perfdata.Attr{Type: kind, Config: config}, true
			}
		}
	}
	return perfdata.Attr{}, false
}

// cacheAccess parses "loads", "store-misses", "misses" and the like.
func cacheAccess(text string) (config uint64, ok bool) {
	first, result, _ := strings.Cut(text, "-")
	if i := slices.IndexFunc(accesses, func(names []string) bool { return slices.Contains(names, first) }); i >= 0 {
		config = uint64(i) << 8
	} else {
		result = text
	}
	switch result {
	case "miss", "misses":
		return config | 1<<16, true
	case "", "refs", "access":
		return config, text != ""
	}
	return 0, false
}
