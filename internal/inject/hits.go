package inject

import (
	"encoding/binary"
	"math"

	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A hitFinder finds the files that samples lead into.
type hitFinder struct {
	model *machine.Model
	// first is called once for each file, with a mapping of it.
	first func(machine.Mapping, machine.Place)

	hit     []bool // by File.Index
	sample  perfdata.Sample
	place   machine.Place
	locator machine.Locator
}

func (h *hitFinder) isHit(f *machine.File) bool { return f.Index < len(h.hit) && h.hit[f.Index] }

func (h *hitFinder) mark(m *machine.Mapping) {
	if m.File != nil && !h.isHit(m.File) {
		h.markNew(m)
	}
}

func (h *hitFinder) markNew(m *machine.Mapping) {
	h.hit = append(h.hit, make([]bool, max(m.File.Index+1-len(h.hit), 0))...)
	h.hit[m.File.Index] = true
	h.first(*m, h.place)
}

func (h *hitFinder) addSample(r perfdata.Record) {
	s, l := &h.sample, &h.locator
	if h.model.Decoder.Sample(r, s) < 0 {
		return // sources hand out only well-formed records
	}
	h.place = h.model.Place(r.Mode(), s)
	l.Reset(h.place, r.Mode())
	if s.Fields.Has(perfdata.SampleIP) {
		l.Find(s.IP)
		h.mark(&l.Mapping)
	}
	h.addChain(s.Callchain)
	for i := 0; i < s.Branches.Len(); i += 3 {
		for _, addr := range [...]uint64{s.Branches.At(i), s.Branches.At(i + 1)} {
			// The core kernel is offered any address, but lies in the upper half.
			if l.FindAnywhere(addr); l.File != nil && (l.File.Kind != machine.KindKernel || addr >= l.File.Start && addr >= 1<<31) {
				h.mark(&l.Mapping)
			}
		}
	}
	if t := h.place.Thread; t != nil && s.RegsUser.ABI != 0 && s.StackUsed > 0 {
		h.addStackCopy(&t.Process.Space)
	}
}

// addDeferred takes the user part of a chain, which comes after its samples.
func (h *hitFinder) addDeferred(r perfdata.Record) {
	trailer, _ := h.model.Decoder.Trailer(r)
	h.place = h.model.Place(r.Mode(), &perfdata.Sample{Stamp: trailer.Stamp, Fields: trailer.Fields})
	h.locator.Reset(h.place, r.Mode())
	_, chain := r.DeferredCallchain()
	h.addChain(chain)
}

func (h *hitFinder) addChain(chain perfdata.Words) {
	l := &h.locator
	if len(chain) > 0 && chain.At(0) < perfdata.ContextMin {
		l.Marker(perfdata.ContextUser) // as in perf
	}
	for ; len(chain) >= 8; chain = chain[8:] {
		switch addr := binary.LittleEndian.Uint64(chain); {
		case addr == perfdata.ContextUserDeferred:
			return // a cookie follows
		case addr >= perfdata.ContextMin:
			l.Marker(addr)
		case !l.Holds(addr):
			l.Find(addr)
			h.mark(&l.Mapping)
		}
	}
}

// addStackCopy takes every value in the registers and the copied stack for a
// return address, so that whoever unwinds the sample later has all it needs.
func (h *hitFinder) addStackCopy(space *machine.Space) {
	low, high := uint64(math.MaxUint64), uint64(0)
	for _, m := range space.Mappings() {
		if !h.isHit(m.File) {
			low, high = min(low, m.Start), m.End
		}
	}
	var last machine.Mapping
	try := func(addr uint64) {
		if low <= addr && addr < high && (addr < last.Start || addr >= last.End) {
			last = space.Find(addr)
			h.mark(&last)
		}
	}
	s := &h.sample
	for i := range s.RegsUser.Values.Len() {
		try(s.RegsUser.Values.At(i))
	}
	const abi32 = 1
	stack := s.Stack[:s.StackUsed]
	for ; s.RegsUser.ABI == abi32 && len(stack) >= 4; stack = stack[4:] {
		try(uint64(binary.LittleEndian.Uint32(stack)))
	}
	for ; low < high && len(stack) >= 8; stack = stack[8:] {
		try(binary.LittleEndian.Uint64(stack))
	}
}

// mapping returns what an MMAP record that has just been applied mapped.
func (h *hitFinder) mapping(r perfdata.Record, m *perfdata.Mmap) machine.Mapping {
	h.place = machine.Place{Machine: h.model.MachineOf(r)}
	if m.Mode != perfdata.ModeKernel && m.Mode != perfdata.ModeGuestKernel {
		h.place.Thread = h.place.Machine.Thread(m.PID, m.TID)
	}
	h.locator.Reset(h.place, m.Mode)
	h.locator.Find(m.Start)
	return h.locator.Mapping
}
