package perfdata

import (
	"fmt"
	"math"
)

// Type is a record's type: enum perf_event_type below 64, perf's own from there.
type Type uint32

// Record types that the kernel writes.
const (
	TypeMmap Type = iota + 1
	TypeLost
	TypeComm
	TypeExit
	TypeThrottle
	TypeUnthrottle
	TypeFork
	TypeRead
	TypeSample
	TypeMmap2
	TypeAux
	TypeItraceStart
	TypeLostSamples
	TypeSwitch
	TypeSwitchCPUWide
	TypeNamespaces
	TypeKsymbol
	TypeBPFEvent
	TypeCgroup
	TypeTextPoke
	TypeAuxOutputHWID
	TypeCallchainDeferred
)

// Record types that the recording tool writes.
const (
	TypeAttr Type = iota + 64
	TypeEventType
	TypeTracingData
	TypeBuildID
	TypeFinishedRound
	TypeIDIndex
	TypeAuxtraceInfo
	TypeAuxtrace
	TypeAuxtraceError
	TypeThreadMap
	TypeCPUMap
	TypeStatConfig
	TypeStat
	TypeStatRound
	TypeEventUpdate
	TypeTimeConv
	TypeFeature
	TypeCompressed
	TypeFinishedInit
	TypeCompressed2
	TypeBPFMetadata
	TypeSchedstatCPU
	TypeSchedstatDomain
)

// types has each known type's name and the size of its body's fixed part.
var types = [...]struct {
	name string
	body int
}{
	TypeMmap: {"MMAP", 32}, TypeLost: {"LOST", 16}, TypeComm: {"COMM", 8}, TypeExit: {"EXIT", 24},
	TypeThrottle: {"THROTTLE", 24}, TypeUnthrottle: {"UNTHROTTLE", 24}, TypeFork: {"FORK", 24},
	TypeRead: {"READ", 16}, TypeSample: {"SAMPLE", 0}, TypeMmap2: {"MMAP2", 64}, TypeAux: {"AUX", 24},
	TypeItraceStart: {"ITRACE_START", 8}, TypeLostSamples: {"LOST_SAMPLES", 8}, TypeSwitch: {"SWITCH", 0},
	TypeSwitchCPUWide: {"SWITCH_CPU_WIDE", 8}, TypeNamespaces: {"NAMESPACES", 16},
	TypeKsymbol: {"KSYMBOL", 16}, TypeBPFEvent: {"BPF_EVENT", 16}, TypeCgroup: {"CGROUP", 8},
	TypeTextPoke: {"TEXT_POKE", 12}, TypeAuxOutputHWID: {"AUX_OUTPUT_HW_ID", 8},
	TypeCallchainDeferred: {"CALLCHAIN_DEFERRED", 16},

	TypeAttr: {"HEADER_ATTR", 64}, TypeEventType: {"HEADER_EVENT_TYPE", 8}, TypeTracingData: {"TRACING_DATA", 4},
	TypeBuildID: {"BUILD_ID", 28}, TypeFinishedRound: {"FINISHED_ROUND", 0}, TypeIDIndex: {"ID_INDEX", 8},
	TypeAuxtraceInfo: {"AUXTRACE_INFO", 8}, TypeAuxtrace: {"AUXTRACE", 40}, TypeAuxtraceError: {"AUXTRACE_ERROR", 32},
	TypeThreadMap: {"THREAD_MAP", 8}, TypeCPUMap: {"CPU_MAP", 4}, TypeStatConfig: {"STAT_CONFIG", 8},
	TypeStat: {"STAT", 40}, TypeStatRound: {"STAT_ROUND", 16}, TypeEventUpdate: {"EVENT_UPDATE", 16},
	TypeTimeConv: {"TIME_CONV", 24}, TypeFeature: {"HEADER_FEATURE", 8}, TypeCompressed: {"COMPRESSED", 0},
	TypeFinishedInit: {"FINISHED_INIT", 0}, TypeCompressed2: {"COMPRESSED2", 8},
	TypeBPFMetadata: {"BPF_METADATA", 8}, TypeSchedstatCPU: {"SCHEDSTAT_CPU", 8},
	TypeSchedstatDomain: {"SCHEDSTAT_DOMAIN", 8},
}

