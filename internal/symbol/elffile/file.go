// Package elffile reads the parts of an ELF file that naming addresses needs:
// segments, sections, symbol tables and PLT stubs.
//
// It stands in for debug/elf, which allocates for every symbol and puts no
// bound on decompression. Nothing is read until it is asked for, and every
// size is checked against the file before memory is allocated.
package elffile

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/perfpipe/perfpipe/pkg/buildid"
)

// ErrNotELF reports a file of some other format.
var ErrNotELF = errors.New("not an ELF file")

const (
	maxSections    = 1 << 20
	maxSectionName = 256
)

// A File is an ELF file whose headers have been read.
type File struct {
	Order   binary.ByteOrder
	Wide    bool // 64-bit
	Machine elf.Machine
	BuildID string

	r        io.ReaderAt
	size     uint64
	segments []segment
	sections []Section
}

// A segment is a PT_LOAD entry.
type segment struct {
	offset, addr, size uint64
}

// fields decodes consecutive fields of a structure whose length has been checked.
type fields struct {
	f *File
	b []byte
}

func (d *fields) take(n int) []byte {
	b := d.b[:n]
	d.b = d.b[n:]
	return b
}

func (d *fields) u16() uint16 { return d.f.Order.Uint16(d.take(2)) }
func (d *fields) u32() uint32 { return d.f.Order.Uint32(d.take(4)) }

func (d *fields) word() uint64 {
	if d.f.Wide {
		return d.f.Order.Uint64(d.take(8))
	}
	return uint64(d.u32())
}

// bySize picks the size of a structure in this file's class.
func (f *File) bySize(narrow, wide uint64) uint64 {
	if f.Wide {
		return wide
	}
	return narrow
}

// New reads the headers of the size bytes in r, which must stay readable while the File is in use.
func New(r io.ReaderAt, size int64) (*File, error) {
	f := &File{r: r, size: uint64(size), Order: binary.LittleEndian}
	header, err := f.read(0, min(64, f.size))
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(string(header), elf.ELFMAG) {
		return nil, ErrNotELF
	}
	if len(header) < 64 {
		return nil, errors.New("the ELF header is cut short")
	}
	f.Wide = elf.Class(header[elf.EI_CLASS]) == elf.ELFCLASS64
	if elf.Data(header[elf.EI_DATA]) == elf.ELFDATA2MSB {
		f.Order = binary.BigEndian
	}
	d := fields{f, header[elf.EI_NIDENT+2:]}
	f.Machine = elf.Machine(d.u16())
	_, _ = d.u32(), d.word() // version, entry
	segmentsAt, sectionsAt := d.word(), d.word()
	d.take(8) // flags, sizes of this header and of a program header
	segments, _, sections, names := d.u16(), d.u16(), d.u16(), d.u16()

	if err := f.readSegments(segmentsAt, uint64(segments)); err != nil {
		return nil, fmt.Errorf("program headers: %w", err)
	}
	if err := f.readSections(sectionsAt, uint64(sections), uint32(names)); err != nil {
		return nil, fmt.Errorf("section headers: %w", err)
	}
	// A note that cannot be read leaves the id unknown, which matches no recorded one.
	f.BuildID, _ = buildid.Read(r)
	return f, nil
}

func (f *File) read(offset, size uint64) ([]byte, error) {
	if err := f.check(offset, size); err != nil {
		return nil, err
	}
	if size > maxSectionBytes {
		return nil, fmt.Errorf("%d bytes are more than the limit of %d", size, maxSectionBytes)
	}
	b := make([]byte, size)
	_, err := io.ReadFull(io.NewSectionReader(f.r, int64(offset), int64(size)), b)
	return b, err
}

func (f *File) check(offset, size uint64) error {
	if offset > f.size || size > f.size-offset {
		return fmt.Errorf("%d bytes at offset %d lie past the end of the file", size, offset)
	}
	return nil
}

func (f *File) readSegments(offset, count uint64) error {
	size := f.bySize(32, 56)
	table, err := f.read(offset, count*size)
	if err != nil {
		return err
	}
	for ; len(table) > 0; table = table[size:] {
		d := fields{f, table}
		if elf.ProgType(d.u32()) != elf.PT_LOAD {
			continue
		}
		var s segment
		if f.Wide {
			d.u32() // flags
		}
		s.offset, s.addr, _, s.size = d.word(), d.word(), d.word(), d.word()
		f.segments = append(f.segments, s)
	}
	return nil
}

func (f *File) readSections(offset, count uint64, namesIndex uint32) error {
	if offset == 0 {
		return nil
	}
	size := f.bySize(40, 64)
	first, err := f.read(offset, size)
	if err != nil {
		return err
	}
	// Values too large for the file header are kept in the first section's.
	overflow := f.decodeSection(first)
	if count == 0 {
		count = overflow.size
	}
	if namesIndex == uint32(elf.SHN_XINDEX) {
		namesIndex = overflow.link
	}
	if count > maxSections {
		return fmt.Errorf("%d sections are more than the limit of %d", count, maxSections)
	}
	table, err := f.read(offset, count*size)
	if err != nil {
		return err
	}
	f.sections = make([]Section, count)
	for i := range f.sections {
		f.sections[i] = f.decodeSection(table[uint64(i)*size:])
	}
	if namesIndex == 0 {
		return nil
	}
	names, err := f.stringTable(namesIndex)
	if err != nil {
		return err
	}
	for i := range f.sections {
		s := &f.sections[i]
		s.name = names.at(s.nameOffset, maxSectionName)
	}
	return nil
}

func (f *File) decodeSection(b []byte) Section {
	d := fields{f, b}
	s := Section{file: f, nameOffset: d.u32(), kind: elf.SectionType(d.u32()), flags: elf.SectionFlag(d.word())}
	s.Addr, s.offset, s.size, s.link = d.word(), d.word(), d.word(), d.u32()
	return s
}

// Address returns the link-time address at which a file offset is loaded.
func (f *File) Address(offset uint64) (addr uint64, ok bool) {
	for _, s := range f.segments {
		if offset >= s.offset && offset-s.offset < s.size {
			return offset - s.offset + s.addr, true
		}
	}
	return 0, false
}

// DebugOnly reports whether the code has been taken out of the file. Its
// offsets are then no longer those of the file that was run.
func (f *File) DebugOnly() bool {
	for i := range f.sections {
		if s := &f.sections[i]; s.name == ".text" {
			return s.kind == elf.SHT_NOBITS
		}
	}
	return false
}

// Contents returns a reader of the whole file.
func (f *File) Contents() io.Reader { return io.NewSectionReader(f.r, 0, int64(f.size)) }
