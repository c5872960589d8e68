package compat

import (
	"encoding/binary"
	"slices"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

var le = binary.LittleEndian

// feature returns a section as perf 6.1 can read it, if it can at all.
func (d *downgrader) feature(f perfdata.Feature, section []byte) ([]byte, bool) {
	switch {
	case f >= container.FeatureFirstNew:
		d.dropped.add(part{text: "the header's " + f.String()})
		return nil, false
	case f == perfdata.FeatureBPFProgInfo && len(section) > 0:
		section, cut := olderPrograms(section)
		for range cut {
			d.dropped.add(part{text: "the newer fields of bpf_prog_info", unit: "programs"})
		}
		return section, true
	}
	return section, true
}

func (d *downgrader) featureRecord(r perfdata.Record) perfdata.Record {
	f, section := container.FeatureOf(r)
	if len(section) == 0 {
		return nil // an end marker; the writer has sent its own
	}
	section, ok := d.feature(f, section)
	if !ok {
		return nil
	}
	body := append(perfdata.NewWords(uint64(f)), section...)
	if perfdata.HeaderSize+len(body) >= len(r) {
		return r
	}
	return perfdata.NewRecord(perfdata.TypeFeature, 0, body)
}

// olderPrograms cuts each struct bpf_prog_info of a well-formed BPF_PROG_INFO section
// to perf 6.1's size, and counts those. Its pointers are offsets into the data, and so stay right.
func olderPrograms(section []byte) (out []byte, cut int) {
	const infoSize, arrays, entryHeader = 232, 1<<9 - 1, 16
	out, rest := slices.Clone(section[:4]), section[4:]
	for range le.Uint32(section) {
		info, data, present := le.Uint32(rest), le.Uint32(rest[4:]), le.Uint64(rest[8:])
		kept := min(info, infoSize)
		if kept < info {
			cut++
		}
		out = le.AppendUint64(le.AppendUint32(le.AppendUint32(out, kept), data), present&arrays)
		rest = rest[entryHeader:]
		out, rest = append(append(out, rest[:kept]...), rest[info:][:data]...), rest[info:][data:]
	}
	return out, cut
}

func hasNewerPrograms(section []byte) bool {
	if len(section) == 0 {
		return false
	}
	_, cut := olderPrograms(section)
	return cut > 0
}
