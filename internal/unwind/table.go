package unwind

import (
	"cmp"
	"sync"
)

const (
	ehFrame    = ".eh_frame"
	debugFrame = ".debug_frame"
)

// A Binary is a 64-bit little-endian ELF file, such as a *symbol.Binary.
type Binary interface {
	// Address returns the link-time address of a file offset.
	Address(offset uint64) (addr uint64, ok bool)
	// Section returns a section's contents and link-time address, or nil.
	Section(name string) (data []byte, addr uint64)
}

// A Table is the call frame information of one binary. Sections are read when
// they are first needed, and the rule for an address is worked out once.
type Table struct {
	arch     *Arch
	binary   Binary
	sections [2]*section
	stubs    func() []stubs
	rules    map[uint64]*rule // by file offset
}

// stubs is one section of the PLT, for which many linkers write no rules.
type stubs struct {
	start, size uint64
	lazy        bool
}

// NewTable returns the table of b.
func NewTable(arch *Arch, b Binary) *Table {
	t := &Table{arch: arch, binary: b, rules: map[uint64]*rule{}}
	t.stubs = sync.OnceValue(func() (found []stubs) {
		for _, name := range [...]string{".plt", ".plt.sec", ".plt.got", ".iplt"} {
			// A static program's .plt has no call of the resolver, which starts by pushing.
			code, addr := b.Section(name)
			lazy := len(code) >= 8 && (le.Uint16(code) == 0x35ff || le.Uint32(code) == 0xa9bf7bf0 || le.Uint32(code[4:]) == 0xa9bf7bf0)
			found = append(found, stubs{addr, uint64(len(code)), lazy})
		}
		return found
	})
	return t
}

// Err returns the first damage that was met. What is intact is used all the same.
func (t *Table) Err() (err error) {
	for _, s := range t.sections {
		if s != nil {
			err = cmp.Or(err, s.damage)
		}
	}
	return err
}

// rule returns the rule at a file offset, or nil. t may be nil.
func (t *Table) rule(offset uint64) *rule {
	if t == nil {
		return nil
	}
	r, ok := t.rules[offset]
	if !ok {
		if addr, loaded := t.binary.Address(offset); loaded {
			r = t.newRule(addr)
			t.rules[offset] = r
		}
	}
	return r
}

func (t *Table) newRule(addr uint64) *rule {
	for i, name := range [...]string{ehFrame, debugFrame} {
		if t.sections[i] == nil {
			s := &section{name: name}
			s.data, s.addr = t.binary.Section(name)
			s.index()
			t.sections[i] = s
		}
		if r := t.sections[i].rule(addr); r != nil {
			return r
		}
	}
	for _, s := range t.stubs() {
		if addr-s.start < s.size {
			return t.arch.stub(addr-s.start, s.lazy)
		}
	}
	return nil
}
