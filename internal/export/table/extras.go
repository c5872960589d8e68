package table

import (
	"slices"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// An extra is a column that appears only if some event records its field.
type extra struct {
	column *Column
	field  perfdata.SampleType
	// add adds the row of a sample that has the field.
	add func(c *Column, s *resolve.Sample, e *resolve.Extra)
}

// allExtras returns the columns that may follow the fixed ones, but for tracepoints' fields.
func allExtras(c *catalog) []extra {
	number := func(name string, kind Kind, field perfdata.SampleType, value func(*resolve.Extra) uint64) extra {
		return extra{newColumn(name, kind), field, func(c *Column, _ *resolve.Sample, e *resolve.Extra) { c.addInt(int64(value(e))) }}
	}
	pageSize := func(name string, field perfdata.SampleType, value func(*resolve.Extra) uint64) extra {
		return extra{newColumn(name, Int64), field, func(c *Column, _ *resolve.Sample, e *resolve.Extra) { c.addIntIf(value(e) != 0, int64(value(e))) }}
	}
	cgroup := c.strings(newColumn("cgroup", String))
	return []extra{
		number("addr", Uint64, perfdata.SampleAddr, func(e *resolve.Extra) uint64 { return e.Addr }),
		number("phys_addr", Uint64, perfdata.SamplePhysAddr, func(e *resolve.Extra) uint64 { return e.PhysAddr }),
		{newColumn("weight", Int64), perfdata.SampleWeight | perfdata.SampleWeightStruct, addWeight},
		number("weight2", Int32, perfdata.SampleWeightStruct, func(e *resolve.Extra) uint64 { return e.Weight >> 32 & 0xffff }),
		number("weight3", Int32, perfdata.SampleWeightStruct, func(e *resolve.Extra) uint64 { return e.Weight >> 48 }),
		{newDataSrc(), perfdata.SampleDataSrc, func(c *Column, _ *resolve.Sample, e *resolve.Extra) { addDataSrc(c, e.DataSrc) }},
		pageSize("data_page_size", perfdata.SampleDataPageSize, func(e *resolve.Extra) uint64 { return e.DataPageSize }),
		pageSize("code_page_size", perfdata.SampleCodePageSize, func(e *resolve.Extra) uint64 { return e.CodePageSize }),
		number("transaction", Uint64, perfdata.SampleTransaction, func(e *resolve.Extra) uint64 { return e.Transaction }),
		{cgroup.Column, perfdata.SampleCgroup, func(_ *Column, _ *resolve.Sample, e *resolve.Extra) { cgroup.add(e.Cgroup) }},
		number("cgroup_id", Uint64, perfdata.SampleCgroup, func(e *resolve.Extra) uint64 { return e.CgroupID }),
		newBranches(c),
		{listOf("user_regs", Uint64), perfdata.SampleRegsUser, func(c *Column, _ *resolve.Sample, e *resolve.Extra) { addRegs(c, e.UserRegs) }},
		{listOf("intr_regs", Uint64), perfdata.SampleRegsIntr, func(c *Column, _ *resolve.Sample, e *resolve.Extra) { addRegs(c, e.IntrRegs) }},
		{newColumn("raw", Binary), perfdata.SampleRaw, addRaw},
	}
}

func addWeight(c *Column, s *resolve.Sample, e *resolve.Extra) {
	if s.Fields.Has(perfdata.SampleWeightStruct) {
		c.addInt(int64(uint32(e.Weight)))
	} else {
		c.addInt(int64(e.Weight))
	}
}

func addRegs(c *Column, regs perfdata.Words) {
	if regs.Len() == 0 { // as for a kernel thread
		c.addNull()
		return
	}
	for i := range regs.Len() {
		c.item().addInt(int64(regs.At(i)))
	}
	c.endList()
}

func addRaw(c *Column, _ *resolve.Sample, e *resolve.Extra) {
	if decodes(e.Format) {
		c.addNull()
	} else {
		c.addBytes(e.Raw)
	}
}

// columnFields returns those of an event's fields that call for columns.
// What perf record --call-graph dwarf adds for its own use does not.
func columnFields(a *perfdata.Attr) perfdata.SampleType {
	fields := a.SampleType
	if fields.Has(perfdata.SampleStackUser) {
		fields &^= perfdata.SampleRegsUser
	}
	return fields
}

// extras fills the columns that come from resolve.Extra.
type extras struct {
	columns []extra
	traced  tracedColumns
	// missing are the fields that would have had columns, had the plan known of them.
	missing perfdata.SampleType
	report  flow.Reporter
}

func (x *extras) addColumns(t *Table, c *catalog, plan *Plan) {
	x.report = plan.Report
	// Tracepoints' fields keep off all these names, so that theirs do not depend on the flags.
	taken := Table{Columns: slices.Clone(t.Columns)}
	for _, name := range append([]string{"frames", "source", "day"}, plan.labels...) {
		taken.add(name, String)
	}
	for _, e := range allExtras(c) {
		if taken.attach(e.column); plan.fields.Has(e.field) {
			t.attach(e.column)
			x.columns = append(x.columns, e)
		} else {
			x.missing |= e.field
		}
	}
	x.missing &^= perfdata.SampleRegsUser | perfdata.SampleWeight | perfdata.SampleWeightStruct
	if x.traced.addColumns(t, &taken, plan); len(x.traced.columns) > 0 {
		x.missing &^= perfdata.SampleRaw
	}
}

func (x *extras) needed() bool { return len(x.columns)+len(x.traced.columns) > 0 }

// check is given the fields that a batch's samples have.
func (x *extras) check(fields perfdata.SampleType) {
	if fields.Has(x.missing) {
		x.missing = 0
		warnOfLateEvent(x.report)
	}
}

func warnOfLateEvent(report flow.Reporter) {
	report.Warnf("an event that the pipe describes only after its start has fields with no column; save it with perfmerge -o FILE, and convert that")
}

func (x *extras) add(b *resolve.Batch) {
	for _, e := range x.columns {
		for i := range b.Samples {
			if s := &b.Samples[i]; s.Fields.Has(e.field) {
				e.add(e.column, s, &b.Extras[i])
			} else {
				e.column.addNull()
			}
		}
	}
	x.traced.add(b)
}
