package elffile

import (
	"cmp"
	"debug/elf"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/perfpipe/perfpipe/internal/symbol/frame"
)

const maxSymbolName = 1 << 16

// A Table names addresses from the symbol tables of a binary and its debug file.
type Table struct {
	symbols []symbol // by address, then in the order read
	strings []stringTable
	stubs   []stub
	chosen  map[int]choice // by the index of one of a group of aliases

	hasFunctions bool
}

type symbol struct {
	addr  uint64
	size  uint32
	room  uint32 // to the end of its section
	name  uint32
	outer int32 // the nearest earlier symbol that reaches past addr, or -1
	info  uint8
	table uint8
}

type choice struct {
	outer         int // as in the first of the aliases
	name, linkage string
	size          uint32
}

// HasSymtab reports whether the file has a full symbol table.
func (f *File) HasSymtab() bool { return f.sectionOfKind(elf.SHT_SYMTAB) != nil }

// NewTable reads the full symbol table of full, if it has one, and the
// dynamic symbols and PLT stubs of binary. The two may be the same file.
func NewTable(binary, full *File) (*Table, error) {
	t := &Table{chosen: map[int]choice{}}
	if err := t.add(full, full.sectionOfKind(elf.SHT_SYMTAB)); err != nil {
		return nil, err
	}
	if err := t.add(binary, binary.sectionOfKind(elf.SHT_DYNSYM)); err != nil {
		return nil, err
	}
	t.arrange()
	stubs, err := binary.readStubs()
	if err != nil {
		return nil, err
	}
	t.stubs = stubs
	return t, nil
}

type rawSymbol struct {
	addr, size  uint64
	name        uint32
	section     elf.SectionIndex
	info, other uint8
}

// A rawTable is a symbol table as it is in the file.
type rawTable struct {
	file    *File
	data    []byte
	strings stringTable
	count   uint64
}

func (f *File) readRawTable(s *Section) (t rawTable, err error) {
	if s == nil {
		return t, nil
	}
	if t.data, err = s.Data(); err != nil {
		return t, err
	}
	t.file, t.count = f, uint64(len(t.data))/f.bySize(16, 24)
	t.strings, err = f.stringTable(s.link)
	return t, err
}

func (t *rawTable) at(i uint64) rawSymbol {
	o := t.file.Order
	if t.file.Wide {
		b := t.data[i*24:]
		return rawSymbol{o.Uint64(b[8:]), o.Uint64(b[16:]), o.Uint32(b), elf.SectionIndex(o.Uint16(b[6:])), b[4], b[5]}
	}
	b := t.data[i*16:]
	return rawSymbol{uint64(o.Uint32(b[4:])), uint64(o.Uint32(b[8:])), o.Uint32(b), elf.SectionIndex(o.Uint16(b[14:])), b[12], b[13]}
}

func clamp32(n uint64) uint32 { return uint32(min(n, math.MaxUint32)) }

func (t *Table) add(f *File, s *Section) error {
	raw, err := f.readRawTable(s)
	if err != nil {
		return err
	}
	t.symbols = slices.Grow(t.symbols, int(raw.count))
	for i := range raw.count {
		sym := raw.at(i)
		if sym.name == 0 || sym.section == elf.SHN_UNDEF || sym.section >= elf.SHN_LORESERVE || int(sym.section) >= len(f.sections) {
			continue
		}
		home := &f.sections[sym.section]
		if home.flags&elf.SHF_ALLOC == 0 {
			continue
		}
		switch elf.ST_TYPE(sym.info) {
		case elf.STT_FUNC, elf.STT_GNU_IFUNC:
			t.hasFunctions = true
			if f.Machine == elf.EM_ARM {
				sym.addr &^= 1 // marks Thumb code
			}
		case elf.STT_OBJECT:
		case elf.STT_NOTYPE:
			if !f.isLabel(sym, home, raw.strings) {
				continue
			}
		default:
			continue
		}
		var room uint64
		if end := home.Addr + home.size; sym.addr >= home.Addr && sym.addr < end {
			room = end - sym.addr
		}
		t.symbols = append(t.symbols, symbol{
			addr: sym.addr, size: clamp32(sym.size), room: clamp32(room), name: sym.name,
			outer: int32(len(t.symbols)), info: sym.info, table: uint8(len(t.strings)),
		})
	}
	t.strings = append(t.strings, raw.strings)
	return nil
}

