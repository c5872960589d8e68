package perfdata

import (
	"encoding/binary"

	"github.com/perfpipe/perfpipe/internal/codec"
)

var le = binary.LittleEndian

// Words is an array of 64-bit values in borrowed, possibly misaligned, bytes.
type Words []byte

// NewWords encodes values.
func NewWords(values ...uint64) Words { return codec.AppendWords(nil, values...) }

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
