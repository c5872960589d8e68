package parquet

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/plain"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/perfpipe/perfpipe/internal/export/table"
)

// A pageEncoder is one worker's compressor and scratch space.
type pageEncoder struct {
	zstd                  *zstd.Encoder
	page, levels, scratch []byte
	int32s, indexes       []int32
	int64s                []int64
}

// addPage adds the rows that c's column holds now.
func (e *pageEncoder) addPage(c *chunk) error {
	page, slots, err := e.appendLevels(e.page[:0], &c.leaf)
	if err == nil {
		e.page, err = e.appendValues(page, c)
	}
	if err != nil {
		return err
	}
	c.slots, c.nulls = c.slots+slots, c.nulls+slots-(c.Rows()-c.Nulls)
	return e.compress(c, &c.pages, e.page, format.PageHeader{Type: format.DataPage, DataPageHeader: some(format.DataPageHeader{
		NumValues: int32(slots), Encoding: c.encoding(), DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
	})})
}

func (e *pageEncoder) addDictionaryPage(c *chunk) error {
	if c.Kind != table.String {
		return nil
	}
	header := format.DictionaryPageHeader{NumValues: int32(len(c.dictionary.used)), Encoding: format.Plain}
	return e.compress(c, &c.dictionaryPage, c.dictionary.plain, format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: some(header)})
}

// compress appends a page, behind its header, to a part of c.
func (e *pageEncoder) compress(c *chunk, part *[]byte, page []byte, header format.PageHeader) error {
	e.scratch = e.zstd.EncodeAll(page, e.scratch[:0])
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(page)), int32(len(e.scratch))
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	*part = append(append(*part, encoded...), e.scratch...)
	c.uncompressed += len(encoded) + len(page)
	return err
}

// present returns the values of the rows that are not null, if need be in buffer.
func present[T any](c *table.Column, values []T, buffer *[]T) []T {
	if c.Nulls == 0 {
		return values
	}
	kept := (*buffer)[:0]
	if c.Nulls < len(values) {
		for row, v := range values {
			if c.IsValid(row) {
				kept = append(kept, v)
			}
		}
	}
	*buffer = kept
	return kept
}

func (e *pageEncoder) appendValues(page []byte, c *chunk) (_ []byte, err error) {
	switch c.Kind {
	case table.Bool:
		return table.AppendBits(page, present(c.Column, c.Int32s, &e.int32s)), nil
	case table.String:
		values := present(c.Column, c.Int32s, &e.int32s)
		e.indexes = slices.Grow(e.indexes[:0], len(values))[:len(values)]
		c.dictionary.translate(e.indexes, values, c.Dictionary)
		return appendIndexes(page, e.indexes, len(c.dictionary.used)), nil
	case table.Binary:
		for row := range c.Rows() {
			if c.IsValid(row) {
				page = appendByteArray(page, c.Bytes[c.Offsets[row]:c.Offsets[row+1]])
			}
		}
		return page, nil
	case table.Int32:
		values := present(c.Column, c.Int32s, &e.int32s)
		widen(c, values)
		e.scratch, err = new(plain.Encoding).EncodeInt32(e.scratch, values)
	default:
		values := present(c.Column, c.Int64s, &e.int64s)
		if widen(c, values); c.Rising {
			e.scratch, err = new(delta.BinaryPackedEncoding).EncodeInt64(e.scratch, values)
		} else {
			e.scratch, err = new(plain.Encoding).EncodeInt64(e.scratch, values)
		}
	}
	return append(page, e.scratch...), err
}

// appendIndexes packs indexes into a dictionary of the given size. It uses whole
// bytes for each, though fewer bits would do, so that zstd can see where a
// stack repeats an earlier one.
func appendIndexes(page []byte, indexes []int32, size int) []byte {
	width := 1
	for size > 1<<(8*width) {
		width++
	}
	if page = append(page, byte(8*width)); len(indexes) == 0 {
		return page
	}
	if size == 1 {
		return append(appendRun(page, len(indexes)), 0)
	}
	page = appendPacked(page, len(indexes))
	start, length := len(page), (len(indexes)+7)&^7*width
	page = append(page, make([]byte, length+4)...)
	for i, index := range indexes { // each overwrites the unused top of the last
		binary.LittleEndian.PutUint32(page[start+i*width:], uint32(index))
	}
	return page[:start+length]
}
