package perfdata

import (
	"fmt"
	"math/bits"

	"github.com/perfpipe/perfpipe/internal/codec"
)

// A Stamp says who produced a record, where and when: struct sample_id. Which
// fields were recorded follows from the attr's SampleType; the rest are 0.
type Stamp struct {
	PID, TID     int32
	CPU          int32
	Time         uint64
	ID, StreamID uint64
}

// Call chain entries from ContextMin up are markers that set the mode of what follows.
const (
	ContextHypervisor   = 1<<64 - 32
	ContextKernel       = 1<<64 - 128
	ContextUser         = 1<<64 - 512
	ContextUserDeferred = 1<<64 - 640 // followed by a cookie, not an address
	ContextGuestKernel  = 1<<64 - 2176
	ContextGuestUser    = 1<<64 - 2560
	ContextMin          = 1<<64 - 4095
)

// Bits of Attr.BranchSampleType that bear on reading a sample.
const (
	BranchCallStack = 1 << 11
	BranchHWIndex   = 1 << 17
	BranchCounters  = 1 << 19
)

// Regs is a register dump: one value for each bit of the attr's mask.
type Regs struct {
	ABI    uint64 // 0: none were saved; 1: a 32-bit task; 2: a 64-bit one
	Values Words
	// SIMD is the vector and predicate registers, if any: how many there are of
	// the first kind and how many words each has, the same of the second, the values.
	SIMD Words
}

// abiSIMD is the bit of a dump's ABI word that announces Regs.SIMD.
const abiSIMD = 4

// A Sample is a decoded SAMPLE record. Its slices borrow the record's bytes.
type Sample struct {
	Stamp
	// Fields is the attr's SampleType, less any fields that lie behind a
	// register dump in a form this package does not know.
	Fields           SampleType
	IP, Addr, Period uint64
	Read             Words // see Attr.Counters
	Callchain        Words
	Raw              []byte
	BranchIndex      uint64
	Branches         Words // from, to and flags for each
	BranchCounters   Words
	RegsUser         Regs
	Stack            []byte // the whole copy, of which StackUsed bytes are valid
	StackUsed        uint64
	Weight           uint64 // with SampleWeightStruct: u32, u16, u16 from the low end
	DataSrc          uint64
	Transaction      uint64
	RegsIntr         Regs
	PhysAddr, Cgroup uint64
	DataPageSize     uint64
	CodePageSize     uint64
	Aux              []byte
	// Excess is what follows the last of Fields: padding, or a newer kernel's
	// fields. Attr.AppendSample leaves it out.
	Excess []byte
}

const (
	// sampleFixed are the 8-byte fields that precede all variable ones.
	sampleFixed = SampleIdentifier | SampleIP | SampleTID | SampleTime | SampleAddr |
		SampleID | SampleStreamID | SampleCPU | SamplePeriod
	sampleAfterRegsIntr = SamplePhysAddr | SampleCgroup | SampleDataPageSize | SampleCodePageSize | SampleAux
	sampleAfterRegsUser = SampleStackUser | SampleWeight | SampleWeightStruct | SampleDataSrc |
		SampleTransaction | SampleRegsIntr | sampleAfterRegsIntr
)

func (t SampleType) count(of SampleType) int { return bits.OnesCount64(uint64(t & of)) }

// decodeSample follows the kernel's perf_output_sample, whose order is not
// that of the bits.
func (l *layout) decodeSample(r Record, s *Sample) bool {
	t, c := l.SampleType, r.body()
	if s.Fields != t { // else every field is either overwritten or still 0
		*s = Sample{Fields: t}
	}
	s.ID = c.U64If(t.Has(SampleIdentifier))
	s.IP = c.U64If(t.Has(SampleIP))
	task := c.U64If(t.Has(SampleTID))
	s.PID, s.TID = int32(task), int32(task>>32)
	s.Time = c.U64If(t.Has(SampleTime))
	s.Addr = c.U64If(t.Has(SampleAddr))
	if id := c.U64If(t.Has(SampleID)); !t.Has(SampleIdentifier) { // of two ids, the one that chose the event counts
		s.ID = id
	}
	s.StreamID = c.U64If(t.Has(SampleStreamID))
	s.CPU = int32(c.U64If(t.Has(SampleCPU)))
	s.Period = c.U64If(t.Has(SamplePeriod))
	if t.Has(SampleRead) {
		s.Read = readBlock(&c, l.ReadFormat)
	}
	if t.Has(SampleCallchain) {
		s.Callchain = c.Array(c.U64(), 8)
	}
	if t.Has(^(sampleFixed | SampleRead | SampleCallchain)) {
		l.decodeSampleTail(&c, s)
	}
	if len(c.Rest)|len(s.Excess) != 0 {
		s.Excess = c.Rest
	}
	return !c.Short
}

