package perfdata

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/perfpipe/perfpipe/internal/codec"
)

// SampleType is a set of PERF_SAMPLE_* bits.
type SampleType uint64

// The fields that a sample can hold.
const (
	SampleIP SampleType = 1 << iota
	SampleTID
	SampleTime
	SampleAddr
	SampleRead
	SampleCallchain
	SampleID
	SampleCPU
	SamplePeriod
	SampleStreamID
	SampleRaw
	SampleBranchStack
	SampleRegsUser
	SampleStackUser
	SampleWeight
	SampleDataSrc
	SampleIdentifier
	SampleTransaction
	SampleRegsIntr
	SamplePhysAddr
	SampleAux
	SampleCgroup
	SampleDataPageSize
	SampleCodePageSize
	SampleWeightStruct
)

// Has reports whether any of bits is set.
func (t SampleType) Has(bits SampleType) bool { return t&bits != 0 }

// ReadFormat is a set of PERF_FORMAT_* bits.
type ReadFormat uint64

// The fields that a read block can hold.
const (
	ReadTimeEnabled ReadFormat = 1 << iota
	ReadTimeRunning
	ReadID
	ReadGroup
	ReadLost
)

// Flags holds the bit fields of struct perf_event_attr.
type Flags uint64

// The flags that bear on reading a recording. The others keep the kernel's bits.
const (
	FlagInherit        Flags = 1 << 1
	FlagExcludeUser    Flags = 1 << 4
	FlagExcludeKernel  Flags = 1 << 5
	FlagExcludeHV      Flags = 1 << 6
	FlagFreq           Flags = 1 << 10
	FlagSampleIDAll    Flags = 1 << 18
	FlagExcludeHost    Flags = 1 << 19
	FlagExcludeGuest   Flags = 1 << 20
	FlagUseClockID     Flags = 1 << 25
	FlagContextSwitch  Flags = 1 << 26
	FlagWriteBackward  Flags = 1 << 27
	FlagDeferCallchain Flags = 1 << 38
	FlagDeferOutput    Flags = 1 << 39
)

// Has reports whether any of bits is set.
func (f Flags) Has(bits Flags) bool { return f&bits != 0 }

// Values of Attr.Type that the kernel fixes. Other PMUs are numbered at boot.
const (
	PMUHardware = iota
	PMUSoftware
	PMUTracepoint
	PMUCache
	PMURaw
	PMUBreakpoint
)

// Attr is struct perf_event_attr, of any size. Attrs compare with ==.
type Attr struct {
	Type             uint32
	Config           uint64
	SamplePeriod     uint64 // a frequency with FlagFreq
	SampleType       SampleType
	ReadFormat       ReadFormat
	Flags            Flags
	Wakeup           uint32
	BPType           uint32
	Config1, Config2 uint64
	BranchSampleType uint64
	SampleRegsUser   uint64
	SampleStackUser  uint32
	ClockID          int32
	SampleRegsIntr   uint64
	AuxWatermark     uint32
	SampleMaxStack   uint16
	Reserved         uint16
	AuxSampleSize    uint32
	AuxAction        uint32
	SigData          uint64
	// Tail holds the bytes from offset 128 on, less trailing zeros.
	Tail string
}

const (
	minAttrSize  = 64
	baseAttrSize = 128  // perf 6.1's; it refuses a file with a larger one
	maxAttrSize  = 4096 // the kernel's limit: one page
)

// fields lists the fixed fields in wire order.
func (a *Attr) fields(size *uint32) []any {
	return []any{
		&a.Type, size, &a.Config, &a.SamplePeriod, &a.SampleType, &a.ReadFormat, &a.Flags,
		&a.Wakeup, &a.BPType, &a.Config1, &a.Config2, &a.BranchSampleType, &a.SampleRegsUser,
		&a.SampleStackUser, &a.ClockID, &a.SampleRegsIntr, &a.AuxWatermark, &a.SampleMaxStack,
		&a.Reserved, &a.AuxSampleSize, &a.AuxAction, &a.SigData,
	}
}

// ParseAttr decodes the attr that b starts with, and returns its own size.
func ParseAttr(b []byte) (a Attr, size int, err error) {
	if len(b) < minAttrSize {
		return a, 0, fmt.Errorf("%w attr: only %d bytes", ErrMalformed, len(b))
	}
	stated := le.Uint32(b[4:])
	if stated == 0 {
		stated = minAttrSize
	}
	if stated < minAttrSize || stated > maxAttrSize || int(stated) > len(b) {
		return a, 0, fmt.Errorf("%w attr: its size is %d, with %d bytes left", ErrMalformed, stated, len(b))
	}
	size = int(stated)
	padded := make([]byte, max(size, baseAttrSize))
	copy(padded, b[:size])
	for _, field := range a.fields(&stated) {
		n, _ := binary.Decode(padded, le, field) // padded holds every field
		padded = padded[n:]
	}
	a.Tail = strings.TrimRight(string(padded), "\x00")
	return a, size, nil
}

// Size returns the smallest size, of at least 128 bytes, that holds a.
func (a *Attr) Size() int { return baseAttrSize + codec.Align(len(a.Tail), 8) }

// Append encodes a in size bytes, which must be at least a.Size().
func (a *Attr) Append(b []byte, size int) []byte {
	stated := uint32(size)
	for _, field := range a.fields(&stated) {
		b, _ = binary.Append(b, le, field) // every field has a fixed size
	}
	return append(append(b, a.Tail...), make([]byte, size-baseAttrSize-len(a.Tail))...)
}
