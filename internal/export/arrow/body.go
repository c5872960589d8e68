package arrow

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/klauspost/compress/zstd"

	"github.com/perfpipe/perfpipe/internal/export/table"
)

// A body is the arrays of one message, depth first. It borrows their buffers.
type body struct {
	zstd    *zstd.Encoder // nil for no compression
	nodes   []node
	buffers [][]byte
	own     []byte // holds the buffers that had to be made
}

// A node is struct FieldNode of Message.fbs.
type node struct{ rows, nulls int }

func (b *body) reset() { b.nodes, b.buffers, b.own = b.nodes[:0], b.buffers[:0], b.own[:0] }

func (b *body) add(buffer []byte) {
	if b.zstd != nil && len(buffer) > 0 {
		start := len(b.own)
		b.own = b.zstd.EncodeAll(buffer, binary.LittleEndian.AppendUint64(b.own, uint64(len(buffer))))
		buffer = slices.Clip(b.own[start:])
	}
	b.buffers = append(b.buffers, buffer)
}

func (b *body) addColumns(columns []*table.Column) {
	for _, c := range columns {
		b.nodes = append(b.nodes, node{c.Rows(), c.Nulls})
		b.add(c.Valid)
		switch c.Kind {
		case table.Bool:
			start := len(b.own)
			b.own = table.AppendBits(b.own, c.Int32s)
			b.add(slices.Clip(b.own[start:]))
		case table.Int32, table.String:
			b.add(arrow.Int32Traits.CastToBytes(c.Int32s))
		case table.Int64, table.Uint64, table.Timestamp:
			b.add(arrow.Int64Traits.CastToBytes(c.Int64s))
		case table.Binary:
			b.add(arrow.Int32Traits.CastToBytes(c.Offsets))
			b.add(c.Bytes)
		case table.List:
			b.add(arrow.Int32Traits.CastToBytes(c.Offsets))
		}
		b.addColumns(c.Children)
	}
}

var errHugeDictionary = errors.New("a column has over 2 GiB of distinct text, which is more than an Arrow file can hold; use --to parquet")

func (b *body) addStrings(strings []string) error {
	ends, size := make([]int32, 1, len(strings)+1), 0
	for _, s := range strings {
		if size += len(s); size > math.MaxInt32 {
			return errHugeDictionary
		}
		ends = append(ends, int32(size))
	}
	text := make([]byte, 0, size)
	for _, s := range strings {
		text = append(text, s...)
	}
	b.nodes = append(b.nodes, node{rows: len(strings)})
	b.add(nil)
	b.add(arrow.Int32Traits.CastToBytes(ends))
	b.add(text)
	return nil
}
