// Package arrow writes a table as an Arrow IPC file or stream. The arrays are
// views of the table's own buffers, and strings are dictionary-encoded.
package arrow

import (
	"bufio"
	"io"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/perfpipe/perfpipe/internal/export/table"
)

// A Writer is a table.Writer.
type Writer struct {
	out          *bufio.Writer
	file         *fileWriter // nil for a stream
	ipc          *ipc.Writer
	schema       *arrow.Schema
	dictionaries []dictionary // by column
}

// NewStream returns a writer of the IPC stream format. Each batch is passed on
// at once, behind the additions to the dictionaries that it needs.
func NewStream(w io.Writer) *Writer { return &Writer{out: bufio.NewWriterSize(w, 16<<10)} }

// NewFile returns a writer of the IPC file format. It needs no seeking.
func NewFile(w io.Writer) *Writer {
	writer := NewStream(w)
	writer.file = &fileWriter{out: writer.out}
	return writer
}

func (w *Writer) start(t *table.Table) {
	if w.ipc != nil {
		return
	}
	fields := make([]arrow.Field, len(t.Columns))
	for i, c := range t.Columns {
		fields[i] = arrow.Field{Name: c.Name, Type: dataType(c.Kind), Nullable: true}
	}
	var values []string
	keys := slices.Sorted(maps.Keys(t.Metadata))
	for _, key := range keys {
		values = append(values, t.Metadata[key])
	}
	metadata := arrow.NewMetadata(keys, values)
	w.schema, w.dictionaries = arrow.NewSchema(fields, &metadata), make([]dictionary, len(fields))
	if w.file != nil {
		w.ipc = ipc.NewWriterWithPayloadWriter(w.file, ipc.WithSchema(w.schema))
	} else {
		w.ipc = ipc.NewWriter(w.out, ipc.WithSchema(w.schema), ipc.WithDictionaryDeltas(true))
	}
}

// Write writes the table's rows as one record batch.
func (w *Writer) Write(t *table.Table) error {
	w.start(t)
	// A file's dictionaries are written once, when they are final.
	if err := w.write(t, w.file == nil); err != nil || w.file != nil {
		return err
	}
	return w.out.Flush()
}

// Close ends the stream, or writes the file's dictionaries and footer.
func (w *Writer) Close(t *table.Table) error {
	w.start(t)
	if w.file != nil {
		// Only a fresh encoder emits every dictionary, the empty ones too.
		w.file.final, w.ipc = true, nil
		w.start(t)
		if err := w.write(t, true); err != nil {
			return err
		}
	}
	if err := w.ipc.Close(); err != nil {
		return err
	}
	return w.out.Flush()
}

func (w *Writer) write(t *table.Table, withDictionaries bool) error {
	arrays := make([]arrow.Array, len(t.Columns))
	for i, c := range t.Columns {
		if withDictionaries {
			w.dictionaries[i].extend(c.Dictionary)
		}
		arrays[i] = array.MakeFromData(columnData(c, t.Rows, &w.dictionaries[i]))
	}
	return w.ipc.Write(array.NewRecord(w.schema, arrays, int64(t.Rows)))
}

var stringType = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}

func dataType(kind table.Kind) arrow.DataType {
	return [...]arrow.DataType{
		table.Int32:      arrow.PrimitiveTypes.Int32,
		table.Int64:      arrow.PrimitiveTypes.Int64,
		table.Uint64:     arrow.PrimitiveTypes.Uint64,
		table.Timestamp:  &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
		table.String:     stringType,
		table.StringList: arrow.ListOf(stringType),
	}[kind]
}

func int32Buffer(values []int32) *memory.Buffer {
	return memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(values))
}

// columnData borrows the column's buffers. The garbage collector owns them, so
// nothing here is retained or released.
func columnData(c *table.Column, rows int, d *dictionary) arrow.ArrayData {
	var valid *memory.Buffer
	if c.Nulls > 0 {
		valid = memory.NewBufferBytes(c.Valid)
	}
	values := int32Buffer(c.Int32s)
	switch c.Kind {
	case table.String:
		return array.NewDataWithDictionary(stringType, rows, []*memory.Buffer{valid, values}, c.Nulls, 0, d.data())
	case table.StringList:
		items := array.NewDataWithDictionary(stringType, len(c.Int32s), []*memory.Buffer{nil, values}, 0, 0, d.data())
		return array.NewData(dataType(c.Kind), rows, []*memory.Buffer{valid, int32Buffer(c.Offsets)}, []arrow.ArrayData{items}, c.Nulls, 0)
	case table.Int64, table.Uint64, table.Timestamp:
		values = memory.NewBufferBytes(arrow.Int64Traits.CastToBytes(c.Int64s))
	}
	return array.NewData(dataType(c.Kind), rows, []*memory.Buffer{valid, values}, nil, c.Nulls, 0)
}

// A dictionary is a growing array of strings in Arrow's layout.
type dictionary struct {
	ends  []int32
	text  []byte
	array *array.Data // nil after a change
}

func (d *dictionary) extend(strings []string) {
	for _, s := range strings[max(len(d.ends)-1, 0):] {
		if d.ends == nil {
			d.ends = []int32{0}
		}
		d.text = append(d.text, s...)
		d.ends, d.array = append(d.ends, int32(len(d.text))), nil
	}
}

func (d *dictionary) data() *array.Data {
	if d.ends == nil {
		d.ends = []int32{0}
	}
	if d.array == nil {
		buffers := []*memory.Buffer{nil, int32Buffer(d.ends), memory.NewBufferBytes(d.text)}
		d.array = array.NewData(arrow.BinaryTypes.String, len(d.ends)-1, buffers, nil, 0, 0)
	}
	return d.array
}
