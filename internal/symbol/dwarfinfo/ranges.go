package dwarfinfo

// Kinds of entry in .debug_rnglists (DWARF 5, section 7.25).
const (
	rleEnd = iota
	rleBaseIndex
	rleIndexIndex
	rleIndexLength
	rleOffsetPair
	rleBase
	rleStartEnd
	rleStartLength
)

// eachRange reports the addresses of an entry's code.
func (u *unit) eachRange(e *entry, report func(low, high uint64)) {
	yield := func(low, high uint64) {
		if low < high && u.data.err == nil {
			report(low, high)
		}
	}
	switch list := e.attrs[attrRanges]; {
	case list.form == formRnglistx:
		u.eachInRnglist(u.root.attrs[attrRnglistsBase].n+u.indexed(&u.data.rnglists, attrRnglistsBase, list.n, u.offsetSize), yield)
	case list.form != 0 && u.version >= 5:
		u.eachInRnglist(list.n, yield)
	case list.form != 0:
		u.eachInRanges(list.n, yield)
	default:
		if low, ok := u.address(e.attrs[attrLow]); ok {
			high, ok := u.address(e.attrs[attrHigh])
			if !ok {
				high = low + e.attrs[attrHigh].n
			}
			yield(low, high)
		}
	}
}

func (u *unit) eachInRanges(offset uint64, yield func(low, high uint64)) {
	setsBase := ^uint64(0) >> (64 - 8*u.addressSize)
	base, discarded := u.base, false
	for c := u.data.ranges.at(offset); u.data.step(); {
		switch low, high := c.uint(u.addressSize), c.uint(u.addressSize); {
		case low == 0 && high == 0:
			return
		case low == setsBase:
			base, discarded = high, high <= 1 // GNU ld writes 1 here, as 0 could end the list
		case !discarded:
			yield(base+low, base+high)
		}
	}
}

func (u *unit) eachInRnglist(offset uint64, yield func(low, high uint64)) {
	base := u.base
	for c := u.data.rnglists.at(offset); u.data.step(); {
		switch kind := c.u8(); kind {
		case rleEnd:
			return
		case rleBaseIndex:
			base = u.indexedAddress(c.uleb())
		case rleBase:
			base = c.uint(u.addressSize)
		case rleOffsetPair:
			yield(base+c.uleb(), base+c.uleb())
		case rleIndexIndex:
			yield(u.indexedAddress(c.uleb()), u.indexedAddress(c.uleb()))
		case rleStartEnd:
			yield(c.uint(u.addressSize), c.uint(u.addressSize))
		case rleIndexLength:
			low := u.indexedAddress(c.uleb())
			yield(low, low+c.uleb())
		case rleStartLength:
			low := c.uint(u.addressSize)
			yield(low, low+c.uleb())
		default:
			u.data.failf("%s: unknown entry %#x at offset %#x", c.section.name, kind, c.offset())
		}
	}
}
