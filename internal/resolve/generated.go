package resolve

import (
	"errors"

	"github.com/perfpipe/perfpipe/internal/jit"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/symbol"
	"github.com/perfpipe/perfpipe/internal/symbol/frame"
)

var errGenerated = errors.New("generated code that no jitdump or /tmp/perf-PID.map names; have the runtime write one, as node --perf-prof does")

// generated returns the location of an address in the locator's mapping if a
// runtime has named it, and else None. caller is 1 for a return address.
func (p *pass) generated(thread *machine.Thread, addr uint64, caller uint32) int32 {
	inside := addr - uint64(caller)
	file, function := p.jit.Find(thread, &p.locator.Mapping, inside, p.sample.Time)
	if function == nil {
		return None
	}
	if file != p.lastJIT.file {
		p.lastJIT.file, p.lastJIT.object = file, p.generatedObject(file, function)
	}
	// Addresses are reused, so that the key is a place in a function.
	key := locationKey{uint64(function.Index)<<32 | (inside - function.Start), uint32(p.lastJIT.object)<<1 | caller}
	location := p.locations.get(key)
	if location == None {
		f := symbol.Frame{Function: frame.Demangle(function.Name), Linkage: function.Name}
		if p.store.Inline() {
			f.File, f.Line = function.Source(inside)
		}
		if p.frames = p.frames[:0]; f.Function != "" {
			p.frames = append(p.frames, f)
		}
		l := Location{Object: p.lastJIT.object, Symbol: None, Offset: addr, Caller: caller != 0}
		location = p.addLocation(l, p.frames, p.objects[l.Object].standIn)
		p.locations.put(key, location)
	}
	return location
}

func (p *pass) generatedObject(file *jit.File, first *jit.Function) int32 {
	id, ok := p.jitIDs[file]
	if !ok {
		mapping := machine.Mapping{Start: first.Start, End: first.Start + uint64(first.Size), Pgoff: first.Start}
		id = p.addObject(objectKey{kind: machine.KindAnonymous, path: validText(file.Path)}, mapping, "")
		p.objects[id].named, p.jitIDs[file] = true, id
	}
	return id
}
