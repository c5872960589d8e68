package symbol

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/perfpipe/perfpipe/internal/symbol/debuginfod"
	"github.com/perfpipe/perfpipe/internal/symbol/kallsyms"
	"github.com/perfpipe/perfpipe/pkg/buildid"
)

// A provenance is why a kallsyms is believed to be the recorded kernel's.
type provenance int

const (
	fromUser      provenance = iota // --kallsyms or --guestmount
	fromRecording                   // saved in its directory
	fromCache                       // the same build, of any boot
	fromLive                        // the running kernel
)

type tableSource struct {
	at   location
	from provenance
	id   string // of the table's kernel, where something tells it
}

// A placedTable is a kallsyms that has been related to a recording.
type placedTable struct {
	*kallsyms.Table
	tableSource
	slide    uint64 // from the core's addresses in the table to the recorded ones
	sameBoot bool   // so that the modules' addresses hold as they are
}

type tableResult struct {
	table *kallsyms.Table
	err   error
}

// readTable parses each file once.
func (s *Store) readTable(at location) (*kallsyms.Table, error) {
	r, ok := s.tables[at]
	if !ok {
		r.table, r.err = s.parseTable(at)
		s.tables[at] = r
	}
	return r.table, r.err
}

func (s *Store) parseTable(at location) (*kallsyms.Table, error) {
	open := at.open
	if at == (location{name: s.config.Kallsyms}) {
		open = func() (*os.File, error) { return os.Open(at.name) } // the user may give a pipe
	}
	f, err := open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	t, err := kallsyms.Parse(f)
	if err == nil && t.Skipped > 0 {
		s.warnf("%s: skipped %d lines that are not \"ADDRESS TYPE NAME\", the first being line %d", at, t.Skipped, t.FirstSkipped)
	}
	return t, err
}

// idNear returns the build-id that the surroundings of a kallsyms file give it, or "".
func idNear(name string) string {
	dir, err := filepath.Abs(filepath.Dir(name))
	switch {
	case err != nil:
		return ""
	case filepath.Base(dir) == "proc":
		return notesID(location{filepath.Dir(dir), "sys/kernel/notes"})
	case filepath.Base(filepath.Dir(dir)) == "[kernel.kallsyms]":
		return filepath.Base(dir)
	}
	return notesID(location{dir, "notes"})
}

func (k *Kernel) tableSources() []tableSource {
	s, o, id := k.store, k.origin, k.buildID()
	var sources []tableSource
	if name := s.config.Kallsyms; name != "" && !o.isGuest() {
		sources = append(sources, tableSource{location{name: name}, fromUser, idNear(name)})
	}
	if o.Dir != "" {
		sources = append(sources, tableSource{at: location{o.Dir, o.kcoreDir() + "/kallsyms"}, from: fromRecording})
	}
	if root := s.guestRoot(o); root != "" {
		sources = append(sources, tableSource{location{root, "proc/kallsyms"}, fromUser, notesID(location{root, "sys/kernel/notes"})})
	}
	for _, at := range s.cached(id, buildid.Kallsyms) {
		sources = append(sources, tableSource{at: at, from: fromCache})
	}
	if !o.isGuest() && (buildid.Match(id, s.host.kernelID()) || id == "" && s.host.isMachine(o)) {
		sources = append(sources, tableSource{at: s.host.kallsyms(), from: fromLive})
	}
	return sources
}

func (k *Kernel) findTable() (*placedTable, error) {
	remedy := "pass a copy of the recorded machine's /proc/kallsyms with --kallsyms, or its vmlinux with --vmlinux"
	if k.origin.isGuest() {
		remedy = fmt.Sprintf("put a copy of the guest's /proc/kallsyms at DIR/%d/proc/kallsyms and pass --guestmount DIR", k.origin.MachinePID)
	}
	failure := fmt.Errorf("symbols %w; %s", ErrNotFound, remedy)
	for _, source := range k.tableSources() {
		t, err := k.place(source)
		if err == nil {
			return t, nil
		}
		if isAbsent(err) {
			continue
		}
		if errors.Is(err, ErrMismatch) {
			err = fmt.Errorf("%s is %w; %s", source.at, err, remedy)
		} else {
			err = fmt.Errorf("%s: %w", source.at, err)
		}
		if source.from == fromUser {
			k.store.warnf("%v", err)
		}
		failure = moreTelling(failure, err)
	}
	return nil, failure
}

