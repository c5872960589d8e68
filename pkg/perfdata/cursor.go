package perfdata

import (
	"bytes"
	"encoding/binary"
	"errors"
)

var le = binary.LittleEndian

// ErrMalformed is wrapped by every error about bytes that break the format.
var ErrMalformed = errors.New("malformed")

// A cursor reads fields in sequence. Reading past the end sets short and
// yields zeros, so that a decoder checks once, when it is done.
type cursor struct {
	b     []byte
	short bool
}

func (c *cursor) bytes(n uint64) []byte {
	if n > uint64(len(c.b)) {
		c.b, c.short = nil, true
		return nil
	}
	b := c.b[:n:n]
	c.b = c.b[n:]
	return b
}

// array takes n elements of the given size; the product cannot overflow.
func (c *cursor) array(n, size uint64) []byte {
	if n > uint64(len(c.b)) {
		c.b, c.short = nil, true
		return nil
	}
	return c.bytes(n * size)
}

func (c *cursor) u64() uint64 {
	if len(c.b) < 8 {
		c.b, c.short = nil, true
		return 0
	}
	v := le.Uint64(c.b)
	c.b = c.b[8:]
	return v
}

func (c *cursor) u32() uint32 {
	if b := c.bytes(4); b != nil {
		return le.Uint32(b)
	}
	return 0
}

func (c *cursor) u16() uint16 {
	if b := c.bytes(2); b != nil {
		return le.Uint16(b)
	}
	return 0
}

func (c *cursor) i32() int32 { return int32(c.u32()) }

// text reads a feature section's string: a u32 padded length, then the bytes.
func (c *cursor) text() string { return cString(c.bytes(uint64(c.u32()))) }

// terminated reads a NUL-ended string that has no padding.
func (c *cursor) terminated() string {
	s := cString(c.b)
	c.bytes(uint64(len(s)) + 1)
	return s
}

func cString(b []byte) string {
	if i := bytes.IndexByte(b, 0); i >= 0 {
		b = b[:i]
	}
	return string(b)
}

func align(n, to int) int { return (n + to - 1) / to * to }

// appendPadded appends s, a NUL, and zeros up to a multiple of to bytes.
func appendPadded(b []byte, s string, to int) []byte {
	return append(append(b, s...), make([]byte, align(len(s)+1, to)-len(s))...)
}

func appendText(b []byte, s string) []byte {
	return appendPadded(le.AppendUint32(b, uint32(align(len(s)+1, 64))), s, 64)
}

func appendPair(b []byte, first, second int32) []byte {
	return le.AppendUint32(le.AppendUint32(b, uint32(first)), uint32(second))
}

func appendWords(b []byte, words ...uint64) []byte {
	for _, w := range words {
		b = le.AppendUint64(b, w)
	}
	return b
}

// Words is an array of 64-bit values in borrowed, possibly misaligned, bytes.
type Words []byte

// NewWords encodes values.
func NewWords(values ...uint64) Words { return appendWords(nil, values...) }

// Len returns the number of values.
func (w Words) Len() int { return len(w) / 8 }

// At returns value i.
func (w Words) At(i int) uint64 { return le.Uint64(w[8*i:]) }

// Values copies the values out.
func (w Words) Values() []uint64 {
	values := make([]uint64, w.Len())
	for i := range values {
		values[i] = w.At(i)
	}
	return values
}
