package perfdata

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// maxFeaturePayload is what one HEADER_FEATURE record holds.
const maxFeaturePayload = MaxRecordSize - HeaderSize - 8

// An Omission is a part of a session that the pipe format cannot carry.
type Omission struct {
	What string
	// Routine is set for what perf also leaves out of every pipe, and no
	// sample depends on: the cache topology, for one.
	Routine bool
}

// PipeRecords returns the session as the records that open a pipe, in perf's
// order, and lists what cannot travel. It fails when an event has more ids than
// one record holds, since the records that carry the others could not be read.
func (s *Session) PipeRecords() (records []Record, omitted []Omission, err error) {
	for i, e := range s.Events {
		body := appendWords(e.Attr.Append(nil, e.Attr.Size()), e.IDs...)
		if HeaderSize+len(body) > MaxRecordSize {
			if len(s.Events) > 1 {
				return nil, nil, fmt.Errorf("event %s has %d ids, more than the pipe format can carry; write to a file instead",
					s.EventName(i), len(e.IDs))
			}
			body = body[:MaxRecordSize-HeaderSize] // a sole event's records need no id
			omitted = append(omitted, Omission{What: "some of the ids of " + s.EventName(i)})
		}
		records = append(records, NewRecord(TypeAttr, 0, body))
	}
	sections := s.Sections()
	for _, f := range slices.Sorted(maps.Keys(sections)) {
		some, left := featureRecords(f, sections[f])
		if f == FeatureCPUTopology && len(some) == 1 && s.topologyLacksDies() {
			some[0] = some[0][:HeaderSize+8+len(sections[f])].sized()
		}
		records, omitted = append(records, some...), append(omitted, left...)
	}
	records = append(records, featureRecord(FeatureFirstNew, nil))
	if data, ok := sections[FeatureTracingData]; ok && uint64(len(data)) < math.MaxUint32-8 {
		n := align(len(data), 8)
		r := NewRecord(TypeTracingData, 0, le.AppendUint32(nil, uint32(n)))
		records = append(records, append(append(r, data...), make([]byte, n-len(data))...))
	}
	for i, e := range s.Events {
		if len(e.IDs) > 0 {
			records = append(records, NewRecord(TypeEventUpdate, 0, appendName(appendWords(nil, updateName, e.IDs[0]), s.EventName(i))))
		}
	}
	for _, b := range s.BuildIDs {
		records = append(records, b.Record())
	}
	return records, omitted, nil
}

// topologyLacksDies reports whether CPU_TOPOLOGY has one of its older forms.
// perf tells them apart by size, so it would take padding for the next table.
func (s *Session) topologyLacksDies() bool {
	c := cursor{b: s.Features[FeatureCPUTopology]}
	c.walkShape(features[FeatureCPUTopology].shape, false)
	cpus, _ := s.CPUs()
	return len(c.b) <= 8*cpus
}

func featureRecord(f Feature, payload []byte) Record {
	return NewRecord(TypeFeature, 0, append(appendWords(nil, uint64(f)), payload...))
}

func featureRecords(f Feature, section []byte) (records []Record, omitted []Omission) {
	switch {
	case f == FeatureTracingData || f == FeatureBuildID || f == FeatureBranchStack:
		// These have records of their own, or follow from the attrs.
	case f == FeatureEventDesc && len(section) > maxFeaturePayload:
		// The EVENT_UPDATE records carry the names.
	case f == FeatureAuxtrace || f == FeatureStat || f == FeatureCache || f == FeatureDirFormat || f == FeatureHybridTopology:
		// perf's parsers for these read the descriptor, not the record.
		omitted = append(omitted, Omission{What: f.String(), Routine: true})
	case f >= FeatureFirstNew:
		omitted = append(omitted, Omission{What: f.String() + " (perf aborts on a feature it does not know in a pipe)"})
	case f == FeatureBPFProgInfo || f == FeatureBPFBTF:
		for _, entry := range bpfEntries(f, section) {
			if 4+len(entry) > maxFeaturePayload {
				omitted = append(omitted, Omission{What: fmt.Sprintf("%v of id %d (%d bytes)", f, bpfID(f, entry), len(entry))})
			} else {
				records = append(records, featureRecord(f, append(le.AppendUint32(nil, 1), entry...)))
			}
		}
	case len(section) > maxFeaturePayload:
		omitted = append(omitted, Omission{What: fmt.Sprintf("%v (%d bytes)", f, len(section))})
	case len(section) > 0:
		records = append(records, featureRecord(f, section))
	}
	return records, omitted
}
