// Package container lays out what surrounds a recording's records: the header and
// sections of a file, and the records that stand for them in a pipe.
package container

import (
	"encoding/binary"
	"fmt"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

var le = binary.LittleEndian

const (
	// Magic opens a little-endian recording; a big-endian one has it reversed.
	Magic = "PERFILE2"
	// PipeHeaderSize follows the magic in pipe mode.
	PipeHeaderSize = 16
	// FileHeaderSize follows it in file mode.
	FileHeaderSize = 104
	// SectionSize is the size of an encoded Section.
	SectionSize = 16
	// FeatureBits is the size of a file's feature bitmap.
	FeatureBits = 256
	// FeatureFirstNew is the first number that perf 6.1 does not know.
	FeatureFirstNew = perfdata.FeaturePMUCaps + 1
)

// A Section is a range of bytes in a file.
type Section struct{ Offset, Size uint64 }

// Append encodes s.
func (s Section) Append(b []byte) []byte { return codec.AppendWords(b, s.Offset, s.Size) }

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
		return h, fmt.Errorf("%w header: only %d of %d bytes", perfdata.ErrMalformed, len(b), FileHeaderSize)
	}
	_, err = binary.Decode(b[PipeHeaderSize:], order, &h)
	// A 32-bit big-endian writer stores the bitmap as 32-bit words. Like perf,
	// take the reading under which HOSTNAME is set.
	if order == binary.BigEndian && !h.Has(perfdata.FeatureHostname) && h.Has(perfdata.FeatureHostname+32) {
		for i, w := range h.Features {
			h.Features[i] = w<<32 | w>>32
		}
	}
	return h, err
}

// Append encodes h, magic included.
func (h *FileHeader) Append(b []byte) []byte {
	b, _ = binary.Append(codec.AppendWords(append(b, Magic...), FileHeaderSize), le, h) // h has a fixed size
	return b
}

// Has reports whether the file has feature f.
func (h *FileHeader) Has(f perfdata.Feature) bool { return h.Features[f/64]>>(f%64)&1 != 0 }

// Add sets feature f's bit.
func (h *FileHeader) Add(f perfdata.Feature) { h.Features[f/64] |= 1 << (f % 64) }
