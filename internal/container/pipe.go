package container

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// maxFeaturePayload is what one HEADER_FEATURE record holds.
const maxFeaturePayload = perfdata.MaxRecordSize - perfdata.HeaderSize - 8

// An Omission is a part of a session that a pipe cannot carry; see writer.Omission.
type Omission struct {
	What    string
	Routine bool
}

// PipeRecords returns the session as the records that open a pipe, in perf's
// order, and lists what cannot travel. It fails when an event has more ids than
// one record holds, since the records that carry the others could not be read.
func PipeRecords(s *perfdata.Session) (records []perfdata.Record, omitted []Omission, err error) {
	for i, e := range s.Events {
		body := codec.AppendWords(e.Attr.Append(nil, e.Attr.Size()), e.IDs...)
		if perfdata.HeaderSize+len(body) > perfdata.MaxRecordSize {
			if len(s.Events) > 1 {
				return nil, nil, fmt.Errorf("event %s has %d ids, more than the pipe format can carry; write to a file instead",
					s.EventName(i), len(e.IDs))
			}
			body = body[:perfdata.MaxRecordSize-perfdata.HeaderSize] // a sole event's records need no id
			omitted = append(omitted, Omission{What: "some of the ids of " + s.EventName(i)})
		}
		records = append(records, perfdata.NewRecord(perfdata.TypeAttr, 0, body))
	}
	sections := Sections(s)
	for _, f := range slices.Sorted(maps.Keys(sections)) {
		some, left := featureRecords(f, sections[f])
		if f == perfdata.FeatureCPUTopology && len(some) == 1 && topologyLacksDies(s) {
			some[0] = some[0][:perfdata.HeaderSize+8+len(sections[f])]
			codec.SetSize(some[0])
		}
		records, omitted = append(records, some...), append(omitted, left...)
	}
	records = append(records, featureRecord(FeatureFirstNew, nil))
	if data, ok := sections[perfdata.FeatureTracingData]; ok && uint64(len(data)) < math.MaxUint32-8 {
		n := codec.Align(len(data), 8)
		r := perfdata.NewRecord(perfdata.TypeTracingData, 0, le.AppendUint32(nil, uint32(n)))
		records = append(records, append(append(r, data...), make([]byte, n-len(data))...))
	}
	for i, e := range s.Events {
		if len(e.IDs) > 0 {
			records = append(records, perfdata.NewRecord(perfdata.TypeEventUpdate, 0, codec.AppendName(codec.AppendWords(nil, codec.UpdateName, e.IDs[0]), s.EventName(i))))
		}
	}
	for _, b := range s.BuildIDs {
		records = append(records, b.Record())
	}
	return records, omitted, nil
}

// topologyLacksDies reports whether CPU_TOPOLOGY has one of its older forms.
// perf tells them apart by size, so it would take padding for the next table.
func topologyLacksDies(s *perfdata.Session) bool {
	c := codec.Cursor{Rest: s.Features[perfdata.FeatureCPUTopology]}
	c.Walk(codec.FeatureShape(perfdata.FeatureCPUTopology.String()), false)
	cpus, _ := s.CPUs()
	return len(c.Rest) <= 8*cpus
}

func featureRecord(f perfdata.Feature, payload []byte) perfdata.Record {
	return perfdata.NewRecord(perfdata.TypeFeature, 0, append(codec.AppendWords(nil, uint64(f)), payload...))
}

func featureRecords(f perfdata.Feature, section []byte) (records []perfdata.Record, omitted []Omission) {
	switch {
	case f == perfdata.FeatureTracingData || f == perfdata.FeatureBuildID || f == perfdata.FeatureBranchStack:
		// These have records of their own, or follow from the attrs.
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
		records = append(records, featureRecord(f, section))
	}
	return records, omitted
}

// InHeader reports whether what a record of this type says belongs in a
// file's header, and travels as a record only in a pipe.
func InHeader(t perfdata.Type) bool {
	return t == perfdata.TypeAttr || t == perfdata.TypeFeature || t == perfdata.TypeTracingData || t == perfdata.TypeBuildID
}

// NamesEvent reports whether r is the kind of EVENT_UPDATE that names an event.
func NamesEvent(r perfdata.Record) bool {
	c := codec.Cursor{Rest: r[perfdata.HeaderSize:]}
	return r.Type() == perfdata.TypeEventUpdate && c.U64() == codec.UpdateName
}
