// Package pclntab finds Go functions, inlined calls and lines in the table
// that the Go runtime uses for its tracebacks, which survives stripping.
//
// It reads the formats of Go 1.18 and later. It stands in for debug/gosym,
// which knows nothing of inlining or start lines. Damaged data gives an error.
package pclntab

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"sort"

	"github.com/perfpipe/perfpipe/internal/symbol/frame"
)

var errDamaged = errors.New("the Go line table is inconsistent")

// A layout is what differs between versions of the format (runtime._func and runtime.inlinedCall).
type layout struct {
	funcSize                     uint64
	callSize, callName, callSite uint64
	hasStartLines                bool
}

var layouts = map[uint32]layout{
	0xfffffff0: {funcSize: 40, callSize: 20, callName: 12, callSite: 16},
	0xfffffff1: {funcSize: 44, callSize: 16, callName: 4, callSite: 8, hasStartLines: true},
}

// Offsets in runtime._func and runtime.inlinedCall, and the indexes of the inlining tables.
const (
	funcName      = 4
	funcFiles     = 20
	funcLines     = 24
	funcPCData    = 28
	funcUnit      = 32
	funcStartLine = 36
	callStartLine = 12

	pcdataInlineIndex  = 2
	funcdataInlineTree = 3

	absent         = ^uint32(0)
	maxInlineDepth = 1024
	maxName        = 1 << 16
)

// A Table is the function table of one binary.
type Table struct {
	layout
	order    binary.ByteOrder
	wordSize uint64
	quantum  uint32 // the size of the smallest instruction
	count    int

	names, units, files, values, funcs []byte

	text     uint64 // what the functions' entries are relative to
	funcData []byte // holds the inlining trees; nil if it was not found

	strings map[*byte]string
	decoded map[uint32][]run
	budget  int  // of runs, since overlapping tables could decode to far more than the file holds
	damaged bool // during the current lookup
}

// A run is a stretch of a function's code over which a value holds.
type run struct {
	end   uint32
	value int32
}

// newTable reads the header. It returns nil if data does not start with one.
func newTable(order binary.ByteOrder, data []byte) *Table {
	if len(data) < 8+8*8 || data[4] != 0 || data[5] != 0 || data[6] == 0 || data[7] != 4 && data[7] != 8 {
		return nil
	}
	t := &Table{
		order: order, quantum: uint32(data[6]), wordSize: uint64(data[7]),
		strings: map[*byte]string{}, decoded: map[uint32][]run{}, budget: 2 * len(data),
	}
	var known bool
	if t.layout, known = layouts[order.Uint32(data)]; !known {
		return nil
	}
	for i, part := range []*[]byte{&t.names, &t.units, &t.files, &t.values, &t.funcs} {
		*part = t.from(data, t.word(data[8:], 3+uint64(i)))
	}
	count := t.word(data[8:], 0)
	if t.damaged || count == 0 || count >= uint64(len(t.funcs))/8 {
		return nil
	}
	t.count = int(count)
	return t
}

func (t *Table) from(b []byte, offset uint64) []byte {
	if offset > uint64(len(b)) {
		t.damaged = true
		return nil
	}
	return b[offset:]
}

func (t *Table) u32(b []byte, offset uint64) uint32 {
	if b = t.from(b, offset); len(b) < 4 {
		t.damaged = true
		return 0
	}
	return t.order.Uint32(b)
}

// word returns the pointer-sized element at an index of b, or 0.
func (t *Table) word(b []byte, index uint64) uint64 {
	switch {
	case (index+1)*t.wordSize > uint64(len(b)):
		return 0
	case t.wordSize == 4:
		return uint64(t.order.Uint32(b[index*4:]))
	}
	return t.order.Uint64(b[index*8:])
}

func (t *Table) string(b []byte, offset uint32) string {
	if b = t.from(b, uint64(offset)); len(b) == 0 {
		return ""
	}
	s, ok := t.strings[&b[0]]
	if !ok {
		text, _, _ := bytes.Cut(b[:min(len(b), maxName)], []byte{0})
		if t.budget -= len(text); t.budget < 0 {
			t.damaged = true
			return ""
		}
		s = string(text)
		t.strings[&b[0]] = s
	}
	return s
}

func (t *Table) entry(i int) uint32 { return t.u32(t.funcs, uint64(i)*8) }

func (t *Table) function(i int) []byte { return t.from(t.funcs, uint64(t.u32(t.funcs, uint64(i)*8+4))) }

