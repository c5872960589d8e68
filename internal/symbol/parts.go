package symbol

import (
	"bytes"
	"io"
	"os"
	"strings"

	"github.com/perfpipe/perfpipe/pkg/buildid"
)

// A Part is one of the files from which the names of a binary or kernel come.
type Part struct {
	Kind buildid.Kind
	// ID and Name say where a build-id cache keeps it. A kallsyms may have no ID.
	ID, Name string
	// Cached is set if the build-id cache has its own copy already.
	Cached bool
	Open   func() (io.ReadCloser, error)
}

func (s *Store) part(kind buildid.Kind, id, name string, at location) Part {
	cached, _ := s.cache.Find(id, kind)
	return Part{
		Kind: kind, ID: id, Name: name, Cached: at == location{name: cached},
		Open: func() (io.ReadCloser, error) { return at.open() },
	}
}

// Parts returns the binary and its local debug files, or nothing if it was not
// found or has no build-id.
func (b *Binary) Parts() []Part {
	s, id := b.store, b.BuildID()
	if id == "" {
		return nil
	}
	img, name := b.image, strings.TrimSuffix(b.file.Path, deletedSuffix)
	if isVDSO(name) {
		part := s.part(buildid.VDSO, id, name, img.main.at)
		if img.main.disk == nil {
			part.Open = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(s.host.vdso())), nil }
		}
		return []Part{part}
	}
	parts := []Part{s.part(buildid.ELF, id, name, img.main.at)}
	// perf fills the cache with hard links, which a rebuild in place would change.
	if info, err := os.Stat(name); err == nil && img.main.disk != nil && os.SameFile(info, img.main.disk.info) {
		parts[0].Cached = false
	}
	dwarf := img.main
	if debug := img.bestLocalDebugFile(); debug != nil {
		parts, dwarf = append(parts, s.part(buildid.Debug, id, name, debug.at)), debug
	}
	if !dwarf.hasDWARF() {
		return parts
	}
	if supplement := img.findSupplement(dwarf); supplement != nil {
		parts = append(parts, s.part(buildid.Debug, supplement.BuildID, name, supplement.at))
	}
	return parts
}

// bestLocalDebugFile returns the file that adds most to the binary, or nil.
func (img *image) bestLocalDebugFile() (best *object) {
	if img.main.hasDWARF() && img.main.HasSymtab() {
		return nil
	}
	for _, o := range img.debugFiles() {
		if o.hasDWARF() {
			return o
		}
		if best == nil && o.HasSymtab() && !img.main.HasSymtab() {
			best = o
		}
	}
	return best
}

// Replacement returns the file that now has the binary's path, on the recorded
// machine or under --symfs, if its build-id is not the recorded one; else "".
func (b *Binary) Replacement() string {
	s := b.store
	if b.file.BuildID == "" || b.origin.isGuest() || s.config.Symfs == "" && !s.host.isMachine(b.origin) {
		return ""
	}
	if !b.Found() || !strings.HasPrefix(b.file.Path, "/") || b.image.main.at.root != "" && s.config.Symfs == "" {
		return "" // a container's file has not replaced the host's
	}
	at := location{s.config.Symfs, strings.TrimSuffix(b.file.Path, deletedSuffix)}
	if o, err := s.openELF(at); err == nil && !buildid.Match(b.file.BuildID, o.BuildID) {
		return at.String()
	}
	return ""
}

// BuildID returns the recorded build-id, or else that of a kernel which
// provably is the recorded one or which the user gave for it, or "".
func (k *Kernel) BuildID() string {
	s := k.store
	if id := k.buildID(); id != "" {
		return id
	}
	if _, _, placed := k.core.reference(); placed && s.runsKernelOf(k.origin) {
		return s.host.kernelID()
	}
	if s.config.Kallsyms == "" && s.config.Vmlinux == "" && s.guestRoot(k.origin) == "" {
		return ""
	}
	if k.load(); k.vmlinux != nil {
		return k.vmlinux.main.BuildID
	}
	if k.table != nil {
		return k.table.id
	}
	return ""
}

// Parts returns the kernel's kallsyms, or else its vmlinux, or nothing.
func (k *Kernel) Parts() []Part {
	const name = "[kernel.kallsyms]"
	switch k.load(); {
	case k.table != nil:
		return []Part{k.store.part(buildid.Kallsyms, k.BuildID(), name, k.table.at)}
	case k.vmlinux != nil && k.vmlinux.main.BuildID != "":
		return []Part{k.store.part(buildid.ELF, k.vmlinux.main.BuildID, "vmlinux", k.vmlinux.main.at)}
	}
	return nil
}

// Module returns a module's build-id, or "", and its file if that is at hand.
// The id is the recorded one, or the loaded module's on the recorded machine,
// or that of the file under a root that the user gave.
func (k *Kernel) Module(m KernelMap) (id string, parts []Part) {
	s := k.store
	if id = m.BuildID; id == "" && s.host.isMachine(k.origin) && s.runsKernelOf(k.origin) {
		id = s.host.moduleID(moduleName(m.Name))
	}
	places := s.cached(id, buildid.ELF)
	for _, root := range s.roots(k.origin) {
		if strings.HasPrefix(m.Name, "/") && (root != "" || id != "") {
			places = append(places, location{root, m.Name})
		}
	}
	for _, at := range places {
		if o, err := s.openELF(at); err == nil && o.BuildID != "" && !contradicts(id, o.BuildID) {
			return o.BuildID, []Part{s.part(buildid.ELF, o.BuildID, m.Name, at)}
		}
	}
	return id, nil
}
