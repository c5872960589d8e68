package perfdata

import (
	"encoding/binary"
	"fmt"
)

const (
	// Magic opens a little-endian recording; a big-endian one has it reversed.
	Magic = "PERFILE2"
	// PipeHeaderSize follows the magic in pipe mode.
	PipeHeaderSize = 16
	// FileHeaderSize follows it in file mode.
	FileHeaderSize = 104
	// SectionSize is the size of an encoded Section.
	SectionSize = 16
)

// A Section is a range of bytes in a file.
type Section struct{ Offset, Size uint64 }

// Append encodes s.
func (s Section) Append(b []byte) []byte { return appendWords(b, s.Offset, s.Size) }

// FileHeader opens a file-mode recording. The table of feature sections has
// no pointer: it follows Data, one Section per set bit, lowest first.
type FileHeader struct {
	AttrEntrySize uint64 // an attr and the Section of its ids
	Attrs, Data   Section
	Unused        Section
	Features      [FeatureBits / 64]uint64
}

// ParseFileHeader decodes a file's first FileHeaderSize bytes.
func ParseFileHeader(b []byte, order binary.ByteOrder) (h FileHeader, err error) {
	if len(b) < FileHeaderSize {
		return h, fmt.Errorf("%w header: only %d of %d bytes", ErrMalformed, len(b), FileHeaderSize)
	}
	_, err = binary.Decode(b[PipeHeaderSize:], order, &h)
	// A 32-bit big-endian writer stores the bitmap as 32-bit words. Like perf,
	// take the reading under which HOSTNAME is set.
	if order == binary.BigEndian && !h.Has(FeatureHostname) && h.Has(FeatureHostname+32) {
		for i, w := range h.Features {
			h.Features[i] = w<<32 | w>>32
		}
	}
	return h, err
}

// Append encodes h, magic included.
func (h *FileHeader) Append(b []byte) []byte {
	b, _ = binary.Append(appendWords(append(b, Magic...), FileHeaderSize), le, h) // h has a fixed size
	return b
}

// Has reports whether the file has feature f.
func (h *FileHeader) Has(f Feature) bool { return h.Features[f/64]>>(f%64)&1 != 0 }

// Add sets feature f's bit.
func (h *FileHeader) Add(f Feature) { h.Features[f/64] |= 1 << (f % 64) }