func (l *layout) decodeSampleTail(c *codec.Cursor, s *Sample) {
	t := l.SampleType
	if t.Has(SampleRaw) {
		s.Raw = c.Bytes(uint64(c.U32()))
	}
	if t.Has(SampleBranchStack) {
		n := c.U64()
		s.BranchIndex = c.U64If(l.BranchSampleType&BranchHWIndex != 0)
		s.Branches, s.BranchCounters = c.Array(n, 24), nil
		if l.branchCounters {
			s.BranchCounters = c.Array(n, 8)
		}
	}
	if t.Has(SampleRegsUser) && !decodeRegs(c, &s.RegsUser, l.SampleRegsUser) {
		s.Fields &^= sampleAfterRegsUser
		return
	}
	if t.Has(SampleStackUser) {
		s.Stack = c.Bytes(c.U64())
		s.StackUsed = c.U64If(len(s.Stack) > 0)
		c.Short = c.Short || s.StackUsed > uint64(len(s.Stack))
	}
	s.Weight = c.U64If(t.Has(SampleWeight | SampleWeightStruct))
	s.DataSrc = c.U64If(t.Has(SampleDataSrc))
	s.Transaction = c.U64If(t.Has(SampleTransaction))
	if t.Has(SampleRegsIntr) && !decodeRegs(c, &s.RegsIntr, l.SampleRegsIntr) {
		s.Fields &^= sampleAfterRegsIntr
		return
	}
	s.PhysAddr = c.U64If(t.Has(SamplePhysAddr))
	s.Cgroup = c.U64If(t.Has(SampleCgroup))
	s.DataPageSize = c.U64If(t.Has(SampleDataPageSize))
	s.CodePageSize = c.U64If(t.Has(SampleCodePageSize))
	if t.Has(SampleAux) {
		s.Aux = c.Bytes(c.U64())
	}
}

// regs reports whether the dump's length is known, which further ABI bits prevent.
func decodeRegs(c *codec.Cursor, r *Regs, mask uint64) bool {
	*r = Regs{ABI: c.U64()}
	if r.ABI != 0 {
		r.Values = c.Array(uint64(bits.OnesCount64(mask)), 8)
	}
	if r.ABI&^3 == abiSIMD {
		rest := *c
		vectors, vectorWords, predicates, predicateWords := rest.U64(), rest.U64(), rest.U64(), rest.U64()
		rest.Array(vectors*vectorWords+predicates*predicateWords, 8)
		if !rest.Short && vectors|vectorWords|predicates|predicateWords < MaxRecordSize && r.ABI != abiSIMD {
			r.ABI, r.SIMD = r.ABI&3, c.Bytes(uint64(len(c.Rest)-len(rest.Rest)))
		}
	}
	return r.ABI < abiSIMD
}

func (f ReadFormat) count(of ReadFormat) int { return bits.OnesCount64(uint64(f & of)) }

func readBlock(c *codec.Cursor, f ReadFormat) Words {
	start, n := c.Rest, uint64(1)
	if f&ReadGroup != 0 {
		n = c.U64()
		c.Short = c.Short || n == 0 // a group has at least its leader
	}
	c.Array(uint64(f.count(ReadTimeEnabled|ReadTimeRunning)), 8)
	c.Array(n, uint64(8+8*f.count(ReadID|ReadLost)))
	return start[:len(start)-len(c.Rest)]
}

