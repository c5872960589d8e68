package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/rle"

	"github.com/perfpipe/perfpipe/internal/export/table"
)

// A page has a slot for each value, each null and each list with no items. A
// slot's repetition level is 0 if it starts a row, and else 1. Its definition
// level counts how much of the way to the value is there: the list, an item in
// it, the struct, the value.

// maxDefinition returns the definition level of a value that is not null.
func (l *leaf) maxDefinition() byte {
	level := byte(1)
	if l.list != nil {
		level += 2
	}
	if l.parent != nil {
		level++
	}
	return level
}

// definition returns the level of one of the leaf's rows.
func (l *leaf) definition(row int, full byte) byte {
	switch {
	case l.IsValid(row):
		return full
	case l.parent != nil && !l.parent.IsValid(row):
		return full - 2
	}
	return full - 1
}

// appendLevels starts a page with its levels, and returns the number of slots.
func (e *pageEncoder) appendLevels(page []byte, l *leaf) ([]byte, int, error) {
	slots, full := l.Rows(), l.maxDefinition()
	if l.list != nil {
		page, slots = appendRepetitions(page, l.list)
	}
	start := len(page)
	page = append(page, 0, 0, 0, 0)
	switch {
	case slots == l.Rows() && l.Nulls == 0:
		page = append(appendRun(page, slots), full)
	case full == 1 && l.Nulls == slots:
		page = append(appendRun(page, slots), 0)
	case full == 1:
		page = append(appendPacked(page, slots), l.Valid...)
	default:
		var err error
		e.levels = l.appendDefinitions(e.levels[:0], full)
		if e.scratch, err = (&rle.Encoding{BitWidth: bits.Len8(full)}).EncodeLevels(e.scratch, e.levels); err != nil {
			return nil, 0, err
		}
		page = append(page, e.scratch...)
	}
	return withLength(page, start), slots, nil
}

func (l *leaf) appendDefinitions(levels []byte, full byte) []byte {
	values := func(first, end int) {
		for row := first; row < end; row++ {
			levels = append(levels, l.definition(row, full))
		}
	}
	if l.list == nil {
		values(0, l.Rows())
		return levels
	}
	for row := range l.list.Rows() {
		switch first, end := l.list.Offsets[row], l.list.Offsets[row+1]; {
		case first < end:
			values(int(first), int(end))
		case l.list.IsValid(row):
			levels = append(levels, 1)
		default:
			levels = append(levels, 0)
		}
	}
	return levels
}

// appendRepetitions writes the levels as bits: all set, but for each row's first.
func appendRepetitions(page []byte, list *table.Column) ([]byte, int) {
	offsets, slots := list.Offsets, 0
	for row := range list.Rows() {
		slots += max(int(offsets[row+1]-offsets[row]), 1)
	}
	start, size := len(page), (slots+7)/8
	page = slices.Grow(appendPacked(append(page, 0, 0, 0, 0), slots), size)
	levels, slot := page[len(page):][:size], 0
	for i := range levels {
		levels[i] = 0xff
	}
	for row := range list.Rows() {
		levels[slot>>3] &^= 1 << (slot & 7)
		slot += max(int(offsets[row+1]-offsets[row]), 1)
	}
	return withLength(page[:len(page)+size], start), slots
}

// withLength fills in the four bytes at start with the length of what follows them.
func withLength(page []byte, start int) []byte {
	binary.LittleEndian.PutUint32(page[start:], uint32(len(page)-start-4))
	return page
}

// appendRun starts a run of n equal values in the RLE and bit-packing hybrid.
func appendRun(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)<<1) }

// appendPacked starts a run of n bit-packed values, to be padded to a multiple of 8.
func appendPacked(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n+7)/8<<1|1) }
