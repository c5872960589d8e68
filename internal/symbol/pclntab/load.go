package pclntab

import (
	"bytes"
	"cmp"

	"github.com/perfpipe/perfpipe/internal/symbol/elffile"
)

// Indexes of the words of runtime.moduledata. That of gofunc moves from one
// release to the next, so each word in a range is tried.
const (
	moduleNames     = 1
	moduleMaxPC     = 21
	moduleText      = 22
	moduleGofuncMin = 38
	moduleGofuncMax = 46
)

// IsGo reports whether the file holds Go code.
func IsGo(f *elffile.File) bool {
	return cmp.Or(f.Section(".gopclntab"), f.Section(".go.buildinfo"), f.Section(".note.go.buildid")) != nil
}

// Load returns nil, and no error, if the file has no table in a known format.
func Load(f *elffile.File) (*Table, error) {
	if !IsGo(f) {
		return nil, nil
	}
	// An external linker may merge the table into the last of these.
	s := cmp.Or(f.Section(".gopclntab"), f.Section(".data.rel.ro.gopclntab"), f.Section(".data.rel.ro"))
	if s == nil {
		return nil, nil
	}
	data, err := s.Data()
	if err != nil {
		return nil, err
	}
	var t *Table
	start := 0
	for ; start+4 <= len(data); start += 4 {
		if f.Order.Uint32(data[start:])>>4 == 0x0fffffff {
			if t = newTable(f.Order, data[start:]); t != nil {
				break
			}
		}
	}
	if t == nil {
		return nil, nil
	}
	module, err := t.findModule(f, s.Addr+uint64(start), s.Addr+uint64(len(data)-len(t.names)))
	if module == nil {
		return nil, err
	}
	// These disagree if the linker has moved some of the code, in a very large binary.
	if t.text = t.word(module, moduleText); t.text+uint64(t.entry(t.count)) != t.word(module, moduleMaxPC) {
		return nil, nil
	}

	for i := uint64(moduleGofuncMin); i <= moduleGofuncMax; i++ {
		addr := t.word(module, i)
		home := f.SectionAt(addr)
		if home == nil {
			continue
		}
		// A few reads decide, so that only the right section is brought into memory.
		r, err := home.Open()
		if err != nil {
			return nil, err
		}
		if !t.holdsTrees(func(b []byte, offset uint32) bool {
			n, _ := r.ReadAt(b, int64(addr-home.Addr)+int64(offset))
			return n == len(b)
		}) {
			continue
		}
		if home != s {
			if data, err = home.Data(); err != nil {
				return nil, err
			}
		}
		t.funcData = t.from(data, addr-home.Addr)
		break
	}
	return t, nil
}

// findModule returns the runtime.moduledata that starts with these two addresses, or nil.
func (t *Table) findModule(f *elffile.File, header, names uint64) ([]byte, error) {
	pointer := make([]byte, t.wordSize)
	if t.wordSize == 4 {
		t.order.PutUint32(pointer, uint32(header))
	} else {
		t.order.PutUint64(pointer, header)
	}
	s := cmp.Or(f.Section(".go.module"), f.Section(".noptrdata"))
	if s == nil {
		return nil, nil
	}
	data, err := s.Relocated()
	if err != nil {
		return nil, err
	}
	for {
		i := bytes.Index(data, pointer)
		if i < 0 {
			return nil, nil
		}
		if t.word(data[i:], moduleNames) == names {
			return data[i:], nil
		}
		data = data[i+1:]
	}
}

// holdsTrees reports whether read gives, for a number of functions, an inlining
// tree whose first call has a name and is made by the function itself.
func (t *Table) holdsTrees(read func(b []byte, offset uint32) bool) bool {
	const enough = 32
	call := make([]byte, t.callSize)
	checked := 0
	for i := 0; i < t.count && checked < enough; i++ {
		indexes, tree, ok := t.inlining(t.function(i))
		if !ok {
			continue
		}
		if !read(call, tree) {
			return false
		}
		name, site := uint64(t.u32(call, t.callName)), t.u32(call, t.callSite)
		if name == 0 || name >= uint64(len(t.names)) || t.names[name-1] != 0 ||
			site >= t.entry(i+1)-t.entry(i) || t.value(indexes, site) != -1 {
			return false
		}
		checked++
	}
	return checked > 0
}
