package dwarfinfo

import "slices"

// A unit is a compilation unit, or a partial one that dwz factored out.
type unit struct {
	data *Data
	encoding
	offset, first, end uint64 // of its header, its root entry and the next unit
	abbrevs            *abbrevTable
	root               entry
	base               uint64 // what its address ranges are relative to

	contents *unitIndex // once walked
	lines    *lineTable // once read
}

// Unit types whose headers have more fields (DWARF 5, section 7.5.1).
const (
	unitType         = 2
	unitSkeleton     = 4
	unitSplitCompile = 5
	unitSplitType    = 6
)

// unitOffsets returns where each unit starts.
func (d *Data) unitOffsets() []uint64 {
	if d.offsets == nil {
		d.offsets = []uint64{}
		for offset := uint64(0); offset < d.info.size() && d.step(); {
			d.offsets = append(d.offsets, offset)
			c := d.info.at(offset)
			offset, _ = c.initialLength()
		}
	}
	return d.offsets
}

// unitAround returns the unit that holds an offset of .debug_info, or nil.
func (d *Data) unitAround(offset uint64) *unit {
	offsets := d.unitOffsets()
	i, _ := slices.BinarySearch(offsets, offset)
	if i == 0 {
		return nil
	}
	return d.unitAt(offsets[i-1])
}

func (d *Data) unitAt(offset uint64) *unit {
	u, ok := d.units[offset]
	if !ok && d.err == nil {
		u = d.readUnit(offset)
		d.units[offset] = u
	}
	return u
}

// readUnit reads a unit's header and root entry. It returns nil if the unit is empty or damaged.
func (d *Data) readUnit(offset uint64) *unit {
	u := &unit{data: d, offset: offset}
	c := d.info.at(offset)
	if u.end, u.offsetSize = c.initialLength(); u.end == c.offset() {
		return nil
	}
	var abbrevs uint64
	switch u.version = int(c.uint(2)); u.version {
	case 2, 3, 4:
		abbrevs = c.uint(u.offsetSize)
		u.addressSize = int(c.u8())
	case 5:
		kind := c.u8()
		u.addressSize = int(c.u8())
		abbrevs = c.uint(u.offsetSize)
		switch kind {
		case unitSkeleton, unitSplitCompile:
			c.skip(8)
		case unitType, unitSplitType:
			c.skip(8 + uint64(u.offsetSize))
		}
	default:
		d.failf("%s: unknown version %d at offset %#x", d.info.name, u.version, offset)
	}
	if !d.checkAddressSize(u.addressSize) {
		return nil
	}
	u.first, u.abbrevs = c.offset(), d.abbrevTable(abbrevKey{abbrevs, u.encoding})
	if u.entryAt(u.first, &u.root) == nil {
		return nil
	}
	if u.base, _ = u.address(u.root.attrs[attrLow]); d.err != nil {
		return nil
	}
	return u
}

// A unitIndex is what one walk through a unit leaves.
type unitIndex struct {
	functions spans[*body]
	scopes    spans[uint64] // from the offsets of entries to that of the namespace, type or function around them
}

// A body is a function that has code of its own.
type body struct {
	offset uint64
	calls  *inlinedCalls // once read
}

func isScope(tag uint64) bool {
	switch tag {
	case tagNamespace, tagClass, tagStruct, tagUnion, tagEnum, tagSubprogram:
		return true
	}
	return false
}

// index walks the whole unit, since a function can be defined inside a type inside another function.
func (u *unit) index() *unitIndex {
	if u.contents != nil {
		return u.contents
	}
	x := &unitIndex{}
	type openScope struct {
		offset uint64
		depth  int
		wanted bool // a function is declared somewhere in it
	}
	var open []openScope
	closeScopes := func(depth int, end uint64) {
		for n := len(open); n > 0 && open[n-1].depth >= depth; n-- {
			if s := open[n-1]; s.wanted {
				x.scopes.add(s.offset+1, end, s.offset)
				open[max(n-2, 0)].wanted = true
			}
			open = open[:n-1]
		}
	}
	var e entry
	u.walk(u.first, func(c *cursor, a *abbrev, offset uint64, depth int) {
		closeScopes(depth, offset)
		if a.tag == tagSubprogram && len(open) > 0 {
			open[len(open)-1].wanted = true
		}
		if a.hasChildren && isScope(a.tag) {
			open = append(open, openScope{offset: offset, depth: depth})
		}
		if a.tag != tagSubprogram || !a.hasCode {
			u.skipFields(c, a)
			return
		}
		u.readFields(c, a, &e)
		fn := &body{offset: offset}
		u.eachRange(&e, func(low, high uint64) { x.functions.add(low, high, fn) })
	})
	closeScopes(0, u.end)
	x.functions.sort()
	x.scopes.sort()
	u.contents = x
	return x
}

// inlinedCalls is the tree of the calls inlined into one function, each before those inside it.
type inlinedCalls struct {
	list   []inlinedCall
	ranges []addressRange
}

type inlinedCall struct {
	offset               uint64
	file, line           uint32
	firstRange, endRange uint32
	next                 uint32 // the index of the first later call that is not inside this one
}

type addressRange struct{ low, high uint64 }

func (t *inlinedCalls) covers(call *inlinedCall, addr uint64) bool {
	for _, r := range t.ranges[call.firstRange:call.endRange] {
		if addr >= r.low && addr < r.high {
			return true
		}
	}
	return false
}

// maxInlineDepth is far beyond the hundred or so that templates and iterators reach.
const maxInlineDepth = 1024

func (u *unit) inlinedCalls(fn *body) *inlinedCalls {
	if fn.calls != nil {
		return fn.calls
	}
	t := &inlinedCalls{}
	type openCall struct{ index, depth int }
	var open []openCall
	closeCalls := func(depth int) {
		for n := len(open); n > 0 && open[n-1].depth >= depth; n-- {
			t.list[open[n-1].index].next = uint32(len(t.list))
			open = open[:n-1]
		}
	}
	var e entry
	nested := 0 // the depth of another function that is defined in this one, while inside it
	u.walk(fn.offset, func(c *cursor, a *abbrev, offset uint64, depth int) {
		closeCalls(depth)
		if depth <= nested {
			nested = 0
		}
		if nested == 0 && a.tag == tagSubprogram {
			nested = depth
		}
		if nested != 0 || a.tag != tagInlined || len(open) == maxInlineDepth {
			u.skipFields(c, a)
			return
		}
		u.readFields(c, a, &e)
		call := inlinedCall{offset: offset, file: uint32(e.attrs[attrCallFile].n), line: uint32(e.attrs[attrCallLine].n), firstRange: uint32(len(t.ranges))}
		u.eachRange(&e, func(low, high uint64) { t.ranges = append(t.ranges, addressRange{low, high}) })
		call.endRange = uint32(len(t.ranges))
		open = append(open, openCall{len(t.list), depth})
		t.list = append(t.list, call)
	})
	closeCalls(0)
	fn.calls = t
	return t
}