// isLabel reports whether perf would use a symbol that has no type (symbol-elf.c:elf_sym__is_label).
func (f *File) isLabel(sym rawSymbol, home *Section, names stringTable) bool {
	if v := elf.ST_VISIBILITY(sym.other); v == elf.STV_HIDDEN || v == elf.STV_INTERNAL {
		return false
	}
	switch f.Machine {
	case elf.EM_ARM, elf.EM_AARCH64, elf.EM_RISCV:
		// $a, $d, $t and $x only say what kind of bytes follow.
		if names.at(sym.name, 1) == "$" {
			return false
		}
	}
	return strings.Contains(home.name, "text") || strings.Contains(home.name, "data")
}

// arrange sorts the symbols and works out how far each reaches.
func (t *Table) arrange() {
	syms := t.symbols
	// Until the end of this function, outer holds the order of reading.
	slices.SortFunc(syms, func(a, b symbol) int {
		if a.addr != b.addr {
			return cmp.Compare(a.addr, b.addr)
		}
		return cmp.Compare(a.outer, b.outer)
	})

	// A symbol without a size runs up to the next one. Of several at one
	// address perf extends only the last of each table, which so comes to be
	// preferred (symbol.c:symbols__fixup_end). Unlike perf we stop at the end
	// of the section, or _init would lend its name to the PLT.
	next := uint64(math.MaxUint64)
	for i := len(syms) - 1; i >= 0; i-- {
		s, last := &syms[i], true
		if i+1 < len(syms) {
			if after := &syms[i+1]; after.addr != s.addr {
				next = after.addr
			} else {
				last = after.table != s.table
			}
		}
		if s.size == 0 && last {
			s.size = min(s.room, clamp32(next-s.addr))
		}
	}

	for i := range syms {
		outer := int32(i - 1)
		for outer >= 0 && !syms[outer].covers(syms[i].addr) {
			outer = syms[outer].outer
		}
		syms[i].outer = outer
	}
}

func (s *symbol) covers(addr uint64) bool { return addr-s.addr < uint64(s.size) }

// HasFunctions reports whether any function is named, PLT stubs aside.
func (t *Table) HasFunctions() bool { return t.hasFunctions }

// Lookup returns the demangled and the raw name of the symbol that holds a
// link-time address, or two empty strings. Of nested symbols it takes the innermost.
func (t *Table) Lookup(addr uint64) (name, linkage string) {
	if s := t.findStub(addr); s != nil {
		return t.nameStub(s)
	}
	return t.lookupSymbol(addr)
}

func (t *Table) lookupSymbol(addr uint64) (name, linkage string) {
	syms := t.symbols
	i := sort.Search(len(syms), func(i int) bool { return syms[i].addr > addr }) - 1
	for i >= 0 {
		start := syms[i].addr
		c, ok := t.chosen[i]
		if !ok {
			first := sort.Search(i, func(j int) bool { return syms[j].addr >= start })
			end := i + sort.Search(len(syms)-i, func(j int) bool { return syms[i+j].addr > start })
			c = t.choose(syms[first:end])
			c.outer = int(syms[first].outer)
			t.chosen[i] = c
		}
		if addr-start < uint64(c.size) {
			return c.name, c.linkage
		}
		i = c.outer
	}
	return "", ""
}

func (t *Table) linkage(s *symbol) string { return t.strings[s.table].at(s.name, maxSymbolName) }

// choose picks among the symbols at one address as perf does
// (symbol.c:choose_best_symbol). The earlier one wins a tie.
func (t *Table) choose(aliases []symbol) choice {
	var best choice
	var bestRank [5]int
	for i := range aliases {
		s := &aliases[i]
		c := choice{linkage: t.linkage(s), size: s.size}
		c.name = frame.Demangle(c.linkage)
		rank := [...]int{
			oneIf(s.size > 0),
			oneIf(elf.ST_BIND(s.info) != elf.STB_WEAK),
			oneIf(elf.ST_BIND(s.info) == elf.STB_GLOBAL),
			len(strings.TrimLeft(c.name, "_")) - len(c.name),
			len(c.name),
		}
		if i == 0 || slices.Compare(rank[:], bestRank[:]) > 0 {
			best, bestRank = c, rank
		}
	}
	return best
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Find returns the address of the symbol with that raw name. It takes linear time.
func (t *Table) Find(linkage string) (addr uint64, ok bool) {
	for i := range t.symbols {
		if s := &t.symbols[i]; t.strings[s.table].at(s.name, len(linkage)+1) == linkage {
			return s.addr, true
		}
	}
	return 0, false
}