// A Counter is one member's reading in a read block.
type Counter struct {
	Value, ID uint64
	// IDWord is the index of ID in the block, or -1 when ids were not recorded.
	IDWord int
}

// Counters appends the readings in a sample's Read block to dst.
func (a *Attr) Counters(dst []Counter, block Words) []Counter {
	f := a.ReadFormat
	times, step := f.count(ReadTimeEnabled|ReadTimeRunning), 1+f.count(ReadID|ReadLost)
	first, toID := 1+times, 1
	if f&ReadGroup == 0 { // the times sit between the value and the id
		first, toID, step = 0, 1+times, step+times
	}
	for i := first; i+step <= block.Len(); i += step {
		counter := Counter{Value: block.At(i), IDWord: -1}
		if f&ReadID != 0 {
			counter.ID, counter.IDWord = block.At(i+toID), i+toID
		}
		dst = append(dst, counter)
	}
	return dst
}

// AppendSample encodes the fields of s that a selects as one SAMPLE record.
// It fails, and returns b as it was, when they do not fit a record.
func (a *Attr) AppendSample(b []byte, misc uint16, s *Sample) ([]byte, error) {
	t, start := a.SampleType, len(b)
	word := func(field SampleType, v uint64) {
		if t.Has(field) {
			b = le.AppendUint64(b, v)
		}
	}
	block := func(field SampleType, first uint64, data []byte) {
		if t.Has(field) {
			b = append(le.AppendUint64(b, first), data...)
		}
	}
	regs := func(field SampleType, r *Regs) {
		if block(field, r.ABI|uint64(bitIf(len(r.SIMD) > 0, abiSIMD)), r.Values); t.Has(field) {
			b = append(b, r.SIMD...)
		}
	}
	b = le.AppendUint64(b, uint64(TypeSample)|uint64(misc)<<32)
	word(SampleIdentifier, s.ID)
	word(SampleIP, s.IP)
	word(SampleTID, s.task())
	word(SampleTime, s.Time)
	word(SampleAddr, s.Addr)
	word(SampleID, s.ID)
	word(SampleStreamID, s.StreamID)
	word(SampleCPU, uint64(uint32(s.CPU)))
	word(SamplePeriod, s.Period)
	if t.Has(SampleRead) {
		b = append(b, s.Read...)
	}
	block(SampleCallchain, uint64(s.Callchain.Len()), s.Callchain)
	if t.Has(SampleRaw) {
		n := codec.Align(4+len(s.Raw), 8) - 4
		b = append(append(le.AppendUint32(b, uint32(n)), s.Raw...), make([]byte, n-len(s.Raw))...)
	}
	if t.Has(SampleBranchStack) {
		b = le.AppendUint64(b, uint64(s.Branches.Len()/3))
		if a.BranchSampleType&BranchHWIndex != 0 {
			b = le.AppendUint64(b, s.BranchIndex)
		}
		b = append(append(b, s.Branches...), s.BranchCounters...)
	}
	regs(SampleRegsUser, &s.RegsUser)
	block(SampleStackUser, uint64(len(s.Stack)), s.Stack)
	if len(s.Stack) > 0 {
		word(SampleStackUser, s.StackUsed)
	}
	word(SampleWeight|SampleWeightStruct, s.Weight)
	word(SampleDataSrc, s.DataSrc)
	word(SampleTransaction, s.Transaction)
	regs(SampleRegsIntr, &s.RegsIntr)
	word(SamplePhysAddr, s.PhysAddr)
	word(SampleCgroup, s.Cgroup)
	word(SampleDataPageSize, s.DataPageSize)
	word(SampleCodePageSize, s.CodePageSize)
	block(SampleAux, uint64(len(s.Aux)), s.Aux)
	b = append(b, make([]byte, (start-len(b))&7)...) // after a Stack or Aux of an odd size
	if size := len(b) - start; size > MaxRecordSize {
		return b[:start], fmt.Errorf("a sample of %d bytes does not fit a record", size)
	}
	Record(b[start:]).sized()
	return b, nil
}