// Known reports whether t is one of this package's constants.
func (t Type) Known() bool { return t < Type(len(types)) && types[t].name != "" }

// FromKernel reports whether records of this type are laid out by an attr.
func (t Type) FromKernel() bool { return t < TypeAttr }

func (t Type) String() string {
	if t.Known() {
		return types[t].name
	}
	return fmt.Sprintf("type %d", uint32(t))
}

// Mode is the CPU mode in the low bits of a record's misc field.
type Mode uint8

// CPU modes.
const (
	ModeUnknown Mode = iota
	ModeKernel
	ModeUser
	ModeHypervisor
	ModeGuestKernel
	ModeGuestUser
)

// Guest reports whether m is one of the two guest modes.
func (m Mode) Guest() bool { return m == ModeGuestKernel || m == ModeGuestUser }

// The meaning of these misc bits depends on the record's type.
const (
	misc13 = 1 << 13
	misc14 = 1 << 14
	misc15 = 1 << 15
)

const (
	// HeaderSize is the size of struct perf_event_header.
	HeaderSize = 8
	// MaxRecordSize is the largest aligned size that a header can state.
	MaxRecordSize = math.MaxUint16 &^ 7
)

// A Record is one whole record, at least HeaderSize bytes: header, body,
// trailer, and for TRACING_DATA and AUXTRACE the payload that follows them.
// Whoever hands one out says how long its bytes live; slices.Clone keeps it.
type Record []byte

// NewRecord builds a record around body, padded to a multiple of 8 bytes.
// The result must not exceed MaxRecordSize.
func NewRecord(t Type, misc uint16, body []byte) Record {
	r := make(Record, align(HeaderSize+len(body), 8))
	le.PutUint32(r, uint32(t))
	le.PutUint16(r[4:], misc)
	copy(r[HeaderSize:], body)
	return r.sized()
}

// sized makes the header state r's length.
func (r Record) sized() Record {
	le.PutUint16(r[6:], uint16(len(r)))
	return r
}

// Type returns the header's type.
func (r Record) Type() Type { return Type(le.Uint32(r)) }

// Misc returns the header's misc field.
func (r Record) Misc() uint16 { return le.Uint16(r[4:]) }

// Mode returns the header's CPU mode.
func (r Record) Mode() Mode { return Mode(r[4] & 7) }

// SetMode changes the header's CPU mode in place.
func (r Record) SetMode(m Mode) { r[4] = r[4]&^7 | byte(m) }

// Size returns the header's size, which leaves out any payload.
func (r Record) Size() int { return int(le.Uint16(r[6:])) }

// PayloadSize returns how many bytes follow the record outside Size.
func (r Record) PayloadSize() uint64 {
	c := r.body()
	switch r.Type() {
	case TypeTracingData:
		return uint64(c.u32())
	case TypeAuxtrace:
		return c.u64()
	default:
		return 0
	}
}

func (r Record) body() cursor { return cursor{b: r[HeaderSize:]} }

// A Timed is a record with the time that orders it. Time is 0 for a record
// that takes effect when it is read: the tool's own, and synthesized sideband.
type Timed struct {
	Time   uint64
	Record Record
}

// A Batch is a run of records from one stream, with the storage they borrow.
// Whoever fills a batch reuses, and if need be grows or swaps, both slices.
type Batch struct {
	Records []Timed
	Data    []byte
}

// Order is the promise that a stream makes about the times of its records.
type Order uint8

const (
	// OrderRing is one ring buffer's: sorted, but for records that an
	// interrupt wrote ahead of a slightly older one.
	OrderRing Order = iota
	// OrderRounds means that no record after a FINISHED_ROUND is older than
	// the newest one before the previous FINISHED_ROUND.
	OrderRounds
	// OrderLive is OrderRounds for a stream that may be read as it is written.
	OrderLive
	// OrderNone promises nothing.
	OrderNone
)
