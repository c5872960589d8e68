package unwind

import "math/bits"

// maxRegs covers the general registers of every Arch, by their DWARF numbers.
const maxRegs = 33

// An Arch is what unwinding needs to know of a processor and its Linux ABI.
type Arch struct {
	sp, fp, pc uint8
	// link holds the return address on entry to a function. Where a call pushes it, it is pc.
	link uint8
	// fromPerf has the DWARF number of each of perf's registers, or -1.
	fromPerf []int8
	// addressBits are the sizes of user space, if return addresses may be signed above them.
	addressBits []uint8
	// stub gives the rule at an offset in a PLT, which is lazy if it starts with a call of the resolver.
	stub func(offset uint64, lazy bool) *rule
	// context is the rule that restores the registers which the kernel saved for a signal handler.
	context *rule
}

// The architectures that can be unwound, on any host.
var (
	AMD64 = &Arch{
		sp: 7, fp: 6, pc: 16, link: 16,
		fromPerf: []int8{0, 3, 2, 1, 4, 5, 6, 7, 16, -1, -1, -1, -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15},
		stub:     amd64Stub,
		context:  contextRule(7, 16, amd64Context, []uint8{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16}),
	}
	ARM64 = &Arch{
		sp: 31, fp: 29, pc: 32, link: 30,
		fromPerf:    inOrder[int8](33),
		addressBits: []uint8{52, 48, 47, 42, 39},
		stub:        arm64Stub,
		context:     contextRule(31, 32, arm64Context, inOrder[uint8](33)),
	}
)

// ArchOf returns the architecture that uname calls name, or nil. Without a
// name it goes by the set of registers that perf record asks for.
func ArchOf(name string, regs uint64) *Arch {
	switch {
	case name == "x86_64" || name == "" && regs == 0xff0fff:
		return AMD64
	case name == "aarch64" || name == "arm64" || name == "" && bits.TrailingZeros64(^regs) == 33:
		return ARM64
	}
	return nil
}

func inOrder[T int8 | uint8](n int) []T {
	numbers := make([]T, n)
	for i := range numbers {
		numbers[i] = T(i)
	}
	return numbers
}

func amd64Stub(offset uint64, lazy bool) *rule {
	pushed := int64(1)
	switch {
	case !lazy:
	case offset >= 6 && offset < 16:
		pushed = 3
	case offset < 6 || offset%16 >= 9: // past the push, with or without an endbr64 before it
		pushed = 2
	}
	return &rule{cfa: place{from: 7, offset: 8 * pushed}, link: 16, saved: []place{{reg: 16, how: atOffset, offset: -8}}}
}

func arm64Stub(offset uint64, lazy bool) *rule {
	r := &rule{cfa: place{from: 31}, link: 30}
	if lazy && offset > 0 && offset < 32 {
		r.cfa.offset = 16
	}
	return r
}

// Where the registers are in struct rt_sigframe, from the stack pointer with which a handler returns.
const (
	amd64Context = 40
	arm64Context = 312
	// arm64Sigframe is its least size. A frame record follows it.
	arm64Sigframe = 4688
)

func contextRule(sp, pc uint8, offset int64, regs []uint8) *rule {
	r := &rule{cfa: place{from: sp}, link: pc, signal: true}
	for i, reg := range regs {
		r.saved = append(r.saved, place{reg: reg, how: atOffset, offset: offset + 8*int64(i)})
	}
	return r
}

// atSignalFrame recognizes the kernel's signal frame by its contents. The code
// that a handler returns to often has no rule, or one that skips the
// interrupted function, and the vDSO that holds it may not be at hand.
func (w *Walker) atSignalFrame(r *rule) bool {
	sp, fp := w.regs[w.arch.sp], w.regs[w.arch.fp]
	word := func(addr uint64) uint64 { v, _ := w.load(addr); return v }
	if w.arch == AMD64 {
		const segments, userCS = amd64Context + 18*8, 0x33
		return r == nil && word(sp) < 8 && word(sp+8) == 0 && uint16(word(sp+segments)) == userCS
	}
	return fp-sp >= arm64Sigframe && word(fp+8) != 0 &&
		word(fp) == word(sp+arm64Context+29*8) && word(fp+8) == word(sp+arm64Context+30*8)
}