// place works out how far KASLR moved the recorded kernel from where the table has it.
func (k *Kernel) place(source tableSource) (*placedTable, error) {
	if contradicts(k.buildID(), source.id) {
		return nil, fmt.Errorf("%w: its kernel's build-id is %s, not %s", ErrMismatch, source.id, k.buildID())
	}
	table, err := k.store.readTable(source.at)
	if err != nil {
		return nil, err
	}
	t := &placedTable{Table: table, tableSource: source}
	vouchedFor := source.from == fromUser || source.from == fromRecording
	name, recorded, hasReference := k.core.reference()
	listed, isListed := table.Core.Find(name)
	switch {
	case hasReference && isListed:
		t.slide = recorded - listed
	case !hasReference && startsAt(table, k.core.Start): // perf inject -B keeps only the start
	case !vouchedFor:
		return nil, fmt.Errorf("%w for certain: it may be of another boot, and the recording does not say where the kernel was loaded (kernel.kptr_restrict hides that)", ErrMismatch)
	case hasReference:
		k.store.warnf("%s lacks the symbol %s, so its addresses are taken as they are: names are wrong if it is of another boot", source.at, name)
	}
	if source.from == fromLive && k.buildID() == "" && t.slide != 0 {
		return nil, fmt.Errorf("%w for certain: the machine has been restarted, and the recording has no build-id for its kernel", ErrMismatch)
	}
	t.sameBoot = vouchedFor && t.slide == 0
	return t, nil
}

// startsAt reports whether a table has the kernel's code begin at addr.
func startsAt(table *kallsyms.Table, addr uint64) bool {
	return addr != 0 && slices.ContainsFunc([]string{"_text", "_stext"}, func(name string) bool {
		listed, _ := table.Core.Find(name)
		return listed == addr
	})
}

// runsKernelOf reports whether this machine runs the build of the kernel that
// o did. Without a build-id that takes the same host name and release, and no
// sign that the kernel has moved.
func (s *Store) runsKernelOf(o Origin) bool {
	if o.KernelBuildID != "" {
		return buildid.Match(o.KernelBuildID, s.host.kernelID())
	}
	if !s.host.isMachine(o) {
		return false
	}
	for key, k := range s.kernels {
		if _, _, ok := key.core.reference(); !ok || key.origin != o {
			continue
		}
		if id := k.buildID(); id != "" {
			if contradicts(id, s.host.kernelID()) {
				return false
			}
		} else if _, err := k.place(tableSource{at: s.host.kallsyms(), from: fromLive}); errors.Is(err, ErrMismatch) {
			return false
		}
	}
	return true
}

// findVmlinux looks for the kernel's ELF image if there is a use for it.
func (k *Kernel) findVmlinux() {
	s, id := k.store, k.buildID()
	if name := s.config.Vmlinux; name != "" && (id != "" || !k.origin.isGuest()) {
		err := k.useVmlinux(location{name: name}, true)
		if err == nil {
			// As in perf, only --kallsyms comes before --vmlinux.
			k.vmlinuxNames = k.table == nil || k.table.from != fromUser
			return
		}
		if !k.origin.isGuest() {
			err = fmt.Errorf("--vmlinux %s: %w", name, err)
			s.warnf("%v", err)
			if k.table == nil {
				k.err = err
			}
		}
	}
	if id == "" || k.table != nil && !s.config.Inline {
		return
	}
	for _, at := range k.vmlinuxCandidates() {
		if k.useVmlinux(at, false) == nil {
			k.vmlinuxNames = k.table == nil
			return
		}
	}
	// A vmlinux runs to a gigabyte, which is too much to fetch for lines alone.
	if k.table == nil {
		if name, ok := s.remote.Find(unpadded(id), debuginfod.DebugInfo); ok {
			k.vmlinuxNames = k.useVmlinux(location{name: name}, false) == nil
		}
	}
}

func (k *Kernel) vmlinuxCandidates() []location {
	s, id, release := k.store, k.buildID(), k.origin.Release
	places := append(s.cached(id, buildid.Debug), s.cached(id, buildid.ELF)...)
	if strings.ContainsAny(release, `/\`) {
		release = ""
	}
	for _, root := range s.roots(k.origin) {
		for _, name := range []string{
			debugPathByID(unpadded(id)),
			"/usr/lib/debug/boot/vmlinux-" + release,
			"/usr/lib/debug/lib/modules/" + release + "/vmlinux",
			"/lib/modules/" + release + "/build/vmlinux",
			"/boot/vmlinux-" + release,
			"/vmlinux",
		} {
			places = append(places, location{root, name})
		}
	}
	return places
}

func (k *Kernel) useVmlinux(at location, fromUser bool) error {
	o, err := k.store.openELF(at)
	if err != nil {
		return err
	}
	if id := k.buildID(); contradicts(id, o.BuildID) || !fromUser && o.BuildID == "" {
		return fmt.Errorf("%w: its build-id is %s, not %s", ErrMismatch, cmp.Or(o.BuildID, "missing"), id)
	}
	img := k.store.imageOf(o, "", nil, k.store.roots(k.origin))
	if img.table() == nil || !img.table().HasFunctions() {
		return cmp.Or(img.damage, ErrStripped)
	}
	name, recorded, ok := k.core.reference()
	if !ok && k.table != nil {
		name = "_stext"
		recorded, ok = k.table.Core.Find(name)
	}
	linked, isListed := img.table().Find(name)
	switch {
	case ok && isListed:
		k.vmlinuxSlide = recorded - linked
	case ok || !fromUser:
		return errors.New("there is no telling where it was loaded")
	default:
		k.store.warnf("the recording does not say where the kernel was loaded, so the addresses of %s are taken as they are: names are wrong if KASLR was on", at)
	}
	k.vmlinux = img
	return nil
}
