// Package wordzip writes zstd frames (RFC 8878) of the kernel's records, about
// as small as the general encoder's. On copies of stacks, which come at hundreds
// of megabytes a second, it takes two thirds of the time.
//
// That time is taken from the program that is measured, which also empties the
// caches between frames. Records are made of aligned 64-bit words, so matches
// are looked for at every eighth byte only, with a table of 16 KiB. Any other
// input is still encoded correctly. After the first frames nothing is allocated.
package wordzip

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/huff0"
)

var le = binary.LittleEndian

const maxBlock = 128 << 10

// An Encoder is ready as its zero value. It is not safe for concurrent use.
type Encoder struct {
	matcher matcher
	coder   sequenceCoder
	huffman huff0.Scratch
}

// EncodeAll appends to dst one frame that holds src.
func (e *Encoder) EncodeAll(src, dst []byte) []byte {
	const magic, sizedSegmentWithChecksum = 0xfd2fb528, 0xa4
	dst = le.AppendUint32(append(le.AppendUint32(dst, magic), sizedSegmentWithChecksum), uint32(len(src)))
	e.coder.recent = [2]uint32{1, 4} // as a decoder starts
	for start := 0; start == 0 || start < len(src); start += maxBlock {
		end := min(start+maxBlock, len(src))
		dst = e.appendBlock(dst, src[:end], start, end == len(src))
	}
	return le.AppendUint32(dst, uint32(xxhash.Sum64(src)))
}

// appendBlock encodes src[start:], which may refer to all before it.
func (e *Encoder) appendBlock(dst, src []byte, start int, last bool) []byte {
	const headerSize, raw, compressed = 3, 0, 2
	at, recent, kind := len(dst), e.coder.recent, compressed
	literals, sequences := e.matcher.match(src, start)
	dst = e.coder.append(e.appendLiterals(append(dst, 0, 0, 0), literals), sequences)
	if len(dst)-at-headerSize >= len(src)-start {
		dst, e.coder.recent, kind = append(dst[:at+headerSize], src[start:]...), recent, raw
	}
	header := (len(dst)-at-headerSize)<<3 | kind<<1
	if last {
		header |= 1
	}
	dst[at], dst[at+1], dst[at+2] = byte(header), byte(header>>8), byte(header>>16)
	return dst
}

func (e *Encoder) appendLiterals(dst, literals []byte) []byte {
	const raw, huffman, longSizes, worthATable = 0, 2, 3 << 2, 1024
	n := uint64(len(literals))
	if e.huffman.Reuse = huff0.ReusePolicyNone; n >= worthATable {
		if coded, _, err := huff0.Compress4X(literals, &e.huffman); err == nil { // else they would be no shorter
			header := huffman | longSizes | n<<4 | uint64(len(coded))<<22
			return append(append(le.AppendUint32(dst, uint32(header)), byte(header>>32)), coded...)
		}
	}
	header := raw | longSizes | n<<4
	return append(append(dst, byte(header), byte(header>>8), byte(header>>16)), literals...)
}
