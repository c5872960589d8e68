package unwind

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
)

// maxEntryBytes bounds the work for one address. Compilers stay far below it.
const maxEntryBytes = 1 << 20

// A section is an indexed .eh_frame or .debug_frame.
type section struct {
	name   string
	data   []byte
	addr   uint64
	cies   map[uint64]*cie
	fdes   []fde         // by start
	rules  map[int]*rule // by where their instructions end, so that addresses share them
	damage error
}

// A cie is what the entries of many functions have in common.
type cie struct {
	codeAlign uint64
	dataAlign int64
	link      uint64
	encoding  byte
	augmented bool
	signal    bool
	program   reader
}

// An fde is the entry of one function.
type fde struct {
	start    uint64
	size, at uint32
}

// An entry is the framing of a cie or an fde.
type entry struct {
	reader
	empty, isCIE bool
	cieAt        uint64
}

func (s *section) damaged(at uint64) {
	if s.damage == nil {
		s.damage = fmt.Errorf("%s has a damaged entry at offset %#x", s.name, at)
	}
}

func (s *section) entry(at uint64) (e entry, ok bool) {
	r := reader{data: s.data}
	r.take(at)
	length, size := r.unsigned(4), uint64(4)
	if length == math.MaxUint32 {
		length, size = r.unsigned(8), 8
	}
	start := r.at
	if r.take(length); r.bad {
		return e, false
	}
	e = entry{reader: reader{data: s.data[:r.at], at: start}, empty: length == 0}
	if id := e.signed(size); s.name == ehFrame {
		e.isCIE, e.cieAt = id == 0, uint64(start)-id
	} else {
		e.isCIE, e.cieAt = id == math.MaxUint64, id
	}
	return e, true
}

// index reads where every function is, and skips those that it cannot read.
func (s *section) index() {
	s.data, s.cies, s.rules = s.data[:min(len(s.data), math.MaxInt32)], map[uint64]*cie{}, map[int]*rule{}
	for at := uint64(0); at < uint64(len(s.data)); {
		e, ok := s.entry(at)
		if !ok {
			s.damaged(at)
			break
		}
		if !e.empty && !e.isCIE {
			// A linker leaves the entries of discarded functions at address 0 or -1.
			if c, start, size := s.function(&e); c == nil {
				s.damaged(at)
			} else if start != 0 && size <= math.MaxUint32 && start+size > start {
				s.fdes = append(s.fdes, fde{start, uint32(size), uint32(at)})
			}
		}
		at = uint64(len(e.data))
	}
	slices.SortFunc(s.fdes, func(a, b fde) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.at, b.at)) })
}

// function reads an fde up to its instructions. The cie is nil if either is damaged.
func (s *section) function(e *entry) (c *cie, start, size uint64) {
	c, known := s.cies[e.cieAt]
	if !known {
		c = s.readCIE(e.cieAt)
		s.cies[e.cieAt] = c
	}
	if c == nil {
		return nil, 0, 0
	}
	start, size = e.pointer(c.encoding, s.addr), e.pointer(c.encoding&encodingFormat, 0)
	if c.augmented {
		e.block()
	}
	if e.bad || len(e.data)-e.at > maxEntryBytes {
		return nil, 0, 0
	}
	return c, start, size
}

func (s *section) readCIE(at uint64) *cie {
	const maxCIEBytes = 1 << 10
	e, ok := s.entry(at)
	if !ok || !e.isCIE || len(e.data)-e.at > maxCIEBytes {
		return nil
	}
	version, augmentation := e.byte(), e.text()
	if version == 0 || version > 4 || version == 4 && e.unsigned(2) != 8 { // addresses of 8 bytes, no segments
		return nil
	}
	c := &cie{codeAlign: e.uleb(), dataAlign: e.sleb()}
	if version == 1 {
		c.link = uint64(e.byte())
	} else {
		c.link = e.uleb()
	}
	var data reader
	for i, letter := range augmentation {
		switch {
		case letter == 'z' && i == 0:
			c.augmented, data.data = true, e.block()
		case letter == 'S':
			c.signal = true
		case !c.augmented:
			return nil
		case letter == 'R':
			c.encoding = data.byte()
		case letter == 'L':
			data.byte()
		case letter == 'P':
			data.pointer(data.byte()&encodingFormat, 0)
		}
	}
	if c.program = e.reader; e.bad || data.bad || c.link >= maxRegs {
		return nil
	}
	return c
}

// rule returns the rule at a link-time address, or nil.
func (s *section) rule(addr uint64) *rule {
	i := sort.Search(len(s.fdes), func(i int) bool { return s.fdes[i].start > addr }) - 1
	if i < 0 || addr-s.fdes[i].start >= uint64(s.fdes[i].size) {
		return nil
	}
	at := uint64(s.fdes[i].at)
	e, _ := s.entry(at)
	c, start, _ := s.function(&e)
	p := program{cie: c, base: s.addr, location: start, target: addr}
	if !p.run(&e.reader) {
		s.damaged(at)
		return nil
	}
	if s.rules[e.at] == nil {
		s.rules[e.at] = p.rule()
	}
	return s.rules[e.at]
}
