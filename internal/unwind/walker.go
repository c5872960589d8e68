// Package unwind turns a sample's registers and stack copy into the addresses
// of its callers, for x86-64 and arm64.
//
// Each step follows the binary's .eh_frame or .debug_frame. Where there is no
// rule it knows PLT stubs and signal frames, and else follows the frame pointer.
//
// Binaries and samples are untrusted: the work for one sample is bounded, and
// a walk reads nothing but the copy, in place. It does not allocate for an
// address that it has seen before.
package unwind

import "math/bits"

// maxFrames keeps a chain within one record, even with a marker for each frame.
const maxFrames = 3072

// A Space is the address space of the sampled process.
type Space interface {
	// Code returns the table of the binary at addr, or nil, and the offset in that file.
	Code(addr uint64) (t *Table, offset uint64, mapped bool)
}

// A Frame is where one function is executing.
type Frame struct {
	Addr uint64
	// Exact is set unless Addr is the return address of a call.
	Exact bool
}

// An End says why a walk stopped.
type End uint8

// The ends of a walk.
const (
	Complete   End = iota // at the outermost function
	OutOfStack            // at the end of the copy
	NoRule                // in code with neither a usable rule nor a frame pointer
	goOn
)

// A Walker unwinds one sample at a time. The zero value is ready for Start.
type Walker struct {
	arch  *Arch
	regs  [maxRegs]uint64
	known uint64 // a bit for each of regs
	// looseSP is set if the stack pointer is only a lower bound, as a step by the frame pointer leaves it on arm64.
	looseSP bool
	stack   []byte
	base    uint64 // the address of stack
	beyond  bool   // a load was past its end
	next    [maxRegs]uint64
}

// Start takes a sample's user registers, a little-endian word for each bit of
// perf's mask, and its stack. It returns the program counter, if that is among them.
func (w *Walker) Start(arch *Arch, mask uint64, values, stack []byte) (pc uint64, ok bool) {
	w.arch, w.known, w.looseSP, w.stack = arch, 0, false, stack
	for ; mask != 0 && len(values) >= 8; mask, values = mask&(mask-1), values[8:] {
		if i := bits.TrailingZeros64(mask); i < len(arch.fromPerf) && arch.fromPerf[i] >= 0 {
			w.set(uint8(arch.fromPerf[i]), le.Uint64(values))
		}
	}
	w.base, _ = w.register(arch.sp)
	return w.register(arch.pc)
}

func (w *Walker) set(reg uint8, v uint64) { w.regs[reg], w.known = v, w.known|1<<reg }

func (w *Walker) register(reg uint8) (v uint64, known bool) {
	if w.known>>reg&1 == 0 {
		return 0, false
	}
	return w.regs[reg], true
}

func (w *Walker) load(addr uint64) (v uint64, ok bool) {
	if at := addr - w.base; at < uint64(len(w.stack)) && uint64(len(w.stack))-at >= 8 {
		return le.Uint64(w.stack[at:]), true
	}
	w.beyond = w.beyond || addr >= w.base
	return 0, false
}

// Walk appends the frames to dst, leaf first. Start must have given a program counter.
func (w *Walker) Walk(space Space, dst []Frame) ([]Frame, End) {
	frame, chained := Frame{Addr: w.regs[w.arch.pc], Exact: true}, false
	table, offset, _ := space.Code(frame.Addr)
	for range maxFrames {
		r := table.rule(offset)
		if w.atSignalFrame(r) {
			r = w.arch.context
		}
		// A signal handler returns to code that never called it.
		dst = append(dst, Frame{frame.Addr, frame.Exact || r != nil && r.signal})
		var end End
		if w.beyond = false; r != nil && (!w.looseSP || w.recoverSP(r)) {
			end, chained = w.follow(r, frame.Exact), false
		} else {
			end, chained = w.followFramePointer(chained || table != nil), true
		}
		if end != goOn {
			return dst, end
		}
		frame = Frame{Addr: w.regs[w.arch.pc], Exact: !chained && r.signal}
		if frame.Addr == 0 {
			return dst, Complete
		}
		var mapped bool
		if table, offset, mapped = w.locate(space, &frame); !mapped {
			return dst, NoRule
		}
	}
	return dst, OutOfStack
}

