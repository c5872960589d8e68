package dwarfinfo

import (
	"slices"
	"sort"
	"strings"
)

// A lineTable is the outcome of a unit's line number program.
type lineTable struct {
	compDir   string
	dirs      []string
	files     []sourceFile
	rows      []row
	sequences spans[sequence]
}

type sourceFile struct {
	name   string
	dir    uint64
	joined bool // name has become the whole path
}

type row struct {
	addr       uint64
	file, line uint32
}

// A sequence is a run of rows in order of address.
type sequence struct{ first, end int }

// A lineHeader holds what running the program needs (DWARF 5, section 6.2.4).
type lineHeader struct {
	encoding
	end                   uint64
	instructionSize       uint64
	lineBase              int8
	lineRange, opcodeBase uint8
	operands              [256]uint8
}

func (t *lineTable) find(addr uint64) (file string, line int, ok bool) {
	s, ok := t.sequences.find(addr)
	if !ok {
		return "", 0, false
	}
	rows := t.rows[s.first:s.end]
	r := rows[max(0, sort.Search(len(rows), func(i int) bool { return rows[i].addr > addr })-1)]
	return t.file(uint64(r.file)), int(r.line), true
}

func (t *lineTable) file(index uint64) string {
	if index >= uint64(len(t.files)) {
		return ""
	}
	f := &t.files[index]
	if !f.joined && f.name != "" {
		f.joined = true
		// Directory 0 is the compilation's own.
		if f.dir < uint64(len(t.dirs)) {
			f.name = join(t.dirs[f.dir], f.name)
		}
		if f.dir != 0 {
			f.name = join(t.compDir, f.name)
		}
	}
	return f.name
}

func join(dir, name string) string {
	if dir == "" || strings.HasPrefix(name, "/") {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

func (u *unit) lineTable() *lineTable {
	if u.lines != nil {
		return u.lines
	}
	d := u.data
	t := &lineTable{compDir: u.text(u.root.attrs[attrCompDir], &d.info)}
	u.lines = t
	if at := u.root.attrs[attrLines]; at.form != 0 {
		c := d.line.at(at.n)
		if h := t.readHeader(u, &c); d.err == nil {
			t.run(&c, h)
		}
		t.rows = slices.Clone(t.rows)
		t.sequences.sort()
	}
	return t
}

// readHeader leaves c at the start of the program.
func (t *lineTable) readHeader(u *unit, c *cursor) *lineHeader {
	h := &lineHeader{encoding: u.encoding}
	h.end, h.offsetSize = c.initialLength()
	if h.version = int(c.uint(2)); h.version >= 5 {
		c.skip(2) // sizes of an address and a segment
	}
	program := c.uint(h.offsetSize)
	program += c.offset()
	h.instructionSize = uint64(c.u8())
	if h.version >= 4 {
		c.skip(1) // operations in an instruction, for VLIW
	}
	c.skip(1) // whether rows start as statements
	h.lineBase, h.lineRange, h.opcodeBase = int8(c.u8()), c.u8(), c.u8()
	if h.version < 2 || h.version > 5 || h.lineRange == 0 {
		u.data.failf("%s: bad header before offset %#x", c.section.name, c.offset())
	}
	for op := uint8(1); op < h.opcodeBase; op++ {
		h.operands[op] = c.u8()
	}
	if h.version >= 5 {
		for _, dir := range readPaths(u, c, h) {
			t.dirs = append(t.dirs, dir.name)
		}
		t.files = readPaths(u, c, h)
	} else {
		t.readOldPaths(c)
	}
	*c = c.section.at(program)
	return h
}

// readOldPaths reads the lists of DWARF 4, which count from 1.
func (t *lineTable) readOldPaths(c *cursor) {
	d := c.section.data
	t.dirs, t.files = []string{t.compDir}, []sourceFile{{}}
	for name := c.cstring(); len(name) > 0 && d.step(); name = c.cstring() {
		t.dirs = append(t.dirs, string(name))
	}
	for name := c.cstring(); len(name) > 0 && d.step(); name = c.cstring() {
		t.files = append(t.files, sourceFile{name: string(name), dir: c.uleb()})
		_, _ = c.uleb(), c.uleb() // time, size
	}
}

func readPaths(u *unit, c *cursor, h *lineHeader) (paths []sourceFile) {
	const contentPath, contentDir = 1, 2
	columns := make([]struct{ content, form uint64 }, c.u8())
	for i := range columns {
		columns[i].content, columns[i].form = c.uleb(), c.uleb()
	}
	for n := c.uleb(); n > 0 && u.data.spend(len(columns)); n-- {
		var f sourceFile
		start := c.offset()
		for _, column := range columns {
			switch v := h.read(c, form(column.form)); column.content {
			case contentPath:
				f.name = u.text(v, c.section)
			case contentDir:
				f.dir = v.n
			}
		}
		if c.offset() == start {
			break
		}
		paths = append(paths, f)
	}
	return paths
}

// Opcodes (DWARF 5, section 7.22). Those not named here change nothing that we keep.
const (
	opExtended     = 0
	opCopy         = 1
	opAdvancePC    = 2
	opAdvanceLine  = 3
	opSetFile      = 4
	opConstAddPC   = 8
	opFixedAdvance = 9

	extEndSequence = 1
	extSetAddress  = 2
)

func (t *lineTable) run(c *cursor, h *lineHeader) {
	d := c.section.data
	initial := row{file: 1, line: 1}
	r, first := initial, 0
	for c.offset() < h.end && d.step() {
		switch op := c.u8(); {
		case op >= h.opcodeBase:
			op -= h.opcodeBase
			r.addr += uint64(op/h.lineRange) * h.instructionSize
			r.line += uint32(int(h.lineBase) + int(op%h.lineRange))
			t.addRow(r, first)
		case op == opCopy:
			t.addRow(r, first)
		case op == opAdvancePC:
			r.addr += c.uleb() * h.instructionSize
		case op == opAdvanceLine:
			r.line += uint32(c.sleb())
		case op == opSetFile:
			r.file = uint32(c.uleb())
		case op == opConstAddPC:
			r.addr += uint64((255-h.opcodeBase)/h.lineRange) * h.instructionSize
		case op == opFixedAdvance:
			r.addr += c.uint(2)
		case op == opExtended:
			size := c.uleb()
			if size == 0 {
				continue
			}
			switch op := c.u8(); {
			case op == extSetAddress && size <= 9:
				r.addr = c.uint(int(size - 1))
				continue
			case op == extEndSequence:
				if len(t.rows) > first {
					t.sequences.add(t.rows[first].addr, r.addr, sequence{first, len(t.rows)})
				}
				r, first = initial, len(t.rows)
			}
			c.skip(size - 1)
		default:
			for range h.operands[op] {
				c.uleb()
			}
		}
	}
}

// addRow keeps only the last row for an address, and only one that changes the file or line.
func (t *lineTable) addRow(r row, first int) {
	if n := len(t.rows); n > first {
		last := &t.rows[n-1]
		if last.addr == r.addr {
			*last = r
			return
		}
		if last.file == r.file && last.line == r.line {
			return
		}
	}
	t.rows = append(t.rows, r)
}
