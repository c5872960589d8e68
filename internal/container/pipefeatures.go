package container

import (
	"fmt"
	"math"
	"strings"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/internal/cpulist"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// maxFeaturePayload is what one HEADER_FEATURE record holds.
const maxFeaturePayload = perfdata.MaxRecordSize - perfdata.HeaderSize - 8

func featureRecord(f perfdata.Feature, payload []byte) perfdata.Record {
	return perfdata.NewRecord(perfdata.TypeFeature, 0, append(codec.AppendWords(nil, uint64(f)), payload...))
}

// FeatureRecords returns what carries one of the sections of s in a pipe.
func FeatureRecords(s *perfdata.Session, f perfdata.Feature, section []byte) (records []perfdata.Record, omitted []Omission) {
	switch {
	case f == perfdata.FeatureTracingData || f == perfdata.FeatureBuildID || f == perfdata.FeatureBranchStack:
		// These have records of their own, or follow from the attrs.
	case f == 0:
		// No feature has this number.
	case f == perfdata.FeatureEventDesc && len(section) > maxFeaturePayload:
		// The EVENT_UPDATE records carry the names.
	case f == perfdata.FeatureAuxtrace || f == perfdata.FeatureStat || f == perfdata.FeatureCache || f == perfdata.FeatureDirFormat || f == perfdata.FeatureHybridTopology:
		// perf's parsers for these read the descriptor, not the record.
		omitted = append(omitted, Omission{What: f.String(), Routine: true})
	case f >= FeatureFirstNew:
		omitted = append(omitted, Omission{What: f.String() + " (perf aborts on a feature it does not know in a pipe)"})
	case f == perfdata.FeatureBPFProgInfo || f == perfdata.FeatureBPFBTF:
		for _, entry := range codec.BPFEntries(f == perfdata.FeatureBPFProgInfo, section) {
			if 4+len(entry) > maxFeaturePayload {
				omitted = append(omitted, Omission{What: fmt.Sprintf("%v of id %d (%d bytes)", f, codec.BPFID(f == perfdata.FeatureBPFProgInfo, entry), len(entry))})
			} else {
				records = append(records, featureRecord(f, append(le.AppendUint32(nil, 1), entry...)))
			}
		}
	case len(section) > maxFeaturePayload:
		omitted = append(omitted, Omission{What: fmt.Sprintf("%v (%d bytes)", f, len(section))})
	case len(section) > 0:
		if r := acceptedRecord(s, f, section); r != nil {
			return []perfdata.Record{r}, nil
		}
		omitted = append(omitted, Omission{What: f.String() + " (perf cannot parse it, and in a pipe aborts on that)"})
	}
	return records, omitted
}

// acceptedRecord returns nil for a well-formed section whose values perf
// refuses. That need not be damage: perf writes some such sections itself.
func acceptedRecord(s *perfdata.Session, f perfdata.Feature, section []byte) perfdata.Record {
	const knownVersion = 1
	r, c, accepted := featureRecord(f, section), codec.Cursor{Rest: section}, true
	switch f {
	case perfdata.FeatureMemTopology:
		accepted = c.U64() == knownVersion
	case perfdata.FeatureClockData:
		accepted = c.U32() == knownVersion
	case perfdata.FeatureNUMATopology:
		for n := c.U32(); n > 0 && accepted && !c.Short; n-- {
			c.Walk("488", false)
			accepted = isCPUList(c.Text())
		}
	case perfdata.FeatureCPUTopology:
		size, padded := topologySize(s, section)
		if accepted = size > 0; accepted && !padded {
			r = r[:perfdata.HeaderSize+8+size]
			codec.SetSize(r)
		}
	default:
	}
	if !accepted {
		return nil
	}
	return r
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

// topologySize returns how much of CPU_TOPOLOGY perf parses, or 0 if it fails,
// and whether padding may follow. The section has three forms, each longer than
// the last, and perf tells them apart by size alone: it would take padding for
// the next table. It reckons that size from the texts, as it would pad them.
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

// FeatureOf takes a HEADER_FEATURE record apart. A number that no header has room for gives the unused feature 0.
func FeatureOf(r perfdata.Record) (f perfdata.Feature, section []byte) {
	c := codec.Cursor{Rest: r[perfdata.HeaderSize:]}
	if number := c.U64(); number < FeatureBits {
		f = perfdata.Feature(number)
	}
	return f, c.Rest
}
