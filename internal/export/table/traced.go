package table

import (
	"slices"
	"strings"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/internal/tracepoint"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A tracedField is one field of one tracepoint, on whatever machine.
type tracedField struct {
	tracepoint, name string
	fieldType
}

// A fieldType is all of a field's type that shows in its column's.
type fieldType struct {
	shape tracepoint.Shape
	wide  bool
}

func traced(format *tracepoint.Format, f *tracepoint.Field) tracedField {
	return tracedField{format.Name, f.Name, fieldType{f.Shape, f.Wide}}
}

// decodes reports whether RAW data of this format is all in fields.
func decodes(format *tracepoint.Format) bool {
	return format != nil && format.Skipped == 0 && len(format.Fields) > 0
}

func (p *Plan) addEvents(s *perfdata.Session) {
	formats := tracepoint.Formats(s)
	known := map[tracedField]bool{}
	for _, f := range p.tracepoints {
		known[f] = true
	}
	for i := range s.Events {
		a := &s.Events[i].Attr
		fields := columnFields(a)
		if format := formats[a.Config]; format != nil && a.Type == perfdata.PMUTracepoint && fields.Has(perfdata.SampleRaw) {
			for j := range format.Fields {
				if f := traced(format, &format.Fields[j]); !known[f] {
					known[f], p.tracepoints = true, append(p.tracepoints, f)
				}
			}
			if decodes(format) {
				fields &^= perfdata.SampleRaw
			}
		}
		if !a.Dummy() { // it has no samples, but a copy of another event's fields
			p.fields |= fields
		}
	}
}

// tracedColumns fills the columns of tracepoints' fields. Fields of one name
// and type share a column. Where the name is taken, or is used for several
// types, the tracepoint's is put before it.
type tracedColumns struct {
	columns []*Column
	byField map[tracedField]*Column
	report  flow.Reporter

	recording *resolve.Recording
	bound     map[*tracepoint.Format][]*Column // for the recording; by field, and nil for one with no column
}

func (x *tracedColumns) addColumns(t, taken *Table, plan *Plan) {
	x.byField, x.report = map[tracedField]*Column{}, plan.Report
	types, ambiguous := map[string]fieldType{}, map[string]bool{}
	for _, f := range plan.tracepoints {
		key := strings.ToLower(f.name)
		if other, ok := types[key]; ok && other != f.fieldType || taken.has(key) {
			ambiguous[key] = true
		}
		types[key] = f.fieldType
	}
	owners, byName := map[string]tracedField{}, map[string]*Column{}
	for _, f := range plan.tracepoints {
		name := f.name
		if ambiguous[strings.ToLower(name)] {
			name = f.tracepoint + "_" + name
		}
		for ; ; name += "_" {
			owner, used := owners[strings.ToLower(name)]
			if used && owner.name == f.name && owner.fieldType == f.fieldType || !used && !taken.has(name) {
				break
			}
		}
		key := strings.ToLower(name)
		if byName[key] == nil {
			owners[key], byName[key] = f, t.attach(f.newColumn(name))
			x.columns = append(x.columns, byName[key])
		}
		x.byField[f] = byName[key]
	}
}

func (t fieldType) newColumn(name string) *Column {
	kind := Int64
	if t.wide {
		kind = Uint64
	}
	switch t.shape {
	case tracepoint.Text:
		kind = String
	case tracepoint.Array:
		return listOf(name, kind)
	}
	return newColumn(name, kind)
}

func (x *tracedColumns) bind(format *tracepoint.Format) []*Column {
	columns, ok := x.bound[format]
	if ok {
		return columns
	}
	for i := range format.Fields {
		c := x.byField[traced(format, &format.Fields[i])]
		if c == nil {
			warnOfLateEvent(x.report)
		} else if slices.Contains(columns, c) { // the format names a field twice
			c = nil
		}
		columns = append(columns, c)
	}
	x.bound[format] = columns
	return columns
}

func (x *tracedColumns) add(b *resolve.Batch) {
	if len(x.columns) == 0 {
		return
	}
	if x.recording != b.Recording {
		x.recording, x.bound = b.Recording, map[*tracepoint.Format][]*Column{}
	}
	for row := range b.Extras {
		e := &b.Extras[row]
		if e.Format == nil || len(e.Raw) == 0 {
			continue
		}
		for i, c := range x.bind(e.Format) {
			f := &e.Format.Fields[i]
			if data, ok := f.Bytes(e.Raw); ok && c != nil {
				c.padWithNulls(row)
				addField(c, f, data)
			}
		}
	}
	for _, c := range x.columns {
		c.padWithNulls(len(b.Extras))
	}
}

func addField(c *Column, f *tracepoint.Field, data []byte) {
	switch f.Shape {
	case tracepoint.Number:
		c.addInt(f.At(data, 0))
	case tracepoint.Text:
		c.addTextBytes(data)
	case tracepoint.Array:
		for i := range f.Len(data) {
			c.item().addInt(f.At(data, i))
		}
		c.endList()
	}
}
