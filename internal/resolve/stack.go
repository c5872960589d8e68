package resolve

import (
	"encoding/binary"

	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// resolveStack sets row's leaf and stack from p.sample.
func (p *pass) resolveStack(row *Sample, attr *perfdata.Attr, place machine.Place) {
	b, l := p.out.batch, &p.locator
	row.Leaf, row.stackStart = Unknown, int32(len(b.Stacks))
	l.Reset(place, row.Mode)
	if row.Fields.Has(perfdata.SampleIP) {
		l.Find(row.IP)
		var object int32
		if row.Leaf, object = p.exact(place, row.IP); object != None {
			p.objects[object].samples++
		}
	}
	chain := p.chains.Chain(attr, &p.sample, row.Mode, place)
	if len(chain) > 0 {
		if chain.At(0) < perfdata.ContextMin {
			l.Marker(perfdata.ContextUser) // as in perf
		}
		b.Stacks = p.appendChain(b.Stacks, chain, place)
	}
	if len(b.Stacks) == int(row.stackStart) {
		b.Stacks = append(b.Stacks, row.Leaf)
	}
	row.stackEnd = int32(len(b.Stacks))
	if p.input.Addresses {
		b.addAddresses(chain, row.IP)
	}
}

// exact returns the location and the object of an address that the locator has just found.
func (p *pass) exact(place machine.Place, addr uint64) (location, object int32) {
	l := &p.locator
	if p.jit.Covers(place.Thread, &l.Mapping) {
		if location = p.generated(place.Thread, addr, 0); location != None {
			return location, p.lastJIT.object
		}
	}
	if l.File == nil {
		return Unknown, None
	}
	object = p.object(place)
	return p.location(locationKey{l.Offset(addr), uint32(object) << 1}), object
}

// appendChain is the hottest loop of a conversion.
func (p *pass) appendChain(stack []int32, chain perfdata.Words, place machine.Place) []int32 {
	l := &p.locator
	l.Mapping = machine.Mapping{}
	// Each context starts at an exact address; return addresses follow.
	var object, caller uint32
	generated := false
	for ; len(chain) >= 8; chain = chain[8:] {
		addr := binary.LittleEndian.Uint64(chain)
		if addr >= perfdata.ContextMin {
			if addr == perfdata.ContextUserDeferred {
				break // a cookie follows
			}
			l.Marker(addr)
			caller = 0
			continue
		}
		if !l.Holds(addr) {
			if l.Find(addr); l.File != nil {
				object = uint32(p.object(place)) << 1
			}
			generated = p.jit.Covers(place.Thread, &l.Mapping)
		}
		if generated {
			if location := p.generated(place.Thread, addr, caller); location != None {
				stack, caller = append(stack, location), 1
				continue
			}
		}
		location := int32(Unknown)
		if l.File != nil {
			key := locationKey{l.Offset(addr), object | caller}
			if location = p.locations.get(key); location == None {
				location = p.newLocation(key)
			}
		}
		stack, caller = append(stack, location), 1
	}
	return stack
}
