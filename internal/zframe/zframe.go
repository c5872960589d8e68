// Package zframe writes COMPRESSED records, for the writer and the recorder.
package zframe

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// MaxExpansion is the most bytes that one of our COMPRESSED records holds.
// perf maps this much for each, and fails on a record that holds more.
const MaxExpansion = 256 << 10

// Feature returns the COMPRESSED feature section, without which perf
// cannot read a Compressor's records.
func Feature() []byte {
	const version, kindZstd, level, ratio = 0, 1, 1, 0
	b, _ := binary.Append(nil, binary.LittleEndian, [...]uint32{version, kindZstd, level, ratio, MaxExpansion}) // a fixed size
	return b
}

// A Compressor turns records into COMPRESSED records that every perf since 5.2
// reads. Each holds one finished zstd frame, so damage to one costs no other.
// The zero value is ready; it is not safe for concurrent use.
type Compressor struct {
	// Encoder appends one zstd frame to dst. The default suits any records.
	Encoder interface{ EncodeAll(src, dst []byte) []byte }
}

// Append compresses data, which need not start or end at a record's edge, and
// appends the result to dst.
func (c *Compressor) Append(dst, data []byte) []byte {
	if c.Encoder == nil {
		// The options are valid, so there is no error.
		c.Encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(MaxExpansion))
	}
	return c.appendPieces(dst, data, MaxExpansion)
}

func (c *Compressor) appendPieces(dst, data []byte, size int) []byte {
	for piece := range slices.Chunk(data, size) {
		start := len(dst)
		dst = c.Encoder.EncodeAll(piece, binary.LittleEndian.AppendUint64(dst, uint64(perfdata.TypeCompressed)))
		if n := len(dst) - start; n > perfdata.MaxRecordSize {
			pieces := n/(perfdata.MaxRecordSize*7/8) + 1
			dst = c.appendPieces(dst[:start], piece, len(piece)/pieces+1)
		} else {
			binary.LittleEndian.PutUint16(dst[start+6:], uint16(n))
		}
	}
	return dst
}
