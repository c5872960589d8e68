// Package callchain gives a sample its whole call chain, in the kernel's form,
// however its user part was recorded: as registers and a stack copy, as an LBR
// call stack, or by frame pointers.
//
// Every address that is exact, and so no return address, follows a context
// marker. That is the first of each mode and, in the middle of a chain, a signal
// trampoline, the function that it interrupted, and each call of an LBR stack.
package callchain

import (
	"encoding/binary"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/symbol"
	"github.com/perfpipe/perfpipe/internal/unwind"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// abi64 is perfdata.Regs.ABI for a 64-bit task.
const abi64 = 2

// A Builder builds the chains of any number of recordings, one after another.
type Builder struct {
	// InsideCalls moves the return addresses that unwinding finds back by one,
	// into their calls, for readers that look them up as they are.
	InsideCalls bool

	space  space
	walker unwind.Walker
	frames []unwind.Frame
	chain  perfdata.Words
	counts counts
}

type counts struct {
	Complete    uint64 `json:"complete"`
	OutOfStack  uint64 `json:"cut_by_stack_size"`
	NoRule      uint64 `json:"cut_by_missing_rules"`
	Unsupported uint64 `json:"unsupported"`
}

// New returns a builder that takes binaries from store.
func New(store *symbol.Store) *Builder {
	return &Builder{space: space{store: store, tables: map[*symbol.Binary]*table{}}}
}

// Start begins a recording. dir is its directory, if it is one.
func (b *Builder) Start(model *machine.Model, dir string) {
	b.space.model, b.space.dir, b.space.arch, b.space.byFile = model, dir, nil, nil
}

// Supports reports whether the stack copies of attr are of an architecture that can be unwound.
func (b *Builder) Supports(attr *perfdata.Attr) bool { return b.space.archOf(attr) != nil }

// Chain returns the whole chain of s, a sample of attr, which is valid until the next call.
func (b *Builder) Chain(attr *perfdata.Attr, s *perfdata.Sample, mode perfdata.Mode, place machine.Place) perfdata.Words {
	switch {
	case len(s.Branches) > 0 && attr.BranchSampleType&perfdata.BranchCallStack != 0 && !mode.Guest():
		return b.fromBranches(s, mode)
	case s.RegsUser.ABI == 0 || place.Thread == nil: // a kernel thread has no user registers
	case attr.SampleType.Has(perfdata.SampleStackUser):
		return b.fromStack(attr, s, mode, place)
	case s.RegsUser.ABI == abi64 && !mode.Guest():
		return b.withLeafCaller(attr, s, place)
	}
	if mode == perfdata.ModeKernel && s.Callchain.Len() > 0 && s.Callchain.At(0) == perfdata.ContextUser { // --user-callchains
		b.begin(nil, s, mode)
		b.chain = append(b.chain, s.Callchain...)
		return b.chain
	}
	return s.Callchain
}

// split returns the part of a chain before its user marker, and the addresses after it.
func split(chain perfdata.Words) (kernel, user perfdata.Words) {
	if chain.Len() > 0 && chain.At(0) < perfdata.ContextMin {
		return nil, chain
	}
	for i := range chain.Len() {
		if chain.At(i) == perfdata.ContextUser {
			return chain[:8*i], chain[8*i+8:]
		}
	}
	return chain, nil
}

// begin starts a chain with its kernel part, which is at least the sample's own address.
func (b *Builder) begin(kernel perfdata.Words, s *perfdata.Sample, mode perfdata.Mode) {
	b.chain = append(b.chain[:0], kernel...)
	if kernel.Len() < 2 && mode == perfdata.ModeKernel && s.Fields.Has(perfdata.SampleIP) {
		b.chain = b.chain[:0]
		b.add(perfdata.ContextKernel, s.IP)
	}
}

func (b *Builder) add(words ...uint64) {
	for _, w := range words {
		b.chain = binary.LittleEndian.AppendUint64(b.chain, w)
	}
}

// fromBranches reads an LBR call stack: the calls that have not returned, newest first.
func (b *Builder) fromBranches(s *perfdata.Sample, mode perfdata.Mode) perfdata.Words {
	kernel, user := split(s.Callchain)
	b.begin(kernel, s, mode)
	leaf := s.Branches.At(1) // the start of the function that was called last
	if user.Len() > 0 {
		leaf = user.At(0)
	} else if mode == perfdata.ModeUser && s.Fields.Has(perfdata.SampleIP) {
		leaf = s.IP
	}
	b.add(perfdata.ContextUser, leaf)
	for i := 0; i < s.Branches.Len(); i += 3 {
		if from := s.Branches.At(i); int64(from) > 0 { // neither an empty slot nor the kernel's
			b.add(perfdata.ContextUser, from)
		}
	}
	return b.chain
}

func (b *Builder) fromStack(attr *perfdata.Attr, s *perfdata.Sample, mode perfdata.Mode, place machine.Place) perfdata.Words {
	arch := b.space.enter(place, attr)
	var pc uint64
	ok := arch != nil && s.RegsUser.ABI == abi64
	if ok {
		pc, ok = b.walker.Start(arch, attr.SampleRegsUser, s.RegsUser.Values, s.Stack[:s.StackUsed])
	}
	if mode.Guest() {
		// The registers are the hypervisor's, unless the guest took the sample itself.
		if _, _, mapped := b.space.Code(pc); !ok || !mapped || !place.Thread.Process.Machine.Guest {
			return s.Callchain
		}
	}
	if !ok {
		b.counts.Unsupported++
		return s.Callchain
	}
	var end unwind.End
	b.frames, end = b.walker.Walk(&b.space, b.frames[:0])
	// A walk that has lost its way, as where Go switches stacks, can take a pointer
	// for a caller. One that goes on has not: runtimes make live code writable.
	if last := len(b.frames) - 1; last > 0 && end != unwind.Complete && b.space.isData(b.frames[last].Addr) {
		b.frames = b.frames[:last]
	}
	kernel, user := split(s.Callchain)
	switch {
	case end == unwind.Complete:
		b.counts.Complete++
	case user.Len() > len(b.frames): // the kernel followed frame pointers too, and got further
		return s.Callchain
	case end == unwind.OutOfStack:
		b.counts.OutOfStack++
	default:
		b.counts.NoRule++
		b.space.blame(b.frames[len(b.frames)-1].Addr)
	}
	b.begin(kernel, s, mode)
	for _, f := range b.frames {
		if f.Exact {
			b.add(perfdata.ContextUser)
		} else if b.InsideCalls {
			f.Addr--
		}
		b.add(min(f.Addr, perfdata.ContextMin-1))
	}
	return b.chain
}

// withLeafCaller mends a chain of frame pointers on arm64, where perf records
// the link register for the sake of functions that have no frame.
func (b *Builder) withLeafCaller(attr *perfdata.Attr, s *perfdata.Sample, place machine.Place) perfdata.Words {
	_, user := split(s.Callchain)
	if user.Len() == 0 || b.space.enter(place, attr) != unwind.ARM64 {
		return s.Callchain
	}
	b.walker.Start(unwind.ARM64, attr.SampleRegsUser, s.RegsUser.Values, nil)
	caller, ok := b.walker.LeafCaller(&b.space, user.At(0))
	if !ok || user.Len() > 1 && user.At(1) == caller {
		return s.Callchain
	}
	b.chain = append(b.chain[:0], s.Callchain[:len(s.Callchain)-len(user)+8]...)
	b.add(caller)
	b.chain = append(b.chain, user[8:]...)
	return b.chain
}

// Missing returns the binaries that stacks led through and that were not found.
func (b *Builder) Missing() (paths []string) {
	for _, t := range b.space.list {
		if !t.binary.Found() {
			paths = append(paths, t.path)
		}
	}
	return paths
}

// Summarize reports how many stacks were cut short, and why.
func (b *Builder) Summarize(report flow.Reporter) {
	var worst *table
	for _, t := range b.space.list {
		if err := t.Err(); err != nil {
			report.Warnf("%s: %v; stacks may be cut short there", t.path, err)
		}
		if t.cut > 0 && (worst == nil || t.cut > worst.cut) {
			worst = t
		}
	}
	c := b.counts
	if c == (counts{}) {
		return
	}
	report.Stat("unwound_stacks", c)
	all := c.Complete + c.OutOfStack + c.NoRule
	if c.OutOfStack > 0 {
		report.Notef("%d of %d unwound stacks were cut short at the end of their copy; record with a larger --call-graph dwarf,SIZE", c.OutOfStack, all)
	}
	if c.NoRule > 0 {
		where := ""
		if worst != nil {
			where = ", most often in " + worst.path
		}
		report.Notef("%d of %d unwound stacks were cut short in code without unwind rules or frame pointers%s; "+
			"if binaries are missing, pass them with --symfs", c.NoRule, all, where)
	}
	if c.Unsupported > 0 {
		report.Warnf("%d stacks were not unwound: that takes the registers of a 64-bit x86 or Arm task, as --call-graph dwarf records them", c.Unsupported)
	}
}
