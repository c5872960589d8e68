// Package dwarfinfo finds the inlined frames, file and line of an address in
// DWARF 2 to 5.
//
// It stands in for debug/dwarf, which needs every section whole in memory,
// parses every abbreviation table first and allocates for every entry. Here a
// compilation unit is read when an address first falls in it, and a function's
// inlined calls when one falls in that function.
//
// Damaged data gives an error for the addresses that need it. All the work
// done on a file, and so its memory, is bounded by a multiple of its size.
package dwarfinfo

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/perfpipe/perfpipe/internal/symbol/frame"
)

// Sections opens a section by its name. It returns a zero Section for one that the file lacks.
type Sections func(name string) (Section, error)

// Data is the debug information of one file.
type Data struct {
	*status
	order binary.ByteOrder
	open  Sections
	alt   *Data // or nil

	info, abbrev, line, aranges, ranges, rnglists, addr, str, lineStr, strOffsets section

	abbrevs map[abbrevKey]*abbrevTable
	layouts map[string]*abbrev
	units   map[uint64]*unit // by offset
	offsets []uint64         // of all units, once listed
	names   map[uint64]function

	listed, unlisted         spans[uint64] // units that .debug_aranges has, and the others
	readListed, readUnlisted bool
}

// A status is shared by a file and its supplement. The first error sticks
// until the end of the lookup, and makes every read give zero.
type status struct {
	err    error
	budget int64
}

const (
	baseBudget    = 1 << 16
	budgetPerByte = 8
)

var errBudget = errors.New("its entries refer to the same data far more often than a compiler's do")

func (s *status) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *status) failf(format string, args ...any) { s.fail(fmt.Errorf(format, args...)) }

// step accounts for one turn of a loop, and reports whether to take it.
func (s *status) step() bool { return s.spend(1) }

func (s *status) spend(n int) bool {
	if s.budget -= int64(n); s.budget < 0 {
		s.fail(errBudget)
	}
	return s.err == nil
}

// New reads nothing yet. alt gives the sections of the supplementary file
// that dwz makes, and may be nil.
func New(order binary.ByteOrder, sections, alt Sections) *Data {
	s := &status{budget: baseBudget}
	d := newData(s, order, sections)
	if alt != nil {
		d.alt = newData(s, order, alt)
	}
	return d
}

func newData(s *status, order binary.ByteOrder, open Sections) *Data {
	d := &Data{
		status: s, order: order, open: open,
		abbrevs: map[abbrevKey]*abbrevTable{}, layouts: map[string]*abbrev{},
		units: map[uint64]*unit{}, names: map[uint64]function{},
	}
	for name, sec := range map[string]*section{
		"info": &d.info, "abbrev": &d.abbrev, "line": &d.line, "aranges": &d.aranges, "ranges": &d.ranges,
		"rnglists": &d.rnglists, "addr": &d.addr, "str": &d.str, "line_str": &d.lineStr, "str_offsets": &d.strOffsets,
	} {
		*sec = section{data: d, name: ".debug_" + name}
	}
	return d
}

// Frames appends the frames at a link-time address to dst, innermost first.
// The last has no name if the address has a line but no function, as in
// assembly. On an error nothing is appended.
func (d *Data) Frames(addr uint64, dst []frame.Frame) ([]frame.Frame, error) {
	d.err = nil
	frames := dst
	if u := d.unitOf(addr); u != nil {
		frames = u.frames(addr, dst)
	}
	if d.err != nil {
		return dst, d.err
	}
	return frames, nil
}

func (u *unit) frames(addr uint64, dst []frame.Frame) []frame.Frame {
	lines := u.lineTable()
	file, line, hasLine := lines.find(addr)
	fn, ok := u.index().functions.find(addr)
	if !ok {
		if hasLine {
			dst = append(dst, frame.Frame{File: file, Line: line})
		}
		return dst
	}

	first := len(dst)
	dst = append(dst, u.data.function(u, fn.offset, 0).frame())
	calls := u.inlinedCalls(fn)
	for i, end := 0, len(calls.list); i < end; {
		call := &calls.list[i]
		if !calls.covers(call, addr) {
			i = int(call.next)
			continue
		}
		caller := &dst[len(dst)-1]
		caller.File, caller.Line = lines.file(uint64(call.file)), int(call.line)
		dst = append(dst, u.data.function(u, call.offset, 0).frame())
		i, end = i+1, int(call.next)
	}
	leaf := &dst[len(dst)-1]
	leaf.File, leaf.Line = file, line

	// An inlined function is nameless if the supplementary file is missing.
	inlined := slices.DeleteFunc(dst[first+1:], func(f frame.Frame) bool { return f.Function == "" })
	dst = dst[:first+1+len(inlined)]
	slices.Reverse(dst[first:])
	return dst
}

// unitOf returns the unit whose code holds addr, or nil.
func (d *Data) unitOf(addr uint64) *unit {
	if !d.readListed {
		d.readListed = true
		d.readAranges()
	}
	offset, ok := d.listed.find(addr)
	if !ok {
		// Clang and Go write no .debug_aranges, and their units may be linked with some that do.
		if !d.readUnlisted {
			d.readUnlisted = true
			d.readUnitRanges()
		}
		if offset, ok = d.unlisted.find(addr); !ok {
			return nil
		}
	}
	return d.unitAt(offset)
}

func (d *Data) readAranges() {
	defer d.listed.sort()
	for c := d.aranges.at(0); c.offset() < d.aranges.size() && d.step(); {
		start := c.offset()
		end, offsetSize := c.initialLength()
		c.skip(2) // version
		unit := c.uint(offsetSize)
		size := int(c.u8())
		if !d.checkAddressSize(size) {
			return
		}
		c.skip(1) // segment size
		c.skip(-(c.offset() - start) % uint64(2*size))
		for c.offset()+uint64(2*size) <= end && d.step() {
			low := c.uint(size)
			d.listed.add(low, low+c.uint(size), unit)
		}
		c = d.aranges.at(end)
	}
}

// maxIdleAbbrevs bounds the tables kept while going through units of which few will be hit.
const maxIdleAbbrevs = 16

func (d *Data) readUnitRanges() {
	defer d.unlisted.sort()
	listed := map[uint64]bool{}
	for _, s := range d.listed {
		listed[s.value] = true
	}
	offsets := d.unitOffsets()
	// One damaged unit should not hide the rest.
	failure := d.err
	for _, offset := range offsets {
		if listed[offset] {
			continue
		}
		d.err = nil
		if u := d.readUnit(offset); u != nil {
			u.eachRange(&u.root, func(low, high uint64) { d.unlisted.add(low, high, offset) })
		}
		if failure == nil {
			failure = d.err
		}
		if len(d.abbrevs) > maxIdleAbbrevs {
			clear(d.abbrevs)
		}
	}
	d.err = failure
}
