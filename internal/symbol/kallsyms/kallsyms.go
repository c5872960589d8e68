// Package kallsyms parses the text of /proc/kallsyms, or of a System.map, and
// names addresses from it as perf does.
//
// The addresses are those of the boot that the text came from. Relating them
// to a recording is the caller's job.
package kallsyms

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"
)

// ErrRestricted reports a table that was read without the right to see addresses.
var ErrRestricted = errors.New("all its addresses are zero: read it as root, or set the sysctl kernel.kptr_restrict to 0 and kernel.perf_event_paranoid to 1 or less")

const (
	// MaxBytes is some thirty times the table of a distribution's kernel.
	MaxBytes = 512 << 20
	maxLine  = 64 << 10
	pageSize = 4096
)

// A Table holds the symbols of a kernel and its modules.
type Table struct {
	Core    *Symbols
	Modules map[string]*Symbols // by name, without brackets

	// Skipped counts the lines that were not understood, and FirstSkipped is the number of the first.
	Skipped, FirstSkipped int
}

// Symbols are those of the core kernel or of one module.
type Symbols struct {
	// FirstText and LastText are the addresses of the first and the last function, or zero.
	FirstText, LastText uint64

	entries []entry // by address, then in the order read
	names   string
}

type entry struct {
	addr   uint64
	name   uint32
	length uint16
	text   bool
}

type parser struct {
	table      Table
	names      strings.Builder
	current    *Symbols
	module     string
	anyAddress bool
}

// Parse reads a table. It accepts any line ending, blank lines, upper-case hex and a byte-order mark.
func Parse(r io.Reader) (*Table, error) {
	p := parser{table: Table{Core: &Symbols{}, Modules: map[string]*Symbols{}}}
	p.current = p.table.Core
	limited := &io.LimitedReader{R: r, N: MaxBytes}
	lines := bufio.NewScanner(limited)
	lines.Buffer(make([]byte, maxLine), maxLine)
	lines.Split(splitLines)
	for number := 1; lines.Scan(); number++ {
		line := lines.Bytes()
		if number == 1 {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
		}
		if line = bytes.TrimSpace(line); len(line) > 0 && !p.parseLine(line) {
			p.table.Skipped++
			p.table.FirstSkipped = cmp.Or(p.table.FirstSkipped, number)
		}
	}
	const format = `expected lines like "ffffffff81000000 T _text", uncompressed`
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, errors.New("it is not text: " + format)
	case err != nil:
		return nil, err
	case limited.N == 0:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxBytes>>20)
	case p.names.Len() == 0:
		return nil, errors.New("it has no symbols: " + format)
	case !p.anyAddress:
		return nil, ErrRestricted
	}
	p.table.Core.finish(p.names.String())
	for _, m := range p.table.Modules {
		m.finish(p.names.String())
	}
	return &p.table, nil
}

// splitLines is bufio.ScanLines for which a lone CR also ends a line.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	searched := line
	if advance == 0 {
		searched = bytes.TrimSuffix(data, []byte("\r"))
	}
	if i := bytes.IndexByte(searched, '\r'); i >= 0 {
		return i + 1, data[:i], nil
	}
	return advance, line, err
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func skipBlanks(b []byte) []byte {
	for len(b) > 0 && isBlank(b[0]) {
		b = b[1:]
	}
	return b
}

const notHex = 0xff

var hexValue = func() (t [256]byte) {
	for i := range t {
		t[i] = notHex
	}
	for i := range byte(16) {
		t["0123456789abcdef"[i]], t["0123456789ABCDEF"[i]] = i, i
	}
	return t
}()

// parseLine takes "ADDRESS TYPE NAME [MODULE]".
func (p *parser) parseLine(line []byte) bool {
	var addr uint64
	n := 0
	for ; n < len(line) && hexValue[line[n]] != notHex; n++ {
		addr = addr<<4 | uint64(hexValue[line[n]])
	}
	rest := skipBlanks(line[n:])
	if n == 0 || n > 16 || len(rest) < 3 || !isBlank(line[n]) || !isBlank(rest[1]) {
		return false
	}
	kind, name := rest[0]|0x20, skipBlanks(rest[2:])
	var module []byte
	if name[len(name)-1] == ']' {
		if i := bytes.LastIndexByte(name, '['); i > 0 && isBlank(name[i-1]) {
			name, module = bytes.TrimSpace(name[:i]), name[i+1:len(name)-1]
		}
	}
	// These are the types that perf takes; a name starting with $ is an Arm mapping symbol.
	text := kind == 't' || kind == 'w'
	if !text && kind != 'd' && kind != 'b' || len(name) == 0 || name[0] == '$' {
		return true
	}
	if string(module) != p.module {
		p.enter(string(module))
	}
	p.anyAddress = p.anyAddress || addr != 0
	// Doubling wastes less than append's growth does on the way to several megabytes.
	if e := p.current.entries; len(e) == cap(e) {
		p.current.entries = slices.Grow(e, len(e)+1)
	}
	p.current.entries = append(p.current.entries, entry{addr, uint32(p.names.Len()), uint16(len(name)), text})
	p.names.Grow(len(name))
	p.names.Write(name)
	return true
}

func (p *parser) enter(module string) {
	p.module, p.current = module, p.table.Core
	if module == "" {
		return
	}
	if p.table.Modules[module] == nil {
		p.table.Modules[module] = &Symbols{}
	}
	p.current = p.table.Modules[module]
}

func (s *Symbols) finish(names string) {
	s.names = names
	byAddress := func(a, b entry) int {
		if a.addr != b.addr {
			return cmp.Compare(a.addr, b.addr)
		}
		return cmp.Compare(a.name, b.name)
	}
	if !slices.IsSortedFunc(s.entries, byAddress) {
		slices.SortFunc(s.entries, byAddress)
	}
	// Per-CPU variables have offsets for addresses, and the last would cover all that is below the code.
	for len(s.entries) > 0 && !s.entries[0].text {
		s.entries = s.entries[1:]
	}
	for _, e := range s.entries {
		if e.text {
			s.FirstText, s.LastText = s.entries[0].addr, e.addr
		}
	}
}

func (s *Symbols) name(e entry) string { return s.names[e.name:][:e.length] }

// Lookup returns the name of the symbol that holds addr, or "".
//
// The table has no sizes, so a symbol runs up to the next, and the last to the
// end of the following page. Of aliases, the one listed last is taken, since
// perf gives the others a size of zero (symbol.c:symbols__fixup_end).
func (s *Symbols) Lookup(addr uint64) string {
	i := sort.Search(len(s.entries), func(i int) bool { return s.entries[i].addr > addr }) - 1
	if i < 0 {
		return ""
	}
	e := s.entries[i]
	if i == len(s.entries)-1 && addr-e.addr >= -e.addr%pageSize+pageSize {
		return ""
	}
	return s.name(e)
}

// Find returns the address of the symbol with that name. It takes linear time.
func (s *Symbols) Find(name string) (addr uint64, ok bool) {
	for _, e := range s.entries {
		if s.name(e) == name {
			return e.addr, true
		}
	}
	return 0, false
}
