// Package selection picks records by event, task, CPU and time, with the
// spellings of perf script. A record must meet every criterion that is given,
// and any one of a criterion's values.
package selection

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/perfpipe/perfpipe/internal/cpulist"
	"github.com/perfpipe/perfpipe/internal/flow"
)

// A Spec is the criteria as the user typed them. Each string may be a list.
type Spec struct {
	Events, PIDs, TIDs, Comms, CPUs, Times []string
}

// A Selection is a parsed Spec. nil selects everything.
type Selection struct {
	events     []eventPattern
	pids, tids map[int32]bool
	comms      map[string]bool
	cpus       []int
	times      []timeRange

	seenEvents map[string]bool
	lacking    uint64 // records dropped for want of a field to select by
}

// Parse returns nil for an empty spec. Its errors name the flag.
func Parse(spec Spec) (*Selection, error) {
	if len(slices.Concat(spec.Events, spec.PIDs, spec.TIDs, spec.Comms, spec.CPUs, spec.Times)) == 0 {
		return nil, nil
	}
	s := &Selection{seenEvents: map[string]bool{}}
	var err error
	if s.events, err = parseEvents(spec.Events); err != nil {
		return nil, fmt.Errorf("--event: %w", err)
	}
	if s.pids, err = parseIDs(spec.PIDs); err != nil {
		return nil, fmt.Errorf("--pid: %w", err)
	}
	if s.tids, err = parseIDs(spec.TIDs); err != nil {
		return nil, fmt.Errorf("--tid: %w", err)
	}
	if len(spec.CPUs) > 0 {
		if s.cpus, err = cpulist.Parse(strings.Join(spec.CPUs, ",")); err != nil {
			return nil, fmt.Errorf("--cpu: %w", err)
		}
	}
	if s.times, err = parseTimes(spec.Times); err != nil {
		return nil, fmt.Errorf("--time: %w", err)
	}
	if len(spec.Comms) > 0 {
		s.comms = map[string]bool{}
	}
	for _, list := range spec.Comms {
		for _, name := range append(strings.Split(list, ","), list) { // a name may hold a comma
			s.comms[name] = true
		}
	}
	return s, nil
}

func parseIDs(lists []string) (map[int32]bool, error) {
	if len(lists) == 0 {
		return nil, nil
	}
	ids := map[int32]bool{}
	for text := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		id, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
		if err != nil {
			return nil, fmt.Errorf("%q is not a number; give a list such as 12,34", text)
		}
		ids[int32(id)] = true
	}
	return ids, nil
}

// Summarize warns of what may explain a result that is smaller than expected.
func (s *Selection) Summarize(report flow.Reporter) {
	if s == nil {
		return
	}
	seen := slices.Sorted(maps.Keys(s.seenEvents))
	for _, p := range s.events {
		if !slices.ContainsFunc(seen, p.matches) {
			report.Warnf("--event %s matches no event; recorded were: %s", p.text, strings.Join(seen, ", "))
		}
	}
	if s.lacking > 0 {
		report.Warnf("%d records were left out because they do not say the CPU, task or time to select by; record with --sample-cpu and -T", s.lacking)
	}
}
