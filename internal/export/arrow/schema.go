package arrow

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/perfpipe/perfpipe/internal/export/table"
)

// schemaMessage returns the flatbuffer that an empty stream of t starts with.
func schemaMessage(t *table.Table) ([]byte, error) {
	var values []string
	keys := slices.Sorted(maps.Keys(t.Metadata))
	for _, key := range keys {
		values = append(values, t.Metadata[key])
	}
	metadata := arrow.NewMetadata(keys, values)
	var stream bytes.Buffer
	if err := ipc.NewWriter(&stream, ipc.WithSchema(arrow.NewSchema(fields(t.Columns), &metadata))).Close(); err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(stream.Next(prefixSize)[4:])
	return stream.Next(int(size)), nil
}

func fields(columns []*table.Column) []arrow.Field {
	list := make([]arrow.Field, len(columns))
	for i, c := range columns {
		list[i] = arrow.Field{Name: c.Name, Type: dataType(c), Nullable: true}
	}
	return list
}

func dataType(c *table.Column) arrow.DataType {
	switch c.Kind {
	case table.List:
		return arrow.ListOfField(fields(c.Children)[0])
	case table.Struct:
		return arrow.StructOf(fields(c.Children)...)
	}
	return [...]arrow.DataType{
		table.Bool:      arrow.FixedWidthTypes.Boolean,
		table.Int32:     arrow.PrimitiveTypes.Int32,
		table.Int64:     arrow.PrimitiveTypes.Int64,
		table.Uint64:    arrow.PrimitiveTypes.Uint64,
		table.Timestamp: &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
		table.String:    &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String},
		table.Binary:    arrow.BinaryTypes.Binary,
	}[c.Kind]
}
