package container

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/internal/cpulist"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// Parsable returns how many bytes of a well-formed section of s to give to
// perf, and whether padding may follow them. The size is 0 if perf would refuse
// its values, which need not be damage: perf writes some such sections itself.
// In a pipe perf then aborts, and in a file it reads no later section.
func Parsable(s *perfdata.Session, f perfdata.Feature, section []byte) (size int, padded bool) {
	const knownVersion = 1
	c, accepted := codec.Cursor{Rest: section}, true
	switch f {
	case perfdata.FeatureMemTopology:
		accepted = c.U64() == knownVersion
	case perfdata.FeatureClockData, perfdata.FeatureCache:
		accepted = c.U32() == knownVersion
	case perfdata.FeatureNUMATopology:
		for n := c.U32(); n > 0 && accepted && !c.Short; n-- {
			c.Walk("488", false)
			accepted = isCPUList(c.Text())
		}
	case perfdata.FeatureGroupDesc: // perf moves an AUX trace's group to the front, and keeps its old number
		groups := (&perfdata.Session{Features: map[perfdata.Feature][]byte{f: section}}).Groups()
		accepted = slices.IsSortedFunc(groups, func(a, b perfdata.Group) int { return cmp.Compare(a.Leader, b.Leader) })
	case perfdata.FeatureCPUTopology:
		return topologySize(s, section)
	default:
	}
	if !accepted {
		return 0, false
	}
	return len(section), true
}

// Unparsable is the omission of a section that is not Parsable.
func Unparsable(f perfdata.Feature) Omission {
	return Omission{What: f.String() + " (perf cannot parse it)"}
}

// isCPUList accepts the empty list of a node that has only memory, but no CPU twice.
func isCPUList(text string) bool {
	last := -1
	for part := range strings.SplitSeq(text, ",") {
		cpus, err := cpulist.Parse(part)
		if err != nil || cpus[0] <= last || part != strings.TrimSpace(part) {
			return text == ""
		}
		last = cpus[len(cpus)-1]
	}
	return true
}

// topologySize is Parsable for CPU_TOPOLOGY. That has three forms, each longer
// than the last, and perf tells them apart by size alone: it would take padding
// for the next table. It reckons that size from the texts, as it would pad them.
func topologySize(s *perfdata.Session, section []byte) (size int, padded bool) {
	const textAlign = 64
	c, reckoned := codec.Cursor{Rest: section}, 0
	texts := func() {
		reckoned += 4
		for n := c.U32(); n > 0 && !c.Short; n-- {
			reckoned += 4 + codec.Align(len(c.Text())+1, textAlign)
		}
	}
	ended := func() bool {
		size = len(section) - len(c.Rest)
		return !c.Short && len(c.Rest) < 8 && size <= reckoned
	}
	cpus, _ := s.CPUs()
	if cpus < 0 || cpus > math.MaxUint16 {
		return 0, false
	}
	texts() // the cores' siblings
	if texts(); ended() {
		return size, false
	}
	arch := s.Text(perfdata.FeatureArch)
	anySocket := strings.HasPrefix(arch, "s390") || strings.HasPrefix(arch, "aarch64")
	for range cpus {
		if _, socket := c.U32(), c.U32(); !anySocket && socket != math.MaxUint32 && socket > uint32(cpus) {
			return 0, false
		}
	}
	if reckoned += 8 * cpus; ended() {
		return size, false
	}
	texts() // the dies' siblings
	if c.Array(uint64(cpus), 4); c.Short {
		return 0, false
	}
	return len(section), true
}
