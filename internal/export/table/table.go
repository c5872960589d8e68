// Package table lays samples out as columns, in buffers that a columnar format
// can write as they are. It alone defines the columns' names and meanings.
package table

import "slices"

// Kind is a column's type.
type Kind uint8

// The kinds of column, and where each keeps its values.
const (
	Int32      Kind = iota // Int32s
	Int64                  // Int64s
	Uint64                 // Int64s, bit for bit
	Timestamp              // Int64s: microseconds since 1970, UTC
	String                 // Int32s: indexes into Dictionary
	StringList             // as String; row i is from Offsets[i] up to Offsets[i+1]
)

// A Column holds one batch of rows at a time.
type Column struct {
	Name    string
	Kind    Kind
	Int32s  []int32
	Int64s  []int64
	Offsets []int32
	// Dictionary holds distinct, valid UTF-8 strings. It only grows from batch to batch.
	Dictionary []string
	// Valid has bit i set if row i is not null. It is empty while Nulls is 0.
	Valid []byte
	Nulls int

	rows  int
	index map[string]int32
}

// A Table is columns of equal length.
type Table struct {
	Columns  []*Column
	Rows     int
	Metadata map[string]string
}

// A Writer encodes one table, a batch at a time.
type Writer interface {
	// Write writes the table's present rows, and keeps none of its buffers.
	Write(*Table) error
	// Close finishes the output, even if the table never had a row.
	Close(*Table) error
}

func (t *Table) add(name string, kind Kind) *Column {
	c := &Column{Name: name, Kind: kind, index: map[string]int32{}}
	t.Columns = append(t.Columns, c)
	return c
}

// reset makes room for a batch, whose every value must then be set.
func (t *Table) reset(rows int) {
	t.Rows = rows
	for _, c := range t.Columns {
		c.rows, c.Nulls, c.Valid = rows, 0, c.Valid[:0]
		switch c.Kind {
		case Int32, String:
			c.Int32s = resize(c.Int32s, rows)
		case StringList:
			c.Int32s, c.Offsets = c.Int32s[:0], resize(c.Offsets, rows+1)
		default:
			c.Int64s = resize(c.Int64s, rows)
		}
	}
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func (c *Column) setNull(row int) {
	if c.Nulls++; c.Nulls == 1 {
		c.Valid = resize(c.Valid, (c.rows+7)/8)
		for i := range c.Valid {
			c.Valid[i] = 0xff
		}
	}
	c.Valid[row/8] &^= 1 << (row % 8)
}

func (c *Column) setInt32(row int, v int32, valid bool) {
	if c.Int32s[row] = v; !valid {
		c.Int32s[row] = 0
		c.setNull(row)
	}
}

func (c *Column) setInt64(row int, v int64, valid bool) {
	if c.Int64s[row] = v; !valid {
		c.Int64s[row] = 0
		c.setNull(row)
	}
}

// setIndex sets a dictionary index; a negative one is null.
func (c *Column) setIndex(row int, index int32) { c.setInt32(row, index, index >= 0) }

// lookup returns text's index in the dictionary, adding it if it is new.
func (c *Column) lookup(text string) int32 {
	index, ok := c.index[text]
	if !ok {
		index = int32(len(c.Dictionary))
		c.index[text], c.Dictionary = index, append(c.Dictionary, text)
	}
	return index
}

// A remap turns the catalog's indexes into one column's, so that the column's
// dictionary holds only strings that it uses.
type remap struct {
	column  *Column
	indexes []int32 // plus 2, so that 0 is "not yet" and 1 is null
}

// set sets a row to the string that the catalog numbers id, which may be None.
// text is asked once for each id.
func (m *remap) set(row int, id int32, text func(int32) (string, bool)) {
	if int(id)+1 >= len(m.indexes) || m.indexes[id+1] == 0 {
		m.learn(id, text)
	}
	m.column.setIndex(row, m.indexes[id+1]-2)
}

func (m *remap) learn(id int32, text func(int32) (string, bool)) {
	m.indexes = append(m.indexes, make([]int32, max(int(id)+2-len(m.indexes), 0))...)
	m.indexes[id+1] = 1
	if id >= 0 {
		if s, ok := text(id); ok {
			m.indexes[id+1] = m.column.lookup(s) + 2
		}
	}
}
