package table

import "strings"

// A column is filled in one of two ways. The add methods append a row. For the
// columns that every sample has, int32s and int64s make room for a whole batch.

func (c *Column) int32s(rows int) []int32 {
	c.Int32s = resize(c.Int32s, rows)
	return c.Int32s
}

func (c *Column) int64s(rows int) []int64 {
	c.Int64s = resize(c.Int64s, rows)
	return c.Int64s
}

// cover extends Valid, with valid rows, to at least this many.
func (c *Column) cover(rows int) {
	for len(c.Valid)*8 < rows {
		c.Valid = append(c.Valid, 0xff)
	}
}

func (c *Column) markNull(row int) {
	c.cover(row + 1)
	c.Valid[row>>3] &^= 1 << (row & 7)
	c.Nulls++
}

// setNull makes a row of a number or string column null.
func (c *Column) setNull(row int) {
	if c.markNull(row); c.wide() {
		c.Int64s[row] = 0
	} else {
		c.Int32s[row] = 0
	}
}

// setAllNull is setNull for all of a batch.
func (c *Column) setAllNull() {
	c.Nulls = c.Rows()
	c.Valid = resize(c.Valid, (c.Nulls+7)/8)
	clear(c.Valid)
	clear(c.Int32s)
	clear(c.Int64s)
}

// nullNegatives makes the rows that hold a negative int32 null.
func (c *Column) nullNegatives() {
	some, all := int32(0), int32(-1)
	for _, v := range c.Int32s {
		some, all = some|v, all&v
	}
	if all < 0 {
		c.setAllNull()
	} else if some < 0 {
		for row, v := range c.Int32s {
			if v < 0 {
				c.setNull(row)
			}
		}
	}
}

// fillIndex gives a whole batch one dictionary index; a negative one is null.
func (c *Column) fillIndex(rows int, index int32) {
	values := c.int32s(rows)
	if index < 0 {
		c.setAllNull()
		return
	}
	values[0] = index
	for done := 1; done < rows; done *= 2 {
		copy(values[done:], values[:done])
	}
}

func (c *Column) wide() bool { return c.Kind == Int64 || c.Kind == Uint64 || c.Kind == Timestamp }

func (c *Column) addNull() {
	c.markNull(c.Rows())
	switch c.Kind {
	case Binary, List:
		c.Offsets = append(c.Offsets, c.Offsets[len(c.Offsets)-1])
	case Struct:
		for _, field := range c.Children {
			field.addNull()
		}
	default:
		c.addInt(0)
	}
}

// padWithNulls extends a column that is no struct to this many rows. Where
// there are many tracepoints, most of their columns are mostly null.
func (c *Column) padWithNulls(rows int) {
	row := c.Rows()
	if row == rows {
		return
	}
	c.cover(row)
	if c.Nulls += rows - row; row&7 != 0 {
		c.Valid[row>>3] &^= 0xff << (row & 7)
	}
	c.Valid = append(c.Valid, make([]byte, (rows+7)/8-len(c.Valid))...)
	if rows&7 != 0 {
		c.Valid[rows>>3] |= 0xff << (rows & 7)
	}
	switch {
	case c.Kind == Binary || c.Kind == List:
		for end := c.Offsets[row]; len(c.Offsets) <= rows; {
			c.Offsets = append(c.Offsets, end)
		}
	case c.wide():
		c.Int64s = append(c.Int64s, make([]int64, rows-row)...)
	default:
		c.Int32s = append(c.Int32s, make([]int32, rows-row)...)
	}
}

func (c *Column) addInt(v int64) {
	if c.wide() {
		c.Int64s = append(c.Int64s, v)
	} else {
		c.Int32s = append(c.Int32s, int32(v))
	}
}

func (c *Column) addIntIf(valid bool, v int64) {
	if valid {
		c.addInt(v)
	} else {
		c.addNull()
	}
}

func (c *Column) addBoolIf(valid, v bool) {
	if v {
		c.addIntIf(valid, 1)
	} else {
		c.addIntIf(valid, 0)
	}
}

// addIndex adds a dictionary index; a negative one is null.
func (c *Column) addIndex(index int32) { c.addIntIf(index >= 0, int64(index)) }

func (c *Column) addTextIf(valid bool, text string) {
	if valid {
		c.addIndex(c.lookup(text))
	} else {
		c.addNull()
	}
}

// addName adds text, or null if it is empty.
func (c *Column) addName(text string) { c.addTextIf(text != "", text) }

// addTextBytes allocates only for text that is new.
func (c *Column) addTextBytes(text []byte) {
	index, ok := c.index[string(text)]
	if !ok {
		index = c.lookup(string(text))
	}
	c.addIndex(index)
}

func (c *Column) addBytes(data []byte) {
	c.Bytes = append(c.Bytes, data...)
	c.Offsets = append(c.Offsets, int32(len(c.Bytes)))
}

// item returns the column of a list's items.
func (c *Column) item() *Column { return c.Children[0] }

// endList adds a row of the items that were added since the last.
func (c *Column) endList() { c.Offsets = append(c.Offsets, int32(c.item().Rows())) }

// lookup returns text's index in the dictionary, adding it if it is new.
// Invalid UTF-8 becomes U+FFFD.
func (c *Column) lookup(text string) int32 {
	index, ok := c.index[text]
	if ok {
		return index
	}
	if c.index == nil {
		c.index = map[string]int32{}
	}
	if valid := strings.ToValidUTF8(text, "\uFFFD"); valid != text {
		index = c.lookup(valid)
	} else {
		index, c.Dictionary = int32(len(c.Dictionary)), append(c.Dictionary, text)
	}
	c.index[text] = index
	return index
}

// A remap turns the catalog's indexes into one column's, so that the column's
// dictionary holds only strings that it uses.
type remap struct {
	*Column
	text    func(id int32) (string, bool) // is asked once for each id; false is null
	indexes []int32                       // by id+1; plus 2, so that 0 is "not yet" and 1 is null
}

// of returns the index for id, which may be None, or -1 for null.
func (m *remap) of(id int32) int32 {
	if at := uint(id + 1); at < uint(len(m.indexes)) && m.indexes[at] != 0 {
		return m.indexes[at] - 2
	}
	return m.learn(id)
}

// translate replaces the ids that the column holds with their indexes.
func (m *remap) translate() {
	values, indexes := m.Int32s, m.indexes
	for i, id := range values {
		if at := uint(id + 1); at < uint(len(indexes)) && indexes[at] != 0 {
			values[i] = indexes[at] - 2
		} else {
			values[i] = m.learn(id)
			indexes = m.indexes
		}
	}
}

func (m *remap) learn(id int32) int32 {
	m.indexes = append(m.indexes, make([]int32, max(int(id)+2-len(m.indexes), 0))...)
	index := int32(-1)
	if id >= 0 {
		if text, ok := m.text(id); ok {
			index = m.lookup(text)
		}
	}
	m.indexes[id+1] = index + 2
	return index
}

func (m *remap) add(id int32) { m.addIndex(m.of(id)) }
