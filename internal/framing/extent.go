package framing

import (
	"bytes"
	"encoding/binary"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/internal/tracedata"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// bodySizes has the size of the fixed part of each known type's body.
var bodySizes = [...]int{
	perfdata.TypeMmap: 32, perfdata.TypeLost: 16, perfdata.TypeComm: 8, perfdata.TypeExit: 24,
	perfdata.TypeThrottle: 24, perfdata.TypeUnthrottle: 24, perfdata.TypeFork: 24, perfdata.TypeRead: 16,
	perfdata.TypeMmap2: 64, perfdata.TypeAux: 24, perfdata.TypeItraceStart: 8, perfdata.TypeLostSamples: 8,
	perfdata.TypeSwitchCPUWide: 8, perfdata.TypeNamespaces: 16, perfdata.TypeKsymbol: 16, perfdata.TypeBPFEvent: 16,
	perfdata.TypeCgroup: 8, perfdata.TypeTextPoke: 12, perfdata.TypeAuxOutputHWID: 8, perfdata.TypeCallchainDeferred: 16,
	perfdata.TypeAttr: 64, perfdata.TypeEventType: 8, perfdata.TypeTracingData: 4, perfdata.TypeBuildID: 28,
	perfdata.TypeIDIndex: 8, perfdata.TypeAuxtraceInfo: 8, perfdata.TypeAuxtrace: 40, perfdata.TypeAuxtraceError: 32,
	perfdata.TypeThreadMap: 8, perfdata.TypeCPUMap: 4, perfdata.TypeStatConfig: 8, perfdata.TypeStat: 40,
	perfdata.TypeStatRound: 16, perfdata.TypeEventUpdate: 16, perfdata.TypeTimeConv: 24, perfdata.TypeFeature: 8,
	perfdata.TypeCompressed2: 8, perfdata.TypeBPFMetadata: 8, perfdata.TypeSchedstatCPU: 8, perfdata.TypeSchedstatDomain: 8,
}

// A record may be longer than this package can explain, as a newer writer or
// padding makes it. But if the excess is the next record, then a damaged size
// is about to swallow that.

// nextSize returns the size in the header of a known type that b starts with,
// or 0. Either byte order counts, as SwapBody leaves an excess as it is.
func nextSize(b []byte) int {
	switch be := binary.BigEndian; {
	case len(b) < perfdata.HeaderSize:
	case perfdata.Record(b).Type().Known() && perfdata.Record(b).Size() >= perfdata.HeaderSize:
		return perfdata.Record(b).Size()
	case perfdata.Type(be.Uint32(b)).Known() && be.Uint16(b[6:]) >= perfdata.HeaderSize:
		return int(be.Uint16(b[6:]))
	}
	return 0
}

// sidebandFits checks a kernel-type record of a known type whose trailer starts at the given offset.
func sidebandFits(r perfdata.Record, trailer int) bool {
	slack, ok := Slack(r, trailer)
	return ok && nextSize(r[len(r)-slack:]) == 0 && buildIDFits(r) && !garbledMode(r)
}

// UnusedMisc are the bits of a header's misc field that no known record sets.
const UnusedMisc = 0x0ff8

// garbledMode picks a mapping that only garbage makes the kernel's. perf 6.1
// crashes if its file is also a program's.
func garbledMode(r perfdata.Record) bool {
	return (r.Type() == perfdata.TypeMmap || r.Type() == perfdata.TypeMmap2) && r.Mode() == perfdata.ModeKernel && r.Misc()&UnusedMisc != 0
}

// buildIDFits checks the length of a record's build-id, by which perf copies it.
func buildIDFits(r perfdata.Record) bool {
	const longest, inMmap2, inBuildID, miscHasLength = 20, 40, 32, 1 << 15
	switch r.Type() {
	case perfdata.TypeMmap2:
		return r.Misc()&miscMmapBuildID == 0 || r[inMmap2] <= longest
	case perfdata.TypeBuildID:
		return r.Misc()&miscHasLength == 0 || r[inBuildID] <= longest
	default:
		return true
	}
}

// Slack returns how many bytes that mean nothing lie between the body of a
// kernel-type record and its trailer, and whether the body fits at all.
func Slack(r perfdata.Record, trailer int) (n int, ok bool) {
	t := r.Type()
	if !t.Known() {
		return 0, true
	}
	end := perfdata.HeaderSize + bodySizes[t]
	if len(r)%8 != 0 || trailer < end {
		return 0, false
	}
	c := codec.Cursor{Rest: r[end:trailer]}
	switch t {
	case perfdata.TypeMmap, perfdata.TypeMmap2, perfdata.TypeComm, perfdata.TypeCgroup:
		n := bytes.IndexByte(c.Rest, 0)
		if n < 0 {
			return 0, false
		}
		c.Bytes(uint64(codec.Align(n+1, 8)))
	case perfdata.TypeNamespaces:
		c.Array(le.Uint64(r[end-8:]), 16)
	case perfdata.TypeCallchainDeferred:
		c.Array(le.Uint64(r[end-8:]), 8)
	case perfdata.TypeRead, perfdata.TypeKsymbol, perfdata.TypeBPFEvent, perfdata.TypeTextPoke: // some kernels overstate their size
		return 0, true
	}
	return len(c.Rest), !c.Short
}

// toolRecordFits checks a tool record of a known type, and the counts in it that perf would trust.
func toolRecordFits(r perfdata.Record) bool {
	if r.Size()-perfdata.HeaderSize < bodySizes[r.Type()] {
		return false
	}
	c := codec.Cursor{Rest: r[perfdata.HeaderSize:r.Size()]}
	switch r.Type() {
	case perfdata.TypeIDIndex:
		c.Array(c.U64(), 32)
	case perfdata.TypeThreadMap:
		c.Array(c.U64(), 24)
	case perfdata.TypeStatConfig:
		c.Array(c.U64(), 16)
	case perfdata.TypeCPUMap:
		if !hasCPUs(c) {
			return false
		}
		c.CPUMap(false)
		c.Bytes(uint64(len(c.Rest) % 8))
	case perfdata.TypeTimeConv:
		c.Bytes(uint64(min(len(c.Rest), 48)))
	case perfdata.TypeEventUpdate:
		if kind, _ := c.U64(), c.U64(); kind == codec.UpdateCPUs {
			c.CPUMap(false)
		} else if kind == codec.UpdateUnit || kind == codec.UpdateName {
			c.Terminated()
		}
		return !c.Short
	case perfdata.TypeFinishedRound, perfdata.TypeFinishedInit:
		return len(r) == perfdata.HeaderSize
	case perfdata.TypeBuildID:
		return buildIDFits(r)
	case perfdata.TypeTracingData: // a damaged type must not swallow records as a payload
		return r.Size() <= 16 && (len(r) == r.Size() || tracedata.Starts(r[r.Size():]))
	case perfdata.TypeAttr:
		_, size, err := perfdata.ParseAttr(c.Rest)
		return err == nil && size%8 == 0 && len(r)%8 == 0
	default:
		return true
	}
	if c.Short || nextSize(c.Rest) != 0 {
		return false
	}
	// A writer pads the record, and it has to pass then too.
	return len(r)%8 == 0 || len(r) > perfdata.MaxRecordSize || toolRecordFits(perfdata.NewRecord(r.Type(), 0, r[perfdata.HeaderSize:]))
}

// hasCPUs reports false for a CPU map of a known kind that is empty.
func hasCPUs(c codec.Cursor) bool {
	switch c.U16() {
	case codec.CPUList:
		return c.U16() > 0
	case codec.CPUMask:
		n, size := c.U16(), c.U16()
		if size == 8 {
			c.Bytes(4)
		}
		return len(bytes.Trim(c.Array(uint64(n), uint64(size)), "\x00")) > 0
	case codec.CPURange:
		anyCPU, first, last := c.U16()&0xff, c.U16(), c.U16()
		return anyCPU <= 1 && int(first) <= int(last)+int(anyCPU)
	}
	return true
}
