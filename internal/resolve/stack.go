package resolve

import (
	"encoding/binary"
	"slices"

	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// pending is what the batch's latest samples still need looked up. Many keys
// are looked up together, so that their cache misses overlap.
type pending struct {
	stacks []locationKey // what is to follow in Batch.Stacks
	leaves []locationKey // until then, a Sample's Leaf is an index in here
	first  int           // in Batch.Samples
	found  []int32       // scratch
}

const pendingKeys = 1024

// settle looks up all that is pending.
func (p *pass) settle() {
	b, q := p.out.batch, &p.pending
	b.Stacks, q.found = p.appendLocations(b.Stacks, q.stacks), p.appendLocations(q.found[:0], q.leaves)
	for i := q.first; i < len(b.Samples); i++ {
		b.Samples[i].Leaf = q.found[b.Samples[i].Leaf]
	}
	q.stacks, q.leaves, q.first = q.stacks[:0], q.leaves[:0], len(b.Samples)
}

// resolveStack sets row's leaf and stack from p.sample, pending their lookup.
func (p *pass) resolveStack(row *Sample, attr *perfdata.Attr, place machine.Place) {
	b, l, q := p.out.batch, &p.locator, &p.pending
	leaf, start := resolved(Unknown), len(q.stacks)
	l.Reset(place, row.Mode)
	if row.Fields.Has(perfdata.SampleIP) {
		l.Find(row.IP)
		var object int32
		if leaf, object = p.exact(place, row.IP); object != None {
			p.objects[object].samples++
		}
	}
	chain := p.chains.Chain(attr, &p.sample, row.Mode, place)
	if len(chain) > 0 {
		if chain.At(0) < perfdata.ContextMin {
			l.Marker(perfdata.ContextUser) // as in perf
		}
		q.stacks = p.appendChain(q.stacks, chain, place)
	}
	if len(q.stacks) == start {
		q.stacks = append(q.stacks, leaf)
	}
	row.Leaf, q.leaves = int32(len(q.leaves)), append(q.leaves, leaf)
	row.stackStart, row.stackEnd = int32(len(b.Stacks)+start), int32(len(b.Stacks)+len(q.stacks))
	if p.input.Addresses {
		b.addAddresses(chain, row)
	}
}

// exact returns the key and the object of an address that the locator has just found.
func (p *pass) exact(place machine.Place, addr uint64) (key locationKey, object int32) {
	l := &p.locator
	if p.jit.Covers(place.Thread, &l.Mapping) {
		if location := p.generated(place.Thread, addr, 0); location != None {
			return resolved(location), p.lastJIT.object
		}
	}
	if l.File == nil {
		return resolved(Unknown), None
	}
	object = p.object(place)
	return locationKey{l.Offset(addr), uint32(object) << 1}, object
}

// appendChain appends the key of each address in a call chain.
func (p *pass) appendChain(keys []locationKey, chain perfdata.Words, place machine.Place) []locationKey {
	l := &p.locator
	keys = slices.Grow(keys, chain.Len())
	// Each context starts at an exact address; return addresses follow.
	caller, user := uint32(0), uint32(1)
	for len(chain) >= 8 {
		addr := chain.At(0)
		if chain = chain[8:]; addr == perfdata.ContextUserDeferred {
			break // a cookie follows
		} else if addr >= perfdata.ContextMin {
			l.Marker(addr)
			if caller, user = 0, 0; addr == perfdata.ContextUser {
				user = 1
			}
			continue
		}
		// A call may end its mapping, where that is one generated function.
		if inside := addr - uint64(caller&user); !l.Holds(inside) {
			l.Find(inside)
		}
		location, generated := int32(None), p.jit.Covers(place.Thread, &l.Mapping)
		if generated {
			location = p.generated(place.Thread, addr, caller)
		}
		if location != None || l.File == nil {
			keys, caller = append(keys, resolved(max(location, Unknown))), 1
			continue
		}
		object := uint32(p.object(place)) << 1
		keys, caller = append(keys, locationKey{l.Offset(addr), object | caller}), 1
		if !generated {
			n := callersIn(keys[len(keys):cap(keys)], chain, &l.Mapping, object|1)
			keys, chain = keys[:len(keys)+n], chain[8*n:]
		}
	}
	return keys
}

// callersIn makes the keys of the addresses that chain starts with, as far as
// they are well inside m. Nearly every frame passes through here.
//
//go:noinline
func callersIn(keys []locationKey, chain []byte, m *machine.Mapping, object uint32) (n int) {
	start, size, pgoff := m.Start+1, max(min(m.End, perfdata.ContextMin), m.Start+1)-(m.Start+1), m.Pgoff+1
	for ; n < len(keys) && 8*n+8 <= len(chain); n++ {
		inside := binary.LittleEndian.Uint64(chain[8*n:8*n+8]) - start
		if inside >= size {
			break
		}
		keys[n] = locationKey{inside + pgoff, object}
	}
	return n
}
