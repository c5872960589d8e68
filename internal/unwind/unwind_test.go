package unwind

import (
	"slices"
	"testing"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// The output of real compilers is unwound in internal/e2e. These are the rules that they rarely write.

const (
	codeAt, codeSize = 0x1000, 0x1000
	stackAt          = 0x7000
)

// A fake is a binary and the space in which it alone is mapped, at its link-time addresses.
type fake struct {
	sections map[string][]byte
	table    *Table
}

func newFake(arch *Arch, sections map[string][]byte) *fake {
	f := &fake{sections: sections}
	f.table = NewTable(arch, f)
	return f
}

func (f *fake) Address(offset uint64) (uint64, bool) { return offset, true }
func (f *fake) Section(name string) ([]byte, uint64) { return f.sections[name], codeAt }

func (f *fake) Code(addr uint64) (*Table, uint64, bool) {
	if addr-codeAt >= codeSize {
		return nil, 0, false
	}
	return f.table, addr, true
}

// frameSection has a function of 0x100 bytes for each program, and after them one that is outermost.
func frameSection(arch *Arch, programs ...[]byte) []byte {
	entry := func(b []byte, id uint32, body []byte) []byte {
		return append(le.AppendUint32(le.AppendUint32(b, uint32(4+len(body))), id), body...)
	}
	common := []byte{1, 'z', 'R', 0, 1, 0x78, arch.link, 1, 0, cfaDefine, arch.sp, 0}
	if arch == AMD64 {
		common = append(common, cfaDefineOffset, 8, cfaOffset|16, 1)
	}
	b := entry(nil, 0, common)
	for i, p := range append(programs, []byte{cfaUndefined, arch.link}) {
		b = entry(b, uint32(len(b)+4), append(append(perfdata.NewWords(codeAt+0x100*uint64(i), 0x100), 0), p...))
	}
	return b
}

// walk starts with rbx, or x3, pointing at the stack's third word.
func (f *fake) walk(pc, link uint64, stack []byte) (addrs []uint64, end End) {
	var w Walker
	if a := f.table.arch; a == AMD64 {
		w.Start(a, 0x1c2, perfdata.NewWords(stackAt+16, stackAt+32, stackAt, pc), stack)
	} else {
		w.Start(a, 0xf<<29|8, perfdata.NewWords(stackAt+16, stackAt+32, link, stackAt, pc), stack)
	}
	frames, end := w.Walk(f, nil)
	for _, frame := range frames {
		addrs = append(addrs, frame.Addr)
	}
	return addrs, end
}

func expression(op byte, code ...byte) []byte {
	if op == cfaDefineExpression {
		return append([]byte{op, byte(len(code))}, code...)
	}
	return append([]byte{op, 16, byte(len(code))}, code...)
}

// Each program must find the return address in the stack's third word.
var programs = map[string][]byte{
	"offset":           {cfaDefineOffset, 24},
	"signed offset":    {cfaDefineOffsetSign, 0x7d},
	"signed":           {cfaDefineSigned, 3, 0x7f},
	"register":         {cfaDefineRegister, 3},
	"later row":        {cfaAdvance | 8, cfaDefineOffset, 24, cfaAdvance1, 9, cfaDefineOffset, 8},
	"recalled":         {cfaDefineOffset, 24, cfaRemember, cfaAdvance2, 4, 0, cfaDefineOffset, 8, cfaAdvance4, 4, 0, 0, 0, cfaRecall},
	"restored":         {cfaDefineOffset, 24, cfaUndefined, 16, cfaRestoreExtended, 16, cfaArgumentsSize, 8},
	"extended":         {cfaDefineOffset, 32, cfaOffsetExtended, 16, 2},
	"vector register":  {cfaDefineOffset, 24, cfaOffsetSigned, 100, 1, cfaValueOffset, 12, 1, cfaRegister, 13, 14},
	"cfa expression":   expression(cfaDefineExpression, opBase0+7, 0, opLiteral0+3, opDup, opShiftLeft, opPlus),
	"saved expression": expression(cfaExpression, opPlusConstant, 16, opConst1u+1, 0xf8, opPlus),
	"value expression": expression(cfaValueExpression, opBaseX, 3, 0, opDerefSize, 2),
	"branch":           expression(cfaExpression, opLiteral0+2, opLiteral0+1, opAtLeast, opBranch, 1, 0, opNot, opLiteral0+8, opNegate, opMinus),
	"shuffle":          expression(cfaExpression, opConstu, 4, opLiteral0+2, opRotate, opSwap, opRotate, opTimes, opOver, opPlus),
}

var stack = perfdata.NewWords(1, 2, codeAt+0x105, 3)

func TestRules(t *testing.T) {
	for name, p := range programs {
		f := newFake(AMD64, map[string][]byte{ehFrame: frameSection(AMD64, p)})
		if got, end := f.walk(codeAt+0x10, 0, stack); !slices.Equal(got, []uint64{codeAt + 0x10, codeAt + 0x105}) || end != Complete || f.table.Err() != nil {
			t.Errorf("%s: got %x, end %d, %v", name, got, end, f.table.Err())
		}
		if _, end := f.walk(codeAt+0x10, 0, stack[:16]); end != OutOfStack {
			t.Errorf("%s: a short copy gives the end %d", name, end)
		}
	}
}

func TestHostileRulesEndTheWalk(t *testing.T) {
	for name, p := range map[string][]byte{
		"endless loop":    expression(cfaDefineExpression, opSkip, 0xfd, 0xff),
		"wild jump":       expression(cfaDefineExpression, opSkip, 0, 0x80),
		"deep stack":      expression(cfaDefineExpression, opDup, opSkip, 0xfc, 0xff),
		"no progress":     {cfaDefineOffset, 0, cfaValueExpression, 16, 2, opBase0 + 16, 0},
		"unknown":         {0x3f},
		"nothing to undo": {cfaRecall},
		"cut":             {cfaDefine},
	} {
		f := newFake(AMD64, map[string][]byte{ehFrame: frameSection(AMD64, p)})
		if got, end := f.walk(codeAt+0x10, 0, stack); len(got) > 2 || end == Complete {
			t.Errorf("%s: got %x, end %d", name, got, end)
		}
		if damaged := len(p) == 1; damaged != (f.table.Err() != nil) {
			t.Errorf("%s: the error is %v", name, f.table.Err())
		}
	}
}

func TestSignaturesAreStrippedForAnySizeOfUserSpace(t *testing.T) {
	f := newFake(ARM64, map[string][]byte{ehFrame: frameSection(ARM64, []byte{cfaToggleSigning})})
	for _, size := range ARM64.addressBits {
		if got, end := f.walk(codeAt, 0x7f<<size|codeAt+0x104, nil); len(got) != 2 || got[1] != codeAt+0x104 || end != Complete {
			t.Errorf("%d bits: got %x, end %d", size, got, end)
		}
	}
}

func TestAKnownStackIsWalkedWithoutAllocating(t *testing.T) {
	f := newFake(AMD64, map[string][]byte{ehFrame: frameSection(AMD64, programs["cfa expression"])})
	var w Walker
	var frames []Frame
	regs := perfdata.NewWords(stackAt, codeAt)
	if n := testing.AllocsPerRun(10, func() { w.Start(AMD64, 0x180, regs, stack); frames, _ = w.Walk(f, frames[:0]) }); n != 0 || len(frames) != 2 {
		t.Errorf("%v allocations for %d frames", n, len(frames))
	}
}

func FuzzWalk(f *testing.F) {
	for _, p := range programs {
		f.Add(frameSection(AMD64, p), []byte(stack), uint16(0x10), uint8(0))
	}
	f.Add(frameSection(ARM64, []byte{cfaDefineOffset, 32, cfaOffset | 29, 3, cfaOffset | 30, 2}), []byte(stack), uint16(4), uint8(1))
	f.Fuzz(func(t *testing.T, section, stack []byte, pc uint16, kind uint8) {
		arch, name := []*Arch{AMD64, ARM64}[kind%2], []string{ehFrame, debugFrame, ".plt"}[kind/2%3]
		binary := newFake(arch, map[string][]byte{name: section})
		first, end := binary.walk(codeAt+uint64(pc), codeAt+8, stack)
		if len(first) == 0 || len(first) > maxFrames || end > NoRule {
			t.Fatalf("%d frames, end %d", len(first), end)
		}
		if again, _ := binary.walk(codeAt+uint64(pc), codeAt+8, stack); !slices.Equal(first, again) {
			t.Fatalf("got %x, and from the cache %x", first, again)
		}
	})
}