// find returns the function whose code holds addr, and how far into it that is.
func (t *Table) find(addr uint64) (fn []byte, pc uint32, ok bool) {
	t.damaged = false
	offset := addr - t.text
	if offset < uint64(t.entry(0)) || offset >= uint64(t.entry(t.count)) {
		return nil, 0, false
	}
	i := max(0, sort.Search(t.count, func(i int) bool { return uint64(t.entry(i)) > offset })-1)
	fn, pc = t.function(i), uint32(offset)-t.entry(i)
	// C code can lie between Go functions, and only the lines tell where one ends.
	return fn, pc, t.value(t.u32(fn, funcLines), pc) >= 0
}

// value returns what the table at offset gives for pc, or -1.
func (t *Table) value(offset, pc uint32) int32 {
	if offset == 0 {
		return -1
	}
	runs, ok := t.decoded[offset]
	if !ok {
		runs = t.decode(t.from(t.values, uint64(offset)))
		t.decoded[offset] = runs
	}
	i := sort.Search(len(runs), func(i int) bool { return runs[i].end > pc })
	if i == len(runs) {
		return -1
	}
	return runs[i].value
}

// decode reads pairs of a signed change of value and an advance of the pc.
func (t *Table) decode(b []byte) []run {
	runs := make([]run, 0, 128)
	for r := (run{value: -1}); len(runs) == 0 || len(b) > 0 && b[0] != 0; {
		change, n := binary.Varint(b)
		advance, m := binary.Uvarint(b[max(n, 0):])
		if t.budget--; n <= 0 || m <= 0 || t.budget < 0 {
			t.damaged = true
			return nil
		}
		b = b[n+m:]
		r.value += int32(change)
		r.end += uint32(advance) * t.quantum
		runs = append(runs, r)
	}
	return slices.Clone(runs)
}

// inlining returns the offsets of a function's table of indexes and of the tree that they index.
func (t *Table) inlining(fn []byte) (indexes, tree uint32, ok bool) {
	if uint64(len(fn)) < t.funcSize {
		return 0, 0, false
	}
	pcdata, funcdata := uint64(t.u32(fn, funcPCData)), fn[t.funcSize-1]
	if pcdata <= pcdataInlineIndex || funcdata <= funcdataInlineTree {
		return 0, 0, false
	}
	indexes, tree = t.u32(fn, t.funcSize+4*pcdataInlineIndex), t.u32(fn, t.funcSize+4*(pcdata+funcdataInlineTree))
	return indexes, tree, indexes != 0 && tree != absent
}

// Name returns the full linker name of the function whose code holds addr, or "".
func (t *Table) Name(addr uint64) (string, error) {
	var name string
	if fn, _, ok := t.find(addr); ok {
		name = t.string(t.names, t.u32(fn, funcName))
	}
	if t.damaged {
		return "", errDamaged
	}
	return name, nil
}

// Frames appends the frames at a link-time address to dst, innermost first. On an error nothing is appended.
func (t *Table) Frames(addr uint64, dst []frame.Frame) ([]frame.Frame, error) {
	frames := dst
	if fn, pc, ok := t.find(addr); ok {
		frames = t.frames(fn, pc, dst)
	}
	if t.damaged {
		return dst, errDamaged
	}
	return frames, nil
}

func (t *Table) frames(fn []byte, pc uint32, dst []frame.Frame) []frame.Frame {
	describe := func(record []byte, nameAt, startLineAt uint64) frame.Frame {
		f := frame.Frame{Function: t.string(t.names, t.u32(record, nameAt))}
		f.Linkage = f.Function
		if t.hasStartLines {
			f.StartLine = int(int32(t.u32(record, startLineAt)))
		}
		if index := t.value(t.u32(fn, funcFiles), pc); index >= 0 {
			if file := t.u32(t.units, 4*(uint64(t.u32(fn, funcUnit))+uint64(index))); file != absent {
				f.File, f.Line = t.string(t.files, file), int(max(0, t.value(t.u32(fn, funcLines), pc)))
			}
		}
		return f
	}
	indexes, tree, inlines := t.inlining(fn)
	for depth := 0; inlines && !t.damaged; depth++ {
		index := t.value(indexes, pc)
		if index < 0 {
			break
		}
		if t.funcData == nil {
			f := describe(fn, funcName, funcStartLine)
			f.File, f.Line = "", 0 // they are those of a callee that cannot be named
			return append(dst, f)
		}
		call := t.from(t.funcData, uint64(tree)+uint64(index)*t.callSize)
		dst = append(dst, describe(call, t.callName, callStartLine))
		pc = t.u32(call, t.callSite)
		t.damaged = t.damaged || depth == maxInlineDepth
	}
	return append(dst, describe(fn, funcName, funcStartLine))
}
