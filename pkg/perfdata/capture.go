package perfdata

import (
	"maps"
	"slices"
)

// The flags that bear only on making a recording.
const (
	FlagDisabled               Flags = 1 << 0
	FlagPinned                 Flags = 1 << 2
	FlagExclusive              Flags = 1 << 3
	FlagExcludeIdle            Flags = 1 << 7
	FlagMmap                   Flags = 1 << 8
	FlagComm                   Flags = 1 << 9
	FlagEnableOnExec           Flags = 1 << 12
	FlagTask                   Flags = 1 << 13
	FlagWatermark              Flags = 1 << 14
	FlagMmapData               Flags = 1 << 17
	FlagExcludeCallchainKernel Flags = 1 << 21
	FlagExcludeCallchainUser   Flags = 1 << 22
	FlagMmap2                  Flags = 1 << 23
	FlagCommExec               Flags = 1 << 24
	FlagKsymbol                Flags = 1 << 29
	FlagBPFEvent               Flags = 1 << 30
	FlagBuildID                Flags = 1 << 34
)

// MaxPrecision is the highest value of an attr's precise_ip.
const MaxPrecision = 3

const precisionShift = 15

// Precision returns precise_ip: how little skid is asked for.
func (f Flags) Precision() int { return int(f >> precisionShift & MaxPrecision) }

// WithPrecision returns f with precise_ip set to n.
func (f Flags) WithPrecision(n int) Flags {
	return f&^(MaxPrecision<<precisionShift) | Flags(n&MaxPrecision)<<precisionShift
}

// GenericEvent returns the attr of the hardware or software event that
// Session.EventName calls name.
func GenericEvent(name string) (Attr, bool) {
	if i := slices.Index(hardwareNames, name); i >= 0 {
		return Attr{Type: PMUHardware, Config: uint64(i)}, true
	}
	if i := slices.Index(softwareNames, name); i >= 0 {
		return Attr{Type: PMUSoftware, Config: uint64(i)}, true
	}
	return Attr{}, false
}

// Record encodes l as a LOST record.
func (l *Lost) Record() Record { return NewRecord(TypeLost, 0, appendWords(nil, l.ID, l.Count)) }

// SamplesRecord encodes l as a LOST_SAMPLES record.
func (l *Lost) SamplesRecord() Record {
	return NewRecord(TypeLostSamples, bitIf(l.Filtered, misc15), appendWords(nil, l.Count))
}

// KsymbolBPF is the Kind of a Ksymbol that is a function of a BPF program.
const KsymbolBPF = 1

// BPFEvent is a BPF_EVENT record: a program that was loaded or unloaded.
type BPFEvent struct {
	Loaded bool
	ID     uint32
	Tag    [8]byte
}

const bpfLoad, bpfUnload = 1, 2

// BPFEvent decodes a BPF_EVENT record.
func (r Record) BPFEvent() BPFEvent {
	c := r.body()
	e := BPFEvent{Loaded: uint16(c.u32()) == bpfLoad, ID: c.u32()}
	copy(e.Tag[:], c.b)
	return e
}

// Record encodes e.
func (e *BPFEvent) Record() Record {
	kind := int32(bpfUnload)
	if e.Loaded {
		kind = bpfLoad
	}
	return NewRecord(TypeBPFEvent, 0, append(appendPair(nil, kind, int32(e.ID)), e.Tag[:]...))
}

// A FeatureEntry is a feature section of one entry, of the kinds that
// accumulate: in Session.Load, and as HEADER_FEATURE records.
type FeatureEntry struct {
	Feature Feature
	Section []byte
}

// BPFProgramEntry encodes one program. info is struct bpf_prog_info, whose
// pointers are offsets into data; arrays has a bit for each one that is set.
func BPFProgramEntry(info, data []byte, arrays uint64) FeatureEntry {
	b := appendWords(appendPair(le.AppendUint32(nil, 1), int32(len(info)), int32(len(data))), arrays)
	return FeatureEntry{FeatureBPFProgInfo, slices.Concat(b, info, data)}
}

// BTFEntry encodes the BTF that has the given kernel id.
func BTFEntry(id uint32, btf []byte) FeatureEntry {
	return FeatureEntry{FeatureBPFBTF, append(appendPair(le.AppendUint32(nil, 1), int32(id), int32(len(btf))), btf...)}
}

// Record encodes e as a HEADER_FEATURE record, unless it is too large for one.
func (e FeatureEntry) Record() (Record, bool) {
	if len(e.Section) > maxFeaturePayload {
		return nil, false
	}
	return featureRecord(e.Feature, e.Section), true
}

// SetPMUs sets the PMU_MAPPINGS feature from each PMU's name and Attr.Type.
func (s *Session) SetPMUs(types map[string]uint32) {
	b := le.AppendUint32(nil, uint32(len(types)))
	for _, name := range slices.Sorted(maps.Keys(types)) {
		b = appendText(le.AppendUint32(b, types[name]), name)
	}
	s.Set(FeaturePMUMappings, b)
}

// TracingData is the files of tracefs that describe a 64-bit little-endian
// machine's RAW data.
type TracingData struct {
	PageSize                int
	HeaderPage, HeaderEvent []byte
	Formats                 map[string][][]byte // by system
	PrintkFormats           []byte
}

// SetTracingData sets the TRACING_DATA feature.
func (s *Session) SetTracingData(t *TracingData) {
	const littleEndian, longSize = 0, 8
	b := le.AppendUint32(append([]byte(tracingMagic+"0.6\x00"), littleEndian, longSize), uint32(t.PageSize))
	file := func(text []byte) { b = append(appendWords(b, uint64(len(text))), text...) }
	system := func(name string) {
		b = le.AppendUint32(b, uint32(len(t.Formats[name])))
		for _, format := range t.Formats[name] {
			file(format)
		}
	}
	b = append(b, "header_page\x00"...)
	file(t.HeaderPage)
	b = append(b, "header_event\x00"...)
	file(t.HeaderEvent)
	system("ftrace")
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(t.Formats)), func(name string) bool { return name == "ftrace" })
	b = le.AppendUint32(b, uint32(len(others)))
	for _, name := range others {
		b = append(append(b, name...), 0)
		system(name)
	}
	const noKallsyms = 0
	b = append(appendPair(b, noKallsyms, int32(len(t.PrintkFormats))), t.PrintkFormats...)
	file(nil) // saved_cmdlines: COMM records name the tasks
	s.Set(FeatureTracingData, b)
}
