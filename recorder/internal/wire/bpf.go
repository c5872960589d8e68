package wire

import (
	"encoding/binary"
	"slices"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

var le = binary.LittleEndian

// KsymbolBPF is the Kind of a Ksymbol that is a function of a BPF program.
const KsymbolBPF = 1

// BPFEvent is a BPF_EVENT record: a program that was loaded or unloaded.
type BPFEvent struct {
	Loaded bool
	ID     uint32
	Tag    [8]byte
}

const bpfLoad, bpfUnload = 1, 2

// ParseBPFEvent decodes a BPF_EVENT record. Fields that it lacks read as 0.
func ParseBPFEvent(r perfdata.Record) BPFEvent {
	var body [16]byte
	copy(body[:], r[perfdata.HeaderSize:])
	return BPFEvent{Loaded: le.Uint16(body[:]) == bpfLoad, ID: le.Uint32(body[4:]), Tag: [8]byte(body[8:])}
}

// Record encodes e.
func (e *BPFEvent) Record() perfdata.Record {
	kind := uint32(bpfUnload)
	if e.Loaded {
		kind = bpfLoad
	}
	return perfdata.NewRecord(perfdata.TypeBPFEvent, 0, append(halfWords(kind, e.ID), e.Tag[:]...))
}

func halfWords(values ...uint32) (b []byte) {
	for _, v := range values {
		b = le.AppendUint32(b, v)
	}
	return b
}

// A FeatureEntry is a feature section of one entry, of the kinds that
// accumulate: in Session.Load, and as HEADER_FEATURE records.
type FeatureEntry struct {
	Feature perfdata.Feature
	Section []byte
}

// ProgramEntry encodes one program. info is struct bpf_prog_info, whose
// pointers are offsets into data; arrays has a bit for each one that is set.
func ProgramEntry(info, data []byte, arrays uint64) FeatureEntry {
	sizes := le.AppendUint64(halfWords(1, uint32(len(info)), uint32(len(data))), arrays)
	return FeatureEntry{perfdata.FeatureBPFProgInfo, slices.Concat(sizes, info, data)}
}

// BTFEntry encodes the BTF that has the given kernel id.
func BTFEntry(id uint32, btf []byte) FeatureEntry {
	return FeatureEntry{perfdata.FeatureBPFBTF, append(halfWords(1, id, uint32(len(btf))), btf...)}
}

// Record encodes e as a HEADER_FEATURE record, unless it is too large for one.
func (e FeatureEntry) Record() (perfdata.Record, bool) {
	body := append(perfdata.NewWords(uint64(e.Feature)), e.Section...)
	if perfdata.HeaderSize+len(body) > perfdata.MaxRecordSize {
		return nil, false
	}
	return perfdata.NewRecord(perfdata.TypeFeature, 0, body), true
}
