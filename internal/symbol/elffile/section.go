package elffile

import (
	"bufio"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unsafe"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	// maxSectionBytes bounds what is held in memory of one section.
	maxSectionBytes = 1<<31 - 1
	// Real debug sections shrink by 3 to 30 times. One that is to grow by
	// more than maxExpansion, and beyond freeExpansion, is taken for a bomb.
	maxExpansion  = 200
	freeExpansion = 16 << 20
	maxZstdWindow = 128 << 20
)

// A Section is one section of a [File].
type Section struct {
	Addr uint64

	file             *File
	name             string
	kind             elf.SectionType
	flags            elf.SectionFlag
	offset, size     uint64
	link, nameOffset uint32
}

// Section returns the section of that name if its contents are in the file,
// or else nil. ".debug_x" also finds the older compressed form, ".zdebug_x".
func (f *File) Section(name string) *Section {
	legacy := name
	if strings.HasPrefix(name, ".debug_") {
		legacy = ".z" + name[1:]
	}
	for i := range f.sections {
		if s := &f.sections[i]; (s.name == name || s.name == legacy) && s.present() {
			return s
		}
	}
	return nil
}

// SectionAt returns the section whose contents are loaded at addr, or nil.
func (f *File) SectionAt(addr uint64) *Section {
	for i := range f.sections {
		if s := &f.sections[i]; s.flags&elf.SHF_ALLOC != 0 && s.present() && addr >= s.Addr && addr-s.Addr < s.size {
			return s
		}
	}
	return nil
}

func (f *File) sectionOfKind(kind elf.SectionType) *Section {
	for i := range f.sections {
		if s := &f.sections[i]; s.kind == kind && s.present() {
			return s
		}
	}
	return nil
}

func (s *Section) present() bool { return s.kind != elf.SHT_NOBITS && s.size > 0 }

// Compressed reports whether the section has to be read whole.
func (s *Section) Compressed() bool {
	return s.flags&elf.SHF_COMPRESSED != 0 || strings.HasPrefix(s.name, ".zdebug_")
}

// Data reads the section, decompressed.
func (s *Section) Data() (data []byte, err error) {
	if s.Compressed() {
		data, err = s.decompress()
	} else {
		data, err = s.file.read(s.offset, s.size)
	}
	if err != nil {
		return nil, fmt.Errorf("section %q: %w", s.name, err)
	}
	return data, nil
}

// Open gives access to the section as it is in the file.
func (s *Section) Open() (*io.SectionReader, error) {
	if err := s.file.check(s.offset, s.size); err != nil {
		return nil, fmt.Errorf("section %q: %w", s.name, err)
	}
	return io.NewSectionReader(s.file.r, int64(s.offset), int64(s.size)), nil
}

func (s *Section) decompress() ([]byte, error) {
	f := s.file
	if err := f.check(s.offset, s.size); err != nil {
		return nil, err
	}
	packed := bufio.NewReaderSize(io.NewSectionReader(f.r, int64(s.offset), int64(s.size)), 128<<10)
	method, size, err := s.readCompressionHeader(packed)
	if err != nil {
		return nil, err
	}
	if size > maxSectionBytes || size > max(freeExpansion, s.size*maxExpansion) {
		return nil, fmt.Errorf("%d bytes claim to expand to %d, which is over the limit", s.size, size)
	}
	var r io.Reader
	switch method {
	case elf.COMPRESS_ZLIB:
		if r, err = zlib.NewReader(packed); err != nil {
			return nil, err
		}
	case elf.COMPRESS_ZSTD:
		z, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		defer z.Close()
		r = z
	default:
		return nil, fmt.Errorf("unknown compression %d", method)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	// The checksum is verified only on reaching the end.
	if _, err := io.ReadFull(r, make([]byte, 1)); !errors.Is(err, io.EOF) {
		return nil, errors.Join(errors.New("the compressed data does not end as declared"), err)
	}
	return data, nil
}

func (s *Section) readCompressionHeader(r io.Reader) (method elf.CompressionType, size uint64, err error) {
	if s.flags&elf.SHF_COMPRESSED == 0 {
		var header [12]byte // "ZLIB" and the size
		_, err := io.ReadFull(r, header[:])
		return elf.COMPRESS_ZLIB, binary.BigEndian.Uint64(header[4:]), err
	}
	d := fields{s.file, make([]byte, s.file.bySize(12, 24))}
	_, err = io.ReadFull(r, d.b)
	method = elf.CompressionType(d.u32())
	if s.file.Wide {
		d.u32() // reserved
	}
	return method, d.word(), err
}

// A stringTable is held as one string so that a name costs no allocation.
type stringTable string

func (f *File) stringTable(index uint32) (stringTable, error) {
	if uint64(index) >= uint64(len(f.sections)) {
		return "", fmt.Errorf("there is no section %d to take strings from", index)
	}
	data, err := f.sections[index].Data()
	return stringTable(unsafe.String(unsafe.SliceData(data), len(data))), err
}

// at returns the string at offset, cut at limit bytes.
func (t stringTable) at(offset uint32, limit int) string {
	if uint64(offset) >= uint64(len(t)) {
		return ""
	}
	s := string(t[offset:])
	s, _, _ = strings.Cut(s[:min(len(s), limit)], "\x00")
	return s
}
