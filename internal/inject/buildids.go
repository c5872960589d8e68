package inject

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/pkg/buildid"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// BuildIDs says which files get build-ids. The zero value covers those that samples hit.
type BuildIDs struct {
	All   bool              // every mapped binary
	Mmap2 bool              // also write each binary's id into its MMAP2 records
	Known map[string]string // ids by path, taken at the user's word
}

// Stage lists each file's build-id before the first sample that needs it, and keeps the file.
//
// The list goes by path, and a path can stand for several files: one that was
// rebuilt while it ran, or those of two containers. The first to be mapped owns
// the entry. The others have their ids written into their own MMAP2 records.
func (o BuildIDs) Stage(src flow.Source, env *Env) (flow.Source, error) {
	model, err := env.newModel(src)
	b := &buildIDs{
		Source: src, BuildIDs: o, env: env, model: model,
		files: map[*machine.File]*identity{}, paths: map[pathKey]*pathOwner{}, overwritten: map[*machine.File]bool{},
	}
	b.hits = hitFinder{model: model, first: b.cover}
	return b, err
}

type buildIDs struct {
	flow.Source
	BuildIDs
	env   *Env
	model *machine.Model
	hits  hitFinder
	files map[*machine.File]*identity
	paths map[pathKey]*pathOwner

	overwritten map[*machine.File]bool

	started, ended bool
	pending, out   []perfdata.Timed
	failure        error
	totals         buildIDTotals
}

type pathKey struct {
	machine *machine.Machine
	path    string
	narrow  bool
}

// A pathOwner is the first file that was mapped from a path.
type pathOwner struct {
	mapping machine.Mapping
	place   machine.Place
	covered bool
}

func (b *buildIDs) Next() ([]perfdata.Timed, error) {
	if b.ended {
		return nil, io.EOF
	}
	records, err := b.Source.Next()
	if b.ended = errors.Is(err, io.EOF); b.ended {
		if b.totals.report(b.env.Report, b.env.Archive != nil); len(b.pending) > 0 {
			return b.pending, nil
		}
	}
	if err != nil {
		return nil, err
	}
	out, copied := b.out[:0], 0
	for i := range records {
		t := &records[i]
		if t.Record.Type() == perfdata.TypeSample {
			b.hits.addSample(t.Record)
		} else if err := b.sideband(t); err != nil {
			return nil, err
		}
		if len(b.pending) > 0 && b.started && endsInitial(*t) {
			out = append(append(out, records[copied:i]...), b.pending...)
			copied, b.pending = i, b.pending[:0]
		}
	}
	if len(out) == 0 {
		return records, b.failure
	}
	out = append(out, records[copied:]...)
	b.out = out
	return out, b.failure
}

func (b *buildIDs) sideband(t *perfdata.Timed) error {
	switch t.Record.Type() {
	case perfdata.TypeMmap, perfdata.TypeMmap2:
		return b.mmap(t)
	case perfdata.TypeFinishedInit:
		b.started = true
	case perfdata.TypeCallchainDeferred:
		b.hits.addDeferred(t.Record)
	case perfdata.TypeAuxtraceInfo:
		b.All = true // a trace that is not decoded may run anywhere
	}
	return b.model.Apply(*t)
}

func (b *buildIDs) mmap(t *perfdata.Timed) error {
	m := t.Record.Mmap()
	if m.Data {
		return nil // no code runs there
	}
	if err := b.model.Apply(*t); err != nil {
		return err
	}
	mapping := b.hits.mapping(t.Record, &m)
	f, place := mapping.File, b.hits.place
	if f == nil {
		return nil
	}
	if b.All {
		b.hits.mark(&mapping)
	}
	if f.Kind != machine.KindBinary {
		return nil
	}
	owner := b.owner(mapping, place)
	if b.isOverwritten(mapping, place) {
		// The output is newer than the file, so only another inode can still show that.
		t.Record = b.model.EditMmap(t.Record, func(m *perfdata.Mmap) { m.Inode = ^m.Inode })
	}
	if f.MappedID != "" || !b.Mmap2 && (f.SameInode(owner.mapping.File) || b.model.BuildID(f) != "") {
		return nil
	}
	id, listed := b.identify(mapping, place).id, b.identify(owner.mapping, owner.place).id
	switch {
	case id == "" && listed != "":
		// Left alone, it would be taken for the listed file. No file has this id.
		id, _ = madeUpID(strings.NewReader(fmt.Sprint(f.Path, f.Inode, f.Generation))) // reading a string cannot fail
	case id == "" || id == listed && !b.Mmap2:
		return nil
	}
	t.Record = b.model.WithBuildID(t.Record, id)
	b.totals.stamped++
	return nil
}

func (b *buildIDs) owner(m machine.Mapping, place machine.Place) *pathOwner {
	key := pathKey{m.File.Machine, m.File.Path, m.File.Narrow}
	if b.paths[key] == nil {
		b.paths[key] = &pathOwner{mapping: m, place: place}
	}
	return b.paths[key]
}

// cover lists and keeps a file that is hit for the first time.
func (b *buildIDs) cover(m machine.Mapping, place machine.Place) {
	f := m.File
	if f.Kind == machine.KindAnonymous || f.Kind == machine.KindKsymbol || f.Machine.Guest && f.Machine.PID <= 0 {
		return
	}
	if core := f.Machine.Kernel.Core; f.Kind == machine.KindModule {
		b.hits.mark(&core) // its kallsyms has the module's names
	}
	found, owner := b.identify(m, place), b.owner(m, place)
	if found.replaced != nil {
		b.env.Report.Warnf("%s: %v", f.Path, found.replaced)
	}
	if !b.totals.add(f, found) {
		return
	}
	if b.env.keeps() {
		b.failure = errors.Join(b.failure, b.env.keep(found.parts()...))
	}
	if owner.covered || found.id == "" || !buildid.Match(found.id, b.identify(owner.mapping, owner.place).id) {
		return
	}
	owner.covered = true
	if !slices.ContainsFunc(b.model.BuildIDs, func(e perfdata.BuildID) bool {
		return e.Path == f.Path && max(e.PID, 0) == f.Machine.PID && buildid.Match(e.ID, found.id)
	}) {
		b.pending = append(b.pending, idRecord(f, found.id))
		b.totals.added++
	}
}
