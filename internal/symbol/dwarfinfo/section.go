package dwarfinfo

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
)

// A Section is either held in Bytes or read as needed from Reader.
type Section struct {
	Bytes  []byte
	Reader *io.SectionReader
}

const (
	blockSize = 32 << 10
	// maxBlocks bounds the cache of a section that is not in memory.
	maxBlocks = 256
	maxString = 1 << 16
)

type section struct {
	data   *Data
	name   string
	opened bool
	Section
	blocks []block // each block has one place, so there is nothing to search
}

type block struct {
	number uint64
	bytes  []byte
}

func (s *section) size() uint64 {
	if !s.opened {
		s.opened = true
		var err error
		if s.Section, err = s.data.open(s.name); err != nil {
			s.Section = Section{}
			s.data.fail(err)
		}
		s.data.budget += int64(s.size()) * budgetPerByte
	}
	if s.Reader != nil {
		return uint64(s.Reader.Size())
	}
	return uint64(len(s.Bytes))
}

// window returns at least n bytes from offset on, or nil. They stay valid.
func (s *section) window(offset uint64, n int) []byte {
	size := s.size()
	if offset > size || uint64(n) > size-offset {
		s.data.failf("%s: offset %#x is past the end", s.name, offset)
	}
	if s.data.err != nil {
		return nil
	}
	if s.Reader == nil {
		return s.Bytes[offset:]
	}
	number, within := offset/blockSize, int(offset%blockSize)
	if within+n > blockSize {
		return s.read(offset, uint64(n))
	}
	if s.blocks == nil {
		s.blocks = make([]block, min(maxBlocks, size/blockSize+1))
	}
	b := &s.blocks[number%maxBlocks]
	if b.bytes == nil || b.number != number {
		*b = block{number, s.read(number*blockSize, min(blockSize, size-number*blockSize))}
		if b.bytes == nil {
			return nil
		}
	}
	return b.bytes[within:]
}

func (s *section) read(offset, n uint64) []byte {
	b := make([]byte, n)
	if got, err := s.Reader.ReadAt(b, int64(offset)); got < len(b) {
		s.data.fail(fmt.Errorf("%s: %w", s.name, err))
		return nil
	}
	return b
}

// A cursor decodes a section from some offset on. After an error it gives zeros.
type cursor struct {
	section *section
	b       []byte
	end     uint64 // the offset just past b
}

func (s *section) at(offset uint64) cursor { return cursor{section: s, end: offset} }

func (c *cursor) offset() uint64 { return c.end - uint64(len(c.b)) }

// fill makes n bytes available.
func (c *cursor) fill(n int) bool {
	offset := c.offset()
	c.b = c.section.window(offset, n)
	c.end = offset + uint64(len(c.b))
	return c.b != nil
}

func (c *cursor) skip(n uint64) {
	if n <= uint64(len(c.b)) {
		c.b = c.b[n:]
		return
	}
	c.b, c.end = nil, c.offset()+min(n, c.section.size())
}

func (c *cursor) u8() uint8 {
	if len(c.b) == 0 && !c.fill(1) {
		return 0
	}
	v := c.b[0]
	c.b = c.b[1:]
	return v
}

// uint reads an integer of 0 to 8 bytes.
func (c *cursor) uint(size int) (v uint64) {
	if len(c.b) < size && !c.fill(size) {
		return 0
	}
	b := c.b[:size]
	c.b = c.b[size:]
	if c.section.data.order == binary.BigEndian {
		for _, x := range b {
			v = v<<8 | uint64(x)
		}
		return v
	}
	for i, x := range b {
		v |= uint64(x) << (8 * i)
	}
	return v
}

func (c *cursor) uleb() uint64 {
	if len(c.b) > 0 && c.b[0] < 0x80 {
		v := c.b[0]
		c.b = c.b[1:]
		return uint64(v)
	}
	v, _ := c.leb()
	return v
}

func (c *cursor) sleb() int64 {
	v, bits := c.leb()
	unused := 64 - min(bits, 64)
	return int64(v<<unused) >> unused
}

func (c *cursor) leb() (v uint64, bits uint) {
	for bits < 128 {
		b := c.u8()
		v |= uint64(b&0x7f) << bits
		if bits += 7; b < 0x80 {
			return v, bits
		}
	}
	c.section.data.failf("%s: endless number at offset %#x", c.section.name, c.offset())
	return 0, bits
}

// cstring returns bytes that end at a NUL, without it.
func (c *cursor) cstring() []byte {
	var head []byte
	for len(head) < maxString && (len(c.b) > 0 || c.fill(1)) {
		if i := bytes.IndexByte(c.b, 0); i >= 0 {
			s := c.b[:i:i]
			c.b = c.b[i+1:]
			c.section.data.spend(i / 16)
			if head != nil {
				s = append(head, s...)
			}
			return s[:min(len(s), maxString)]
		}
		head, c.b = append(head, c.b[:min(len(c.b), maxString)]...), nil
	}
	c.section.data.failf("%s: endless string at offset %#x", c.section.name, c.offset())
	return nil
}

// initialLength reads the length that starts a unit of any section. It returns
// where the unit ends, and the size of the offsets in it.
func (c *cursor) initialLength() (end uint64, offsetSize int) {
	length, offsetSize := c.uint(4), 4
	if length == 0xffffffff {
		length, offsetSize = c.uint(8), 8
	}
	if size := c.section.size(); c.offset() > size || length > size-c.offset() {
		c.section.data.failf("%s: the unit before offset %#x runs past the end", c.section.name, c.offset())
		return size, offsetSize
	}
	return c.offset() + length, offsetSize
}

func (s *status) checkAddressSize(size int) bool {
	if size != 4 && size != 8 {
		s.failf("addresses of %d bytes", size)
	}
	return s.err == nil
}
