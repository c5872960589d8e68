package unwind

import (
	"bytes"
	"encoding/binary"
)

var le = binary.LittleEndian

// A reader decodes data[at:]. Past the end, or at anything it does not know, it
// sets bad and gives zeros.
type reader struct {
	data []byte
	at   int
	bad  bool
}

func (r *reader) more() bool { return r.at < len(r.data) }

func (r *reader) fail() { r.at, r.bad = len(r.data), true }

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.data)-r.at) {
		r.fail()
		return nil
	}
	r.at += int(n)
	return r.data[r.at-int(n) : r.at]
}

func (r *reader) unsigned(size uint64) uint64 {
	var word [8]byte
	copy(word[:], r.take(size))
	return le.Uint64(word[:])
}

func (r *reader) signed(size uint64) uint64 {
	unused := 64 - 8*size
	return uint64(int64(r.unsigned(size)<<unused) >> unused)
}

func (r *reader) byte() byte { return byte(r.unsigned(1)) }

func (r *reader) uleb() uint64 {
	v, n := binary.Uvarint(r.data[r.at:])
	if r.at += max(n, 0); n <= 0 {
		r.fail()
	}
	return v
}

func (r *reader) sleb() int64 {
	var v int64
	for shift := 0; ; shift += 7 {
		b := r.byte()
		if b < 0x80 {
			return v | int64(int8(b<<1)>>1)<<shift
		}
		v |= int64(b&0x7f) << shift
	}
}

func (r *reader) block() []byte { return r.take(r.uleb()) }

func (r *reader) text() []byte {
	text := r.take(uint64(bytes.IndexByte(r.data[r.at:], 0)))
	r.byte()
	return text
}

// Parts of a DW_EH_PE pointer encoding.
const (
	encodingFormat   = 0x0f
	encodingRelative = 0x10
)

// pointer reads an address from data that is loaded at base.
func (r *reader) pointer(encoding byte, base uint64) uint64 {
	var v uint64
	switch encoding &^ encodingFormat {
	case 0:
	case encodingRelative:
		v = base + uint64(r.at)
	default:
		r.fail()
	}
	switch format := encoding & encodingFormat; format {
	case 0, 8:
		return v + r.unsigned(8)
	case 1:
		return v + r.uleb()
	case 2, 3, 4:
		return v + r.unsigned(1<<(format-1))
	case 9:
		return v + uint64(r.sleb())
	case 10, 11, 12:
		return v + r.signed(1<<(format-9))
	}
	r.fail()
	return 0
}
