// Package codec reads and appends the little-endian fields that perf.data is made of.
package codec

import (
	"bytes"
	"encoding/binary"
)

var le = binary.LittleEndian

// A Cursor reads fields in sequence. Reading past the end sets Short and
// yields zeros, so that a decoder checks once, when it is done.
type Cursor struct {
	Rest  []byte
	Short bool
}

// Bytes takes n bytes, which stay borrowed.
func (c *Cursor) Bytes(n uint64) []byte {
	if n > uint64(len(c.Rest)) {
		c.Rest, c.Short = nil, true
		return nil
	}
	b := c.Rest[:n:n]
	c.Rest = c.Rest[n:]
	return b
}

// Array takes n elements of the given size; the product cannot overflow.
func (c *Cursor) Array(n, size uint64) []byte {
	if n > uint64(len(c.Rest)) {
		c.Rest, c.Short = nil, true
		return nil
	}
	return c.Bytes(n * size)
}

// U64 reads a u64.
func (c *Cursor) U64() uint64 {
	if len(c.Rest) < 8 {
		c.Rest, c.Short = nil, true
		return 0
	}
	v := le.Uint64(c.Rest)
	c.Rest = c.Rest[8:]
	return v
}

// U32 reads a u32.
func (c *Cursor) U32() uint32 {
	if b := c.Bytes(4); b != nil {
		return le.Uint32(b)
	}
	return 0
}

// U16 reads a u16.
func (c *Cursor) U16() uint16 {
	if b := c.Bytes(2); b != nil {
		return le.Uint16(b)
	}
	return 0
}

// I32 reads an s32.
func (c *Cursor) I32() int32 { return int32(c.U32()) }

// Text reads a feature section's string: a u32 padded length, then the bytes.
func (c *Cursor) Text() string { return CString(c.Bytes(uint64(c.U32()))) }

// Terminated reads a NUL-ended string that has no padding.
func (c *Cursor) Terminated() string {
	s := CString(c.Rest)
	c.Bytes(uint64(len(s)) + 1)
	return s
}

// CString returns b up to its first NUL.
func CString(b []byte) string {
	if i := bytes.IndexByte(b, 0); i >= 0 {
		b = b[:i]
	}
	return string(b)
}

// U64If reads a u64 that is there only if present is set.
func (c *Cursor) U64If(present bool) uint64 {
	if present {
		return c.U64()
	}
	return 0
}
