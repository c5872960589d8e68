package parquet

import (
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/perfpipe/perfpipe/internal/export/table"
)

// A leaf is a column that holds values, with the way to it.
type leaf struct {
	*table.Column
	list, parent *table.Column // the list and the struct that it is in, or nil
	path         []string
}

func some[T any](v T) thrift.Null[T] { return thrift.Null[T]{V: v, Valid: true} }

var physicalTypes = [...]format.Type{
	table.Bool: format.Boolean, table.Int32: format.Int32, table.Int64: format.Int64, table.Uint64: format.Int64,
	table.Timestamp: format.Int64, table.String: format.ByteArray, table.Binary: format.ByteArray,
}

// describe adds c to the schema, and a chunk for each of its leaves. at is the way to c.
func (w *Writer) describe(c *table.Column, name string, at leaf) {
	at.path = append(slices.Clip(at.path), name)
	e := format.SchemaElement{Name: name, RepetitionType: some(format.Optional)}
	annotate := func(old deprecated.ConvertedType, logical format.LogicalTypeValue) {
		e.ConvertedType, e.LogicalType.Value = some(old), logical
	}
	switch c.Kind {
	case table.List:
		annotate(deprecated.List, &format.ListType{})
		e.NumChildren = some[int32](1)
		w.footer.Schema = append(w.footer.Schema, e, format.SchemaElement{Name: "list", RepetitionType: some(format.Repeated), NumChildren: some[int32](1)})
		w.describe(c.Children[0], "element", leaf{list: c, path: append(at.path, "list")})
		return
	case table.Struct:
		e.NumChildren, at.parent = some(int32(len(c.Children))), c
		w.footer.Schema = append(w.footer.Schema, e)
		for _, field := range c.Children {
			w.describe(field, field.Name, at)
		}
		return
	case table.Uint64:
		annotate(deprecated.Uint64, &format.IntType{BitWidth: 64})
	case table.Timestamp:
		annotate(deprecated.TimestampMicros, &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}})
	case table.String:
		annotate(deprecated.UTF8, &format.StringType{})
	}
	e.Type, at.Column = some(physicalTypes[c.Kind]), c
	w.footer.Schema, w.chunks = append(w.footer.Schema, e), append(w.chunks, &chunk{leaf: at})
	// Without an order, readers may not use the statistics.
	w.footer.ColumnOrders = append(w.footer.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
}
