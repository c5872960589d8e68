package container

import (
	"fmt"

	"github.com/perfpipe/perfpipe/internal/codec"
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
		size, padded := Parsable(s, f, section)
		if size == 0 {
			return nil, []Omission{Unparsable(f)}
		}
		r := featureRecord(f, section)
		if !padded {
			r = r[:perfdata.HeaderSize+8+size]
			codec.SetSize(r)
		}
		records = append(records, r)
	}
	return records, omitted
}

// FeatureOf takes a HEADER_FEATURE record apart. A number that no header has room for gives the unused feature 0.
func FeatureOf(r perfdata.Record) (f perfdata.Feature, section []byte) {
	c := codec.Cursor{Rest: r[perfdata.HeaderSize:]}
	if number := c.U64(); number < FeatureBits {
		f = perfdata.Feature(number)
	}
	return f, c.Rest
}
