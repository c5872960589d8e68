package resolve

import (
	"math"
	"math/bits"

	"github.com/perfpipe/perfpipe/internal/hugepage"
	"github.com/perfpipe/perfpipe/internal/symbol"
)

// A locationKey is an offset in an object.
type locationKey struct {
	offset uint64
	object uint32 // its index times 2, plus 1 for a return address
}

// noObject marks a key that needs no lookup: its offset is its location.
const noObject = math.MaxUint32

func resolved(location int32) locationKey { return locationKey{uint64(location), noObject} }

// A locationTable maps keys to locations by open addressing, four slots to a
// cache line.
type locationTable struct {
	slots []locationSlot
	shift uint
	used  int
}

type locationSlot struct {
	offset   uint64
	object   uint32
	location int32 // in a locationTable plus 1, so that 0 is a free slot
}

func newLocationTable() locationTable {
	const size = 1 << 12
	return locationTable{slots: make([]locationSlot, size), shift: uint(64 - bits.TrailingZeros(size))}
}

func (k locationKey) hash() uint64 { return (k.offset + uint64(k.object)<<40) * 0x9e3779b97f4a7c15 }

// slot returns where k is, or would go.
func (t *locationTable) slot(k locationKey) *locationSlot {
	for i := k.hash() >> (t.shift & 63); ; i++ {
		if s := &t.slots[i&uint64(len(t.slots)-1)]; s.offset == k.offset && s.object == k.object || s.location == 0 {
			return s
		}
	}
}

// get returns None for a new key.
func (t *locationTable) get(k locationKey) int32 { return t.slot(k).location - 1 }

func (t *locationTable) put(k locationKey, location int32) {
	if t.used++; 2*t.used > len(t.slots) {
		old := t.slots
		t.slots, t.shift = hugepage.Make[locationSlot](2*len(old)), t.shift-1
		for _, s := range old {
			if s.location != 0 {
				*t.slot(locationKey{s.offset, s.object}) = s
			}
		}
	}
	*t.slot(k) = locationSlot{k.offset, k.object, location + 1}
}

func (r *Resolver) location(k locationKey) int32 {
	if k.object == noObject {
		return int32(k.offset)
	}
	if location := r.locations.get(k); location != None {
		return location
	}
	return r.newLocation(k)
}

// newLocation looks up the names of a place not seen before.
func (r *Resolver) newLocation(k locationKey) int32 {
	l := Location{Object: int32(k.object >> 1), Symbol: None, Offset: k.offset, Caller: k.object&1 != 0}
	o := r.objects[l.Object]
	location := int32(Unknown)
	if r.frames = o.frames(l.Offset, l.Caller, r.frames[:0]); len(r.frames) > 0 || o.covers(l.Offset) {
		location = r.addLocation(l, r.frames, o.standIn)
	}
	// Garbage in a kernel chain is not worth remembering, and has no bound.
	if location != Unknown {
		r.locations.put(k, location)
	}
	return location
}

func (r *Resolver) addLocation(l Location, frames []symbol.Frame, standIn string) int32 {
	c := &r.catalog
	c.Frames, c.Locations = withRoom(c.Frames, len(frames)+1), withRoom(c.Locations, 1)
	l.firstFrame = int32(len(c.Frames))
	for _, f := range frames {
		l.Symbol = intern(r.names, &c.Names, f.Function)
		c.Frames = append(c.Frames, Frame{
			Name: l.Symbol, Linkage: validText(f.Linkage), File: validText(f.File), Line: int32(f.Line), StartLine: int32(f.StartLine),
		})
	}
	if len(frames) == 0 {
		c.Frames = append(c.Frames, Frame{Name: intern(r.names, &c.Names, standIn)})
	}
	l.frameEnd = int32(len(c.Frames))
	c.Locations = append(c.Locations, l)
	return int32(len(c.Locations) - 1)
}

// withRoom doubles a full slice, where append would copy it again every quarter.
func withRoom[T any](s []T, n int) []T {
	if cap(s)-len(s) >= n {
		return s
	}
	return append(make([]T, 0, 2*len(s)+n), s...)
}
