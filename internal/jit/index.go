package jit

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"
)

// A Function is one piece of code at one address, from Time on.
type Function struct {
	Name        string
	Start, Time uint64
	Size        uint32
	// Index is its place among those of its file.
	Index uint32

	codeAt uint64 // in a jitdump
	lines  []line // by offset
}

// A line is the source of a function's code from an offset on.
type line struct {
	offset, number uint32
	file           string
}

func (f *Function) end() uint64 { return f.Start + uint64(f.Size) }

// Source returns the file and line of an address in f, or zeros.
func (f *Function) Source(addr uint64) (file string, number int) {
	i := sort.Search(len(f.lines), func(i int) bool { return uint64(f.lines[i].offset) > addr-f.Start })
	if len(f.lines) == 0 {
		return "", 0
	}
	l := f.lines[max(i-1, 0)] // a prologue has no entry
	return l.file, int(l.number)
}

// An index finds the newest function at an address. A function is listed in the
// one or two cells that it touches, on the finest grid whose cells could hold it.
type index struct {
	cells map[uint64][]*Function // by time, and then as they were added
	grids uint8                  // a bit for each that is in use
}

// Cells have 1 KiB on the first grid, and 32 times as much on each next.
func cell(grid int, addr uint64) uint64 { return addr>>(10+5*grid)<<3 | uint64(grid) }

func (x *index) add(f *Function) {
	if x.cells == nil {
		x.cells = map[uint64][]*Function{}
	}
	grid := max(bits.Len32(f.Size-1)-6, 0) / 5
	x.grids |= 1 << grid
	for c := cell(grid, f.Start); c <= cell(grid, f.end()-1); c += 8 {
		list := x.cells[c]
		x.cells[c] = slices.Insert(list, loadedBy(list, f.Time), f)
	}
}

func loadedBy(list []*Function, time uint64) int {
	return sort.Search(len(list), func(i int) bool { return list[i].Time > time })
}

// at returns the function that holds addr at a time, or nil.
func (x *index) at(addr, time uint64) (newest *Function) {
	for grids := x.grids; grids != 0; grids &= grids - 1 {
		list := x.cells[cell(bits.TrailingZeros8(grids), addr)]
		for _, f := range slices.Backward(list[:loadedBy(list, time)]) {
			if addr-f.Start < uint64(f.Size) {
				if newest == nil || f.Time > newest.Time || f.Time == newest.Time && f.Index > newest.Index {
					newest = f
				}
				break
			}
		}
	}
	return newest
}

// unambiguous returns the functions that never shared an address with another.
func unambiguous(functions []*Function) (kept []*Function, dropped int) {
	order := func(a, b *Function) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Size, b.Size), cmp.Compare(a.Name, b.Name))
	}
	slices.SortStableFunc(functions, order)
	functions = slices.CompactFunc(functions, func(a, b *Function) bool { return order(a, b) == 0 })
	var reached uint64
	for i, f := range functions {
		if f.Start >= reached && (i+1 == len(functions) || f.end() <= functions[i+1].Start) {
			kept = append(kept, f)
		}
		reached = max(reached, f.end())
	}
	return kept, len(functions) - len(kept)
}
