package jit

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"io"
	"slices"
)

var le = binary.LittleEndian

// textAt is where an image's code starts, in the file and in memory.
const textAt = 256

// An Image is one ELF file with the names, code and lines of a jitdump's
// functions, one after another. The same functions give the same bytes.
type Image struct {
	BuildID string

	head, tail []byte
	functions  []*Function       // less those that were only moved
	offsets    map[uint64]uint64 // by codeAt
	textEnd    uint64
}

// Image lays out functions that Read has returned for a jitdump.
func (f *File) Image(functions []*Function) *Image {
	img := &Image{offsets: map[uint64]uint64{}, textEnd: textAt}
	// The times tell one run from another, so that the code need not be read for an id.
	id := sha256.New()
	for _, fn := range functions {
		id.Write(appendAll([]byte(fn.Name), fn.Start, fn.Time, fn.Size, fn.codeAt))
		if _, ok := img.offsets[fn.codeAt]; !ok {
			img.offsets[fn.codeAt], img.functions = img.textEnd, append(img.functions, fn)
			img.textEnd += uint64(fn.Size)
		}
	}
	sum := id.Sum(nil)[:20]
	img.BuildID = hex.EncodeToString(sum)
	img.layOut(f.parser.(*dumpParser).machine, sum)
	return img
}

// Offset returns where in the image a function's code is.
func (img *Image) Offset(f *Function) uint64 { return img.offsets[f.codeAt] }

// Reader returns the image's bytes, with the code from the open jitdump.
func (img *Image) Reader(dump io.ReaderAt) io.Reader {
	parts := []io.Reader{bytes.NewReader(img.head)}
	for _, f := range img.functions {
		parts = append(parts, io.NewSectionReader(dump, int64(f.codeAt), int64(f.Size)))
	}
	return io.MultiReader(append(parts, bytes.NewReader(img.tail))...)
}

// appendAll encodes values of a fixed size, and slices of them.
func appendAll(b []byte, values ...any) []byte {
	for _, v := range values {
		b, _ = binary.Append(b, le, v)
	}
	return b
}

func appendString(b []byte, s string) []byte { return append(append(b, s...), 0) }

func (img *Image) layOut(machine uint16, id []byte) {
	const (
		headerSize, segmentSize, sectionSize, symbolSize = 64, 56, 64, 24
		noteAt, noteBuildID                              = headerSize + 2*segmentSize, 3
		textIndex, stringsIndex                          = 1, 3
	)
	note := appendAll(nil, uint32(4), uint32(len(id)), uint32(noteBuildID), []byte("GNU\x00"), id)
	symbols, names := make([]byte, symbolSize), []byte{0}
	for _, f := range img.functions {
		symbols = appendAll(symbols, elf.Sym64{
			Name: uint32(len(names)), Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), Shndx: textIndex, Value: img.Offset(f), Size: uint64(f.Size),
		})
		names = appendString(names, f.Name)
	}

	sections, sectionNames := make([]elf.Section64, 1), []byte{0}
	pad := func() { img.tail = append(img.tail, make([]byte, -(img.textEnd+uint64(len(img.tail)))%8)...) }
	add := func(name string, kind elf.SectionType, s elf.Section64, data *[]byte) {
		s.Name, s.Type, s.Addralign = uint32(len(sectionNames)), uint32(kind), max(s.Addralign, 1)
		if sectionNames = appendString(sectionNames, name); data != nil {
			pad()
			s.Off, s.Size = img.textEnd+uint64(len(img.tail)), uint64(len(*data))
			img.tail = append(img.tail, *data...)
		}
		sections = append(sections, s)
	}
	add(".text", elf.SHT_PROGBITS, elf.Section64{Flags: uint64(elf.SHF_ALLOC | elf.SHF_EXECINSTR), Addr: textAt, Off: textAt, Size: img.textEnd - textAt}, nil)
	add(".symtab", elf.SHT_SYMTAB, elf.Section64{Link: stringsIndex, Info: 1, Addralign: 8, Entsize: symbolSize}, &symbols)
	add(".strtab", elf.SHT_STRTAB, elf.Section64{}, &names)
	add(".note.gnu.build-id", elf.SHT_NOTE, elf.Section64{Flags: uint64(elf.SHF_ALLOC), Addr: noteAt, Off: noteAt, Size: uint64(len(note)), Addralign: 4}, nil)
	if slices.ContainsFunc(img.functions, func(f *Function) bool { return len(f.lines) > 0 }) {
		abbreviations, info := img.compileUnit()
		lines := img.lineTable()
		add(".debug_abbrev", elf.SHT_PROGBITS, elf.Section64{}, &abbreviations)
		add(".debug_info", elf.SHT_PROGBITS, elf.Section64{}, &info)
		add(".debug_line", elf.SHT_PROGBITS, elf.Section64{}, &lines)
	}
	add(".shstrtab", elf.SHT_STRTAB, elf.Section64{}, &sectionNames)
	pad()

	header := elf.Header64{
		Type: uint16(elf.ET_DYN), Machine: machine, Version: uint32(elf.EV_CURRENT), Ehsize: headerSize,
		Phoff: headerSize, Phentsize: segmentSize, Phnum: 2,
		Shoff: img.textEnd + uint64(len(img.tail)), Shentsize: sectionSize, Shnum: uint16(len(sections)), Shstrndx: uint16(len(sections) - 1),
	}
	copy(header.Ident[:], append([]byte(elf.ELFMAG), byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)))
	img.head = appendAll(nil, header, []elf.Prog64{
		{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Filesz: img.textEnd, Memsz: img.textEnd, Align: 1},
		{Type: uint32(elf.PT_NOTE), Flags: uint32(elf.PF_R), Off: noteAt, Vaddr: noteAt, Filesz: uint64(len(note)), Memsz: uint64(len(note)), Align: 4},
	}, note)
	img.head, img.tail = append(img.head, make([]byte, textAt-len(img.head))...), appendAll(img.tail, sections)
}
