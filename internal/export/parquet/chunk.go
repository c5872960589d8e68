package parquet

import (
	"encoding/binary"
	"math"

	"github.com/parquet-go/parquet-go/format"

	"github.com/perfpipe/perfpipe/internal/export/table"
)

// maxStatistic bounds the length of a string that goes into the footer.
const maxStatistic = 256

// A chunk is one leaf's part of the row group under way.
type chunk struct {
	leaf
	dictionaryPage, pages []byte // with their headers
	uncompressed          int
	slots, nulls          int // as Parquet counts values: a null or empty list is one of each
	dictionary            dictionary
	// The least and the greatest number. A Uint64's have their sign bit flipped.
	least, greatest int64
	hasRange        bool
}

func (c *chunk) reset() {
	c.dictionary.reset()
	*c = chunk{leaf: c.leaf, dictionaryPage: c.dictionaryPage[:0], pages: c.pages[:0], dictionary: c.dictionary}
}

func (c *chunk) encoding() format.Encoding {
	switch {
	case c.Kind == table.String:
		return format.RLEDictionary
	case c.Rising:
		return format.DeltaBinaryPacked
	}
	return format.Plain
}

// flip returns what to XOR a value with to make it compare as a signed one.
func (c *chunk) flip() int64 {
	if c.Kind == table.Uint64 {
		return math.MinInt64
	}
	return 0
}

func widen[T int32 | int64](c *chunk, values []T) {
	if len(values) == 0 {
		return
	}
	flip := c.flip()
	if !c.hasRange {
		c.least, c.greatest, c.hasRange = math.MaxInt64, math.MinInt64, true
	}
	least, greatest := c.least, c.greatest
	for _, v := range values {
		least, greatest = min(least, int64(v)^flip), max(greatest, int64(v)^flip)
	}
	c.least, c.greatest = least, greatest
}

func (c *chunk) statistics() format.Statistics {
	s := format.Statistics{NullCount: int64(c.nulls)}
	if c.hasRange {
		size := 8
		if c.Kind == table.Int32 {
			size = 4
		}
		s.MinValue = binary.LittleEndian.AppendUint64(nil, uint64(c.least^c.flip()))[:size]
		s.MaxValue = binary.LittleEndian.AppendUint64(nil, uint64(c.greatest^c.flip()))[:size]
	}
	if d := &c.dictionary; d.least != "" && len(d.least) <= maxStatistic && len(d.greatest) <= maxStatistic {
		s.MinValue, s.MaxValue = []byte(d.least), []byte(d.greatest)
	}
	return s
}

// describe returns the metadata of the finished chunk, if it is put at offset.
func (c *chunk) describe(offset int64) format.ColumnMetaData {
	meta := format.ColumnMetaData{
		Type: physicalTypes[c.Kind], Encoding: []format.Encoding{format.RLE, c.encoding()}, PathInSchema: c.path, Codec: format.Zstd,
		NumValues: int64(c.slots), TotalUncompressedSize: int64(c.uncompressed), TotalCompressedSize: int64(len(c.dictionaryPage) + len(c.pages)),
		DataPageOffset: offset + int64(len(c.dictionaryPage)), Statistics: c.statistics(),
	}
	if c.Kind == table.String {
		meta.DictionaryPageOffset, meta.Encoding = offset, append(meta.Encoding, format.Plain)
	}
	return meta
}

// A dictionary is those of a column's strings that one chunk uses.
type dictionary struct {
	local           []int32 // by the column's index: the chunk's, plus 1
	used            []int32 // the column's indexes
	plain           []byte  // the dictionary page's values
	least, greatest string
}

func (d *dictionary) reset() {
	for _, index := range d.used {
		d.local[index] = 0
	}
	*d = dictionary{local: d.local, used: d.used[:0], plain: d.plain[:0]}
}

// translate turns indexes into strings into the chunk's own, in dst.
func (d *dictionary) translate(dst, indexes []int32, strings []string) {
	d.local = append(d.local, make([]int32, len(strings)-len(d.local))...)
	local, dst := d.local, dst[:len(indexes)]
	for i, index := range indexes {
		if local[index] == 0 {
			d.add(index, strings[index])
		}
		dst[i] = local[index] - 1
	}
}

func (d *dictionary) add(index int32, text string) {
	if len(d.used) == 0 || text < d.least {
		d.least = text
	}
	d.greatest, d.used = max(d.greatest, text), append(d.used, index)
	d.local[index], d.plain = int32(len(d.used)), appendByteArray(d.plain, text)
}

func appendByteArray[T string | []byte](dst []byte, value T) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value...)
}
