package perfdata

import "fmt"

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
