package perfdata

import (
	"encoding/hex"

	"github.com/perfpipe/perfpipe/internal/codec"
)

// The decoders in this file take a record as package reader hands it out;
// fields that a shorter one lacks read as 0. The encoders leave the trailer to
// Attr.WithTrailer.

func bitIf(set bool, bit uint16) uint16 {
	if set {
		return bit
	}
	return 0
}

// Mmap is an MMAP or MMAP2 record.
type Mmap struct {
	Mode              Mode
	PID, TID          int32
	Start, Len, Pgoff uint64
	Path              string
	Data              bool // not executable
	V2                bool // MMAP2, which alone has the fields below
	Prot, Flags       uint32
	// A file is identified by BuildID, in hex, or else by the other four.
	BuildID           string
	Major, Minor      uint32
	Inode, Generation uint64
}

const buildIDBytes = 20

// Mmap decodes an MMAP or MMAP2 record.
func (r Record) Mmap() Mmap {
	c := r.body()
	m := Mmap{
		Mode: r.Mode(), Data: r.Misc()&misc13 != 0, V2: r.Type() == TypeMmap2,
		PID: c.I32(), TID: c.I32(), Start: c.U64(), Len: c.U64(), Pgoff: c.U64(),
	}
	if m.V2 {
		if r.Misc()&misc14 != 0 {
			n := int(c.U32() & 0xff)
			id := c.Bytes(buildIDBytes)
			m.BuildID = hex.EncodeToString(id[:min(n, len(id))])
		} else {
			m.Major, m.Minor, m.Inode, m.Generation = c.U32(), c.U32(), c.U64(), c.U64()
		}
		m.Prot, m.Flags = c.U32(), c.U32()
	}
	m.Path = codec.CString(c.Rest)
	return m
}

// Record encodes m.
func (m *Mmap) Record() Record {
	t, misc := TypeMmap, uint16(m.Mode)|bitIf(m.Data, misc13)
	b := codec.AppendWords(codec.AppendPair(nil, m.PID, m.TID), m.Start, m.Len, m.Pgoff)
	if m.V2 {
		t = TypeMmap2
		if id, n := buildIDField(m.BuildID); n > 0 {
			misc |= misc14
			b = append(le.AppendUint32(b, uint32(n)), id[:]...)
		} else {
			b = codec.AppendWords(codec.AppendPair(b, int32(m.Major), int32(m.Minor)), m.Inode, m.Generation)
		}
		b = codec.AppendPair(b, int32(m.Prot), int32(m.Flags))
	}
	return NewRecord(t, misc, codec.AppendName(b, m.Path))
}

func buildIDField(text string) (id [buildIDBytes]byte, n int) {
	raw, err := hex.DecodeString(text)
	if err != nil {
		return id, 0
	}
	n = copy(id[:], raw)
	return id, n
}

// Comm is a COMM record.
type Comm struct {
	PID, TID int32
	Name     string
	Exec     bool
}

// Comm decodes a COMM record.
func (r Record) Comm() Comm {
	c := r.body()
	m := Comm{Exec: r.Misc()&misc13 != 0, PID: c.I32(), TID: c.I32()}
	m.Name = codec.CString(c.Rest)
	return m
}

// Record encodes m.
func (m *Comm) Record() Record {
	return NewRecord(TypeComm, bitIf(m.Exec, misc13), codec.AppendName(codec.AppendPair(nil, m.PID, m.TID), m.Name))
}

// Task is a FORK or EXIT record.
type Task struct {
	PID, ParentPID, TID, ParentTID int32
	Time                           uint64
	Exit                           bool
	// Existing marks a synthesized FORK of a task that was already running,
	// which does not inherit its parent's mappings.
	Existing bool
}

// Task decodes a FORK or EXIT record.
func (r Record) Task() Task {
	c := r.body()
	return Task{
		Exit: r.Type() == TypeExit, Existing: r.Misc()&misc13 != 0,
		PID: c.I32(), ParentPID: c.I32(), TID: c.I32(), ParentTID: c.I32(), Time: c.U64(),
	}
}

// Record encodes t.
func (t *Task) Record() Record {
	kind := TypeFork
	if t.Exit {
		kind = TypeExit
	}
	b := codec.AppendPair(codec.AppendPair(nil, t.PID, t.ParentPID), t.TID, t.ParentTID)
	return NewRecord(kind, bitIf(t.Existing, misc13), codec.AppendWords(b, t.Time))
}

// Ksymbol is a KSYMBOL record: kernel code that came or went.
type Ksymbol struct {
	Addr    uint64
	Len     uint32
	Kind    uint16 // 1: a BPF program; 2: out-of-line code
	Removed bool
	Name    string
}

// Ksymbol decodes a KSYMBOL record.
func (r Record) Ksymbol() Ksymbol {
	c := r.body()
	k := Ksymbol{Addr: c.U64(), Len: c.U32(), Kind: c.U16(), Removed: c.U16()&1 != 0}
	k.Name = codec.CString(c.Rest)
	return k
}

// Record encodes k.
func (k *Ksymbol) Record() Record {
	b := le.AppendUint16(le.AppendUint32(codec.AppendWords(nil, k.Addr), k.Len), k.Kind)
	return NewRecord(TypeKsymbol, 0, codec.AppendName(le.AppendUint16(b, bitIf(k.Removed, 1)), k.Name))
}

// Switch is a SWITCH or SWITCH_CPU_WIDE record. Its trailer names the task
// that it is about.
type Switch struct {
	Out, Preempted     bool
	CPUWide            bool
	OtherPID, OtherTID int32 // with CPUWide: the next task if Out, else the previous one
}

// Switch decodes a SWITCH or SWITCH_CPU_WIDE record.
func (r Record) Switch() Switch {
	s := Switch{Out: r.Misc()&misc13 != 0, Preempted: r.Misc()&misc14 != 0, CPUWide: r.Type() == TypeSwitchCPUWide}
	if c := r.body(); s.CPUWide {
		s.OtherPID, s.OtherTID = c.I32(), c.I32()
	}
	return s
}

// Lost is a LOST or LOST_SAMPLES record.
type Lost struct {
	ID       uint64 // in LOST only
	Count    uint64
	Filtered bool // discarded on purpose, by a BPF filter
}

// Lost decodes a LOST or LOST_SAMPLES record.
func (r Record) Lost() Lost {
	c, samples := r.body(), r.Type() == TypeLostSamples
	return Lost{ID: c.U64If(!samples), Count: c.U64(), Filtered: samples && r.Misc()&misc15 != 0}
}

// Cgroup decodes a CGROUP record.
func (r Record) Cgroup() (id uint64, path string) {
	c := r.body()
	id = c.U64()
	return id, codec.CString(c.Rest)
}

// DeferredCallchain decodes a CALLCHAIN_DEFERRED record. The chain is borrowed.
func (r Record) DeferredCallchain() (cookie uint64, chain Words) {
	c := r.body()
	return c.U64(), c.Array(c.U64(), 8)
}