// locate finds a frame's code, and strips its address of any signature. The
// code of a return address is the call before it, which may end its function.
func (w *Walker) locate(space Space, f *Frame) (t *Table, offset uint64, mapped bool) {
	back := uint64(1)
	if f.Exact {
		back = 0
	}
	if w.arch.addressBits == nil {
		return space.Code(f.Addr - back)
	}
	// A recording does not say how large user space was.
	for _, size := range w.arch.addressBits {
		f.Addr &= 1<<size - 1
		if t, offset, mapped = space.Code(f.Addr - back); mapped {
			return t, offset, true
		}
		if _, _, mapped = space.Code(f.Addr); mapped { // a trampoline at the start of its page
			return nil, 0, true
		}
	}
	return nil, 0, false
}

// LeafCaller returns the caller of the function at pc if that is still in the
// link register, where a chain of frame pointers misses it.
func (w *Walker) LeafCaller(space Space, pc uint64) (addr uint64, ok bool) {
	link, known := w.register(w.arch.link)
	if !known || w.arch.link == w.arch.pc {
		return 0, false
	}
	table, offset, _ := space.Code(pc)
	if r := table.rule(offset); r == nil || r.link != w.arch.link || r.place(r.link) != nil {
		return 0, false
	}
	frame := Frame{Addr: link}
	_, _, ok = w.locate(space, &frame)
	return frame.Addr, ok
}

func (w *Walker) failure() End {
	if w.beyond {
		return OutOfStack
	}
	return NoRule
}

// follow steps to the caller by r. Only a function that was interrupted can have no frame.
func (w *Walker) follow(r *rule, interrupted bool) End {
	if r.outermost {
		return Complete
	}
	a, sp := w.arch, w.regs[w.arch.sp]
	cfa, ok := w.register(r.cfa.from)
	if cfa += uint64(r.cfa.offset); r.cfa.expression != nil {
		cfa, ok = w.evaluate(r.cfa.expression, 0)
	}
	if !ok || !r.signal && (cfa < sp || cfa == sp && !interrupted) {
		return w.failure()
	}
	known := w.known
	if !interrupted || r.link == a.pc {
		known &^= 1 << r.link // it holds this function's own address
	}
	for i := range r.saved {
		p := &r.saved[i]
		if w.next[i], ok = w.fetch(p, cfa); ok {
			known |= 1 << p.reg
		} else {
			known &^= 1 << p.reg
		}
	}
	w.regs[a.sp] = cfa
	for i := range r.saved {
		w.regs[r.saved[i].reg] = w.next[i]
	}
	if w.known = known | 1<<a.sp; known>>r.link&1 == 0 {
		return w.failure()
	}
	w.set(a.pc, w.regs[r.link])
	return goOn
}

// fetch returns one of the caller's registers.
func (w *Walker) fetch(p *place, cfa uint64) (v uint64, ok bool) {
	addr := cfa + uint64(p.offset)
	switch p.how {
	case atOffset:
	case atExpression:
		if addr, ok = w.evaluate(p.expression, cfa); !ok {
			return 0, false
		}
	case isOffset:
		return addr, true
	case isExpression:
		return w.evaluate(p.expression, cfa)
	case inRegister:
		return w.register(p.from)
	default:
		return 0, false
	}
	// Compilers leave a register's rule in force after an epilogue has popped it.
	if addr < w.base && p.reg != w.arch.pc {
		return w.register(p.reg)
	}
	return w.load(addr)
}

// followFramePointer steps to the caller by the record of two words that the
// frame pointer leads to. A zero ends the stack, if it can be trusted to be one.
func (w *Walker) followFramePointer(trusted bool) End {
	a := w.arch
	fp, known := w.register(a.fp)
	switch {
	case known && fp == 0 && trusted:
		return Complete
	case !known || fp < w.regs[a.sp] || fp%8 != 0 || fp-w.base > maxStackBytes:
		return NoRule
	}
	outer, _ := w.load(fp)
	pc, ok := w.load(fp + 8)
	if !ok {
		return OutOfStack
	}
	w.known, w.looseSP = 0, a.link != a.pc
	w.set(a.fp, outer)
	w.set(a.sp, fp+16)
	w.set(a.pc, pc)
	return goOn
}

// maxStackBytes is the usual limit of a stack. A frame pointer further off is some other value.
const maxStackBytes = 8 << 20

// recoverSP works out the stack pointer of a function whose frame pointer leads
// to where its rule says that the caller's is saved.
func (w *Walker) recoverSP(r *rule) bool {
	a := w.arch
	if r.cfa.from == a.sp && !r.outermost && !r.signal {
		p := r.place(a.fp)
		if p == nil || p.how != atOffset {
			return false
		}
		sp := w.regs[a.fp] - uint64(p.offset+r.cfa.offset)
		if sp < w.regs[a.sp] {
			return false
		}
		w.regs[a.sp] = sp
	}
	w.looseSP = false
	return true
}
