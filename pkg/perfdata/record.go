package perfdata

import (
	"errors"
	"fmt"
	"math"

	"github.com/perfpipe/perfpipe/internal/codec"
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

var typeNames = [...]string{
	TypeMmap: "MMAP", TypeLost: "LOST", TypeComm: "COMM", TypeExit: "EXIT",
	TypeThrottle: "THROTTLE", TypeUnthrottle: "UNTHROTTLE", TypeFork: "FORK", TypeRead: "READ",
	TypeSample: "SAMPLE", TypeMmap2: "MMAP2", TypeAux: "AUX", TypeItraceStart: "ITRACE_START",
	TypeLostSamples: "LOST_SAMPLES", TypeSwitch: "SWITCH", TypeSwitchCPUWide: "SWITCH_CPU_WIDE", TypeNamespaces: "NAMESPACES",
	TypeKsymbol: "KSYMBOL", TypeBPFEvent: "BPF_EVENT", TypeCgroup: "CGROUP", TypeTextPoke: "TEXT_POKE",
	TypeAuxOutputHWID: "AUX_OUTPUT_HW_ID", TypeCallchainDeferred: "CALLCHAIN_DEFERRED", TypeAttr: "HEADER_ATTR", TypeEventType: "HEADER_EVENT_TYPE",
	TypeTracingData: "TRACING_DATA", TypeBuildID: "BUILD_ID", TypeFinishedRound: "FINISHED_ROUND", TypeIDIndex: "ID_INDEX",
	TypeAuxtraceInfo: "AUXTRACE_INFO", TypeAuxtrace: "AUXTRACE", TypeAuxtraceError: "AUXTRACE_ERROR", TypeThreadMap: "THREAD_MAP",
	TypeCPUMap: "CPU_MAP", TypeStatConfig: "STAT_CONFIG", TypeStat: "STAT", TypeStatRound: "STAT_ROUND",
	TypeEventUpdate: "EVENT_UPDATE", TypeTimeConv: "TIME_CONV", TypeFeature: "HEADER_FEATURE", TypeCompressed: "COMPRESSED",
	TypeFinishedInit: "FINISHED_INIT", TypeCompressed2: "COMPRESSED2", TypeBPFMetadata: "BPF_METADATA", TypeSchedstatCPU: "SCHEDSTAT_CPU",
	TypeSchedstatDomain: "SCHEDSTAT_DOMAIN",
}

// Known reports whether t is one of this package's constants.
func (t Type) Known() bool { return t < Type(len(typeNames)) && typeNames[t] != "" }

// FromKernel reports whether records of this type are laid out by an attr.
func (t Type) FromKernel() bool { return t < TypeAttr }

// String returns perf's name for t.
func (t Type) String() string {
	if t.Known() {
		return typeNames[t]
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
	r := make(Record, codec.Align(HeaderSize+len(body), 8))
	le.PutUint32(r, uint32(t))
	le.PutUint16(r[4:], misc)
	copy(r[HeaderSize:], body)
	return r.sized()
}

// sized makes the header state r's length.
func (r Record) sized() Record {
	codec.SetSize(r)
	return r
}

// Type returns the header's type.
func (r Record) Type() Type { return Type(le.Uint32(r)) }

// Misc returns the header's misc field.
func (r Record) Misc() uint16 { return le.Uint16(r[4:]) }

// Mode returns the header's CPU mode.
func (r Record) Mode() Mode { return Mode(r[4] & 7) }

// Size returns the header's size, which leaves out any payload.
func (r Record) Size() int { return int(le.Uint16(r[6:])) }

func (r Record) body() codec.Cursor { return codec.Cursor{Rest: r[HeaderSize:]} }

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

// ErrMalformed is wrapped by every error about bytes that break the format.
var ErrMalformed = errors.New("malformed")
