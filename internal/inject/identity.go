package inject

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/origin"
	"github.com/perfpipe/perfpipe/internal/symbol"
	"github.com/perfpipe/perfpipe/pkg/buildid"
)

// An identity is what can be found out about a mapped file.
type identity struct {
	id       string // "" if none can be trusted
	parts    func() []symbol.Part
	missing  error // why there is no id, or no file to keep
	replaced error // how the file at its path is known to be another
}

var errNoBuildID = errors.New("it has no build-id; link it with --build-id")

func (b *buildIDs) identify(m machine.Mapping, place machine.Place) *identity {
	f := m.File
	found := b.files[f]
	// A container's file can be reached only through a process that is still alive.
	if found != nil && (found.missing == nil || f.Kind != machine.KindBinary) {
		return found
	}
	from := origin.Of(b.model, f.Machine, b.env.Dir)
	kernel := b.env.Store.Kernel(from, origin.KernelMap(b.model, f.Machine.Kernel.Core.File))
	switch id := b.statedID(f); f.Kind {
	case machine.KindKernel:
		found = b.identifyKernel(kernel, id)
	case machine.KindModule:
		module := origin.KernelMap(b.model, f)
		module.BuildID = id
		id, parts := kernel.Module(module)
		if found = (&identity{id: id, parts: func() []symbol.Part { return parts }}); id == "" {
			found.missing = errors.New("it is not loaded here; pass the recorded machine's files with --symfs")
		}
	default:
		file := origin.File(b.model, m, place)
		file.BuildID = id
		if found = identifyBinary(b.env.Store.Binary(from, file), id); id != b.model.BuildID(f) {
			found.id = id
		}
	}
	b.files[f] = found
	return found
}

// isOverwritten is cheap enough to ask of every mapping, hit or not.
func (b *buildIDs) isOverwritten(m machine.Mapping, place machine.Place) bool {
	f := m.File
	is, known := b.overwritten[f]
	if !known {
		is = b.Known[f.Path] == "" && b.env.Store.Binary(origin.Of(b.model, f.Machine, b.env.Dir), origin.File(b.model, m, place)).Overwritten()
		b.overwritten[f] = is
	}
	return is
}

// statedID returns the id that the recording gives a file, or else the user, or "".
func (b *buildIDs) statedID(f *machine.File) string {
	recorded, known := b.model.BuildID(f), ""
	if !f.Machine.Guest || f.Kind == machine.KindBinary {
		known = b.Known[f.Path]
	}
	if recorded != "" && known != "" && !buildid.Match(recorded, known) {
		b.env.Report.Warnf("%s: the recording gives it the build-id %s, so %s from --known-build-ids is not used", f.Path, recorded, known)
	}
	return cmp.Or(recorded, known)
}

func identifyBinary(binary *symbol.Binary, stated string) *identity {
	found := &identity{id: cmp.Or(binary.BuildID(), stated), parts: binary.Parts}
	switch {
	case binary.Path() == "":
		if found.missing = binary.Err(); errors.Is(found.missing, symbol.ErrMismatch) {
			found.id, found.replaced = "", found.missing
		}
	case found.id == "":
		found.missing = errNoBuildID
	default:
		if other := binary.Replacement(); other != "" {
			found.replaced = fmt.Errorf("%s has been replaced since it was recorded; names come from the copy %s", other, binary.Path())
		}
	}
	return found
}

func (b *buildIDs) identifyKernel(kernel *symbol.Kernel, stated string) *identity {
	found := &identity{id: cmp.Or(stated, kernel.BuildID())}
	var parts []symbol.Part
	if b.env.keeps() {
		if parts = kernel.Parts(); len(parts) == 0 {
			found.missing = kernel.Err()
		} else if parts[0].ID = cmp.Or(parts[0].ID, found.id); parts[0].ID == "" && b.env.Archive != nil {
			found.missing = b.env.nameKallsyms(&parts[0])
			found.id = parts[0].ID
		}
	}
	if found.id == "" {
		parts, found.missing = nil, cmp.Or(found.missing, errors.New("it is not the running kernel; pass it with --vmlinux or --known-build-ids"))
	}
	found.parts = func() []symbol.Part { return parts }
	return found
}

// maxListed is how many files the summary names.
const maxListed = 5

type missingFile struct {
	Path    string `json:"path"`
	BuildID string `json:"build_id,omitempty"`
	Reason  string `json:"reason"`
}

type buildIDTotals struct {
	seen                       map[missingFile]bool
	identified, added, stamped int
	missing                    []missingFile
}

// add counts a file, and reports whether it is new.
func (t *buildIDTotals) add(f *machine.File, found *identity) bool {
	entry := missingFile{Path: f.Path, BuildID: found.id}
	if f.Machine.Guest {
		entry.Path = fmt.Sprintf("%s of guest %d", f.Path, f.Machine.PID)
	}
	if found.missing != nil {
		entry.Reason = found.missing.Error()
	}
	if t.seen[entry] {
		return false
	}
	if t.seen == nil {
		t.seen = map[missingFile]bool{}
	}
	if t.seen[entry] = true; found.id != "" {
		t.identified++
	}
	if found.missing != nil {
		t.missing = append(t.missing, entry)
	}
	return true
}

func (t *buildIDTotals) report(r flow.Reporter, archiving bool) {
	r.Notef("build-ids: %d of %d binaries have one, %d of them newly listed", t.identified, len(t.seen), t.added)
	r.Stat("build_ids", map[string]any{
		"binaries": len(t.seen), "identified": t.identified, "added": t.added, "mappings_stamped": t.stamped,
		"missing": append([]missingFile{}, t.missing...),
	})
	say := r.Notef
	if archiving { // whose point is to be complete
		say = r.Warnf
	}
	for _, m := range t.missing[:min(len(t.missing), maxListed)] {
		if m.BuildID == "" {
			say("no build-id for %s: %s", m.Path, m.Reason)
		} else {
			say("no copy of %s: %s", m.Path, m.Reason)
		}
	}
	if more := len(t.missing) - maxListed; more > 0 {
		say("no build-id or no copy for %d more binaries; --stats FILE lists them", more)
	}
}
