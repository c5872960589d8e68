package elffile

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"math/bits"
	"slices"
	"sort"

	"github.com/perfpipe/perfpipe/internal/symbol/frame"
)

// A stub is a PLT entry. Each is named by decoding which GOT slot it jumps
// through: counting entries, as perf 6.1 does, goes wrong with IFUNCs, IBT and BTI.
type stub struct {
	addr, size uint64
	slot       uint64
	callee     callee
	name       string // once demangled
}

// A callee is what a dynamic relocation puts in a GOT slot.
type callee struct {
	linkage  string
	resolver uint64 // the address of an IFUNC, which has no name here
}

// A stubDecoder finds the stubs in the code of one section, which is at addr.
type stubDecoder func(code []byte, addr uint64) []stub

func (f *File) stubDecoder() stubDecoder {
	switch f.Machine {
	case elf.EM_X86_64, elf.EM_386:
		return f.x86Stubs
	case elf.EM_AARCH64:
		return arm64Stubs
	case elf.EM_ARM:
		return armStubs
	}
	return nil
}

func (f *File) readStubs() ([]stub, error) {
	decode := f.stubDecoder()
	if decode == nil {
		return nil, nil
	}
	var stubs []stub
	for _, name := range []string{".plt", ".plt.sec", ".plt.got", ".iplt"} {
		if s := f.Section(name); s != nil {
			code, err := s.Data()
			if err != nil {
				return nil, err
			}
			stubs = append(stubs, decode(code, s.Addr)...)
		}
	}
	if len(stubs) == 0 {
		return nil, nil
	}
	callees := make(map[uint64]callee, len(stubs))
	for _, s := range stubs {
		callees[s.slot] = callee{}
	}
	if err := f.fillCallees(callees); err != nil {
		return nil, err
	}
	for i := range stubs {
		stubs[i].callee = callees[stubs[i].slot]
	}
	stubs = slices.DeleteFunc(stubs, func(s stub) bool { return s.callee == callee{} })
	slices.SortFunc(stubs, func(a, b stub) int { return cmp.Compare(a.addr, b.addr) })
	return stubs, nil
}

// fillCallees sets the value of each GOT slot that is a key of callees.
func (f *File) fillCallees(callees map[uint64]callee) error {
	symbols, err := f.readRawTable(f.sectionOfKind(elf.SHT_DYNSYM))
	if err != nil {
		return err
	}
	missing := len(callees)
	for _, name := range []string{".rela.plt", ".rel.plt", ".rela.iplt", ".rela.dyn", ".rel.dyn"} {
		s := f.Section(name)
		if s == nil || missing == 0 {
			continue
		}
		err := s.eachRelocation(func(r relocation) {
			if _, wanted := callees[r.addr]; !wanted {
				return
			}
			missing--
			if r.symbol == 0 {
				callees[r.addr] = callee{resolver: r.addend}
			} else if r.symbol < symbols.count {
				callees[r.addr] = callee{linkage: symbols.strings.at(symbols.at(r.symbol).name, maxSymbolName)}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *File) x86Stubs(code []byte, addr uint64) []stub {
	var got uint64
	if s := cmp.Or(f.Section(".got.plt"), f.Section(".got")); s != nil {
		got = s.Addr
	}
	var stubs []stub
	// Entries take 8 or 16 bytes. The short ones end in a two-byte no-op.
	for at, size := 0, 0; at+8 <= len(code); at += size {
		entry := code[at:min(at+16, len(code))]
		size = len(entry)
		if entry[0] == 0xff && entry[6] == 0x66 && entry[7] == 0x90 {
			size = 8
		}
		jump := entry
		if bytes.HasPrefix(jump, []byte{0xf3, 0x0f, 0x1e}) { // endbr
			jump = jump[4:]
		}
		if len(jump) >= 6 && jump[0] == 0x41 && jump[1] == 0xbb { // mov $index, %r11d, from mold
			jump = jump[6:]
		}
		jump = bytes.TrimPrefix(jump, []byte{0xf2}) // bnd
		if len(jump) < 6 || jump[0] != 0xff {
			continue
		}
		operand := uint64(int32(binary.LittleEndian.Uint32(jump[2:])))
		s := stub{addr: addr + uint64(at), size: uint64(size)}
		switch {
		case jump[1] == 0x25 && f.Machine == elf.EM_X86_64: // jmp *operand(%rip)
			s.slot = s.addr + uint64(len(entry)-len(jump)+6) + operand
		case jump[1] == 0x25: // jmp *operand
			s.slot = uint64(uint32(operand))
		case jump[1] == 0xa3: // jmp *operand(%ebx)
			s.slot = got + operand
		default:
			continue
		}
		stubs = append(stubs, s)
	}
	return stubs
}

func arm64Stubs(code []byte, addr uint64) []stub {
	const bti = 0xd503245f
	word := func(at int) uint32 { return binary.LittleEndian.Uint32(code[at:]) }
	var stubs []stub
	for at := 0; at+8 <= len(code); at += 4 {
		adrp, ldr := word(at), word(at+4)
		if adrp&0x9f00001f != 0x90000010 || ldr&0xffc003ff != 0xf9400211 { // adrp x16, page; ldr x17, [x16, offset]
			continue
		}
		pages := int64(int32((adrp>>5&0x7ffff<<2|adrp>>29&3)<<11) >> 11)
		s := stub{addr: addr + uint64(at)}
		s.slot = s.addr&^0xfff + uint64(pages<<12) + uint64(ldr>>10&0xfff)*8
		if at >= 4 && word(at-4) == bti {
			s.addr -= 4
		}
		if n := len(stubs); n > 0 {
			stubs[n-1].size = s.addr - stubs[n-1].addr
		}
		s.size = min(24, addr+uint64(len(code))-s.addr)
		stubs = append(stubs, s)
	}
	return stubs
}

func armStubs(code []byte, addr uint64) []stub {
	word := func(at int) uint32 { return binary.LittleEndian.Uint32(code[at:]) }
	immediate := func(op uint32) uint32 { return bits.RotateLeft32(op&0xff, -2*int(op>>8&0xf)) }
	var stubs []stub
	for at := 0; at+8 <= len(code); at += 4 {
		if word(at)>>12 != 0xe28fc { // add ip, pc, #n
			continue
		}
		start := at
		slot := uint32(addr) + uint32(at) + 8 + immediate(word(at))
		for at += 4; at+8 <= len(code) && word(at)>>12 == 0xe28cc; at += 4 { // add ip, ip, #n
			slot += immediate(word(at))
		}
		if word(at)>>12 == 0xe5bcf { // ldr pc, [ip, #n]!
			stubs = append(stubs, stub{addr: addr + uint64(start), size: uint64(at + 4 - start), slot: uint64(slot + word(at)&0xfff)})
		}
	}
	return stubs
}

func (t *Table) findStub(addr uint64) *stub {
	i := sort.Search(len(t.stubs), func(i int) bool { return t.stubs[i].addr > addr }) - 1
	if i < 0 || addr-t.stubs[i].addr >= t.stubs[i].size {
		return nil
	}
	return &t.stubs[i]
}

func (t *Table) nameStub(s *stub) (name, linkage string) {
	if s.name == "" {
		if s.callee.linkage == "" {
			if _, s.callee.linkage = t.lookupSymbol(s.callee.resolver); s.callee.linkage == "" {
				return "", ""
			}
		}
		s.name = frame.Demangle(s.callee.linkage) + "@plt"
		s.callee.linkage += "@plt"
	}
	return s.name, s.callee.linkage
}
