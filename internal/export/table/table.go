// Package table lays records out as columns, in buffers that a columnar format
// can write as they are. It alone defines the columns' names and meanings,
// which docs/schema.md explains.
package table

import "slices"

// Kind is a column's type.
type Kind uint8

// The kinds of column, and where each keeps its values.
const (
	Bool      Kind = iota // Int32s: 0 or 1
	Int32                 // Int32s
	Int64                 // Int64s
	Uint64                // Int64s, bit for bit
	Timestamp             // Int64s: microseconds since 1970, UTC
	String                // Int32s: indexes into Dictionary
	Binary                // Bytes; row i is from Offsets[i] up to Offsets[i+1]
	List                  // the rows of its one child, divided by Offsets; no list holds another
	Struct                // Children, which are all null where it is, and are not structs or lists
)

// A Column holds one batch of rows at a time. A null row holds a zero value.
type Column struct {
	Name string
	Kind Kind
	// Rising is set if each value tends to be a little above the last.
	Rising bool

	Int32s   []int32
	Int64s   []int64
	Bytes    []byte
	Offsets  []int32
	Children []*Column
	// Dictionary holds distinct, valid UTF-8 strings. It only grows from batch to batch.
	Dictionary []string
	// Valid has bit i set if row i is not null. It is empty while Nulls is 0.
	Valid []byte
	Nulls int

	index map[string]int32
}

// A Table is columns of equal length.
type Table struct {
	Columns  []*Column
	Metadata map[string]string
}

// A Writer encodes one table, a batch at a time.
type Writer interface {
	// Write writes the table's present rows, and keeps none of its buffers.
	Write(*Table) error
	// Close finishes the output, even if the table never had a row.
	Close(*Table) error
}

// Rows returns how many rows the table holds at present.
func (t *Table) Rows() int { return t.Columns[0].Rows() }

// Rows returns how many rows the column holds at present.
func (c *Column) Rows() int {
	switch c.Kind {
	case Binary, List:
		return len(c.Offsets) - 1
	case Struct:
		return c.Children[0].Rows()
	}
	return len(c.Int32s) + len(c.Int64s)
}

// IsValid reports whether a row is not null.
func (c *Column) IsValid(row int) bool { return c.Nulls == 0 || c.Valid[row>>3]>>(row&7)&1 != 0 }

func newColumn(name string, kind Kind, children ...*Column) *Column {
	c := &Column{Name: name, Kind: kind, Children: children}
	if kind == Binary || kind == List {
		c.Offsets = []int32{0}
	}
	return c
}

// listOf returns a list whose items are of a kind, or are structs of fields.
func listOf(name string, kind Kind, fields ...*Column) *Column {
	return newColumn(name, List, newColumn("item", kind, fields...))
}

func (t *Table) add(name string, kind Kind) *Column { return t.attach(newColumn(name, kind)) }

func (t *Table) attach(c *Column) *Column {
	t.Columns = append(t.Columns, c)
	return c
}

// flush writes the rows, if there are any, and empties the table.
func (t *Table) flush(w Writer) error {
	if t.Rows() == 0 {
		return nil
	}
	each(t.Columns, func(c *Column) {
		if c.Nulls > 0 {
			c.cover(c.Rows())
		}
	})
	err := w.Write(t)
	each(t.Columns, func(c *Column) {
		c.Int32s, c.Int64s, c.Bytes, c.Valid, c.Nulls = c.Int32s[:0], c.Int64s[:0], c.Bytes[:0], c.Valid[:0], 0
		c.Offsets = c.Offsets[:min(len(c.Offsets), 1)]
	})
	return err
}

func each(columns []*Column, visit func(*Column)) {
	for _, c := range columns {
		visit(c)
		each(c.Children, visit)
	}
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// AppendBits packs a Bool column's values, eight to a byte from its lowest bit.
func AppendBits(dst []byte, values []int32) []byte {
	for eight := range slices.Chunk(values, 8) {
		var bits byte
		for i, v := range eight {
			bits |= byte(v) << i
		}
		dst = append(dst, bits)
	}
	return dst
}
