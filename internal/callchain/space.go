package callchain

import (
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/origin"
	"github.com/perfpipe/perfpipe/internal/symbol"
	"github.com/perfpipe/perfpipe/internal/unwind"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A table is one binary's rules.
type table struct {
	*unwind.Table
	binary *symbol.Binary
	path   string
	cut    uint64 // how many stacks ended in it too early
}

// A space is the unwind.Space of one sample at a time.
type space struct {
	store  *symbol.Store
	tables map[*symbol.Binary]*table
	list   []*table // the same, in a fixed order

	model  *machine.Model
	dir    string
	arch   *unwind.Arch
	byFile []*table // by the model's index

	place   machine.Place
	locator machine.Locator
	table   *table // of the locator's mapping
	usable  *unwind.Table
}

func (s *space) archOf(attr *perfdata.Attr) *unwind.Arch {
	if s.arch == nil {
		s.arch = unwind.ArchOf(s.model.Text(perfdata.FeatureArch), attr.SampleRegsUser)
	}
	return s.arch
}

// enter turns to a sample, and returns its architecture or nil.
func (s *space) enter(place machine.Place, attr *perfdata.Attr) *unwind.Arch {
	s.place = place
	s.locator.Reset(place, perfdata.ModeUser)
	return s.archOf(attr)
}

func (s *space) Code(addr uint64) (t *unwind.Table, offset uint64, mapped bool) {
	l := &s.locator
	if !l.Holds(addr) {
		l.Find(addr)
		if s.table, s.usable = s.tableOf(l.File), nil; s.table != nil && s.table.binary.Found() {
			s.usable = s.table.Table
		}
	}
	return s.usable, l.Offset(addr), l.File != nil
}

func (s *space) tableOf(f *machine.File) *table {
	if f == nil || f.Kind != machine.KindBinary && f.Kind != machine.KindVDSO || s.arch == nil {
		return nil
	}
	s.byFile = append(s.byFile, make([]*table, max(f.Index+1-len(s.byFile), 0))...)
	if s.byFile[f.Index] == nil {
		binary := s.store.Binary(origin.Of(s.model, f.Machine, s.dir), origin.File(s.model, s.locator.Mapping, s.place))
		if s.tables[binary] == nil {
			s.tables[binary] = &table{Table: unwind.NewTable(s.arch, binary), binary: binary, path: f.Path}
			s.list = append(s.list, s.tables[binary])
		}
		s.byFile[f.Index] = s.tables[binary]
	}
	return s.byFile[f.Index]
}

func (s *space) isData(addr uint64) bool {
	_, _, mapped := s.Code(addr)
	return mapped && s.locator.File.Data
}

func (s *space) blame(addr uint64) {
	if s.Code(addr); s.table != nil {
		s.table.cut++
	}
}
