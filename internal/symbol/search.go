package symbol

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/perfpipe/perfpipe/internal/symbol/debuginfod"
	"github.com/perfpipe/perfpipe/internal/vdso"
	"github.com/perfpipe/perfpipe/pkg/buildid"
)

const (
	// deletedSuffix is what the kernel adds to the path of a file that has been unlinked.
	deletedSuffix = " (deleted)"
)

func isVDSO(name string) bool { return name == vdso.Name || name == "[vdso32]" || name == "[vdsox32]" }

// cached returns where the build-id cache, and then the one under --symfs, hold a file.
func (s *Store) cached(id string, kind buildid.Kind) []location {
	var found []location
	if name, ok := s.cache.Find(id, kind); ok {
		found = append(found, location{name: name})
	}
	if root := s.config.Symfs; root != "" {
		if name, ok := (buildid.Cache{Dir: filepath.Join(root, ".debug")}).Find(id, kind); ok {
			if name, err := filepath.Rel(root, name); err == nil {
				found = append(found, location{root, filepath.ToSlash(name)})
			}
		}
	}
	return found
}

// guestRoot returns the root of o under --guestmount, or "".
func (s *Store) guestRoot(o Origin) string {
	if !o.isGuest() || s.config.Guestmount == "" {
		return ""
	}
	return filepath.Join(s.config.Guestmount, strconv.Itoa(int(o.MachinePID)))
}

// roots returns the file systems that stand for o's, where "" is this machine's own.
func (s *Store) roots(o Origin) []string {
	var roots []string
	if root := s.guestRoot(o); root != "" {
		roots = append(roots, root)
	}
	if s.config.Symfs != "" || !o.isGuest() {
		roots = append(roots, s.config.Symfs)
	}
	return roots
}

// kcoreDir returns the name of o's folder in a recording directory.
func (o Origin) kcoreDir() string {
	if o.isGuest() {
		return fmt.Sprintf("kcore_dir__%d", o.MachinePID)
	}
	return "kcore_dir"
}

// mayUseProc reports whether the recorded pids can mean something here. With
// a build-id to check, even a recording that names no host is worth the try.
func (b *Binary) mayUseProc() bool {
	s, o := b.store, b.origin
	return s.config.Symfs == "" && !o.isGuest() && (s.host.isMachine(o) || o.Hostname == "" && b.file.BuildID != "")
}

// candidates returns the places to look, in order.
func (b *Binary) candidates() []location {
	s, name := b.store, b.file.Path
	if isVDSO(name) {
		return b.vdsoCandidates()
	}
	places := s.cached(b.file.BuildID, buildid.ELF)
	if b.file.BuildID != "" {
		name = strings.TrimSuffix(name, deletedSuffix)
	}
	// "[heap]" and "//anon" are not files.
	if !strings.HasPrefix(name, "/") || strings.HasPrefix(name, "//") {
		return places
	}
	for _, root := range s.roots(b.origin) {
		places = append(places, location{root, name})
	}
	if s.config.Symfs != "" {
		places = append(places, location{s.config.Symfs, path.Base(name)})
	}
	if b.mayUseProc() {
		for _, pid := range b.pids {
			places = append(places, location{filepath.Join(s.host.root, "proc", strconv.Itoa(int(pid)), "root"), name})
		}
	}
	return places
}

func (b *Binary) vdsoCandidates() []location {
	s, o := b.store, b.origin
	places := s.cached(b.file.BuildID, buildid.VDSO)
	if o.Dir != "" {
		places = append(places, location{o.Dir, o.kcoreDir() + "/vdso"})
	}
	if o.isGuest() && b.file.BuildID == "" {
		return places // the rest would be the host's
	}
	if o.Dir != "" {
		places = append(places, location{o.Dir, "vdso"})
	}
	if root := s.config.Symfs; root != "" {
		places = append(places, location{root, b.file.Path}, location{root, "vdso.so"}, location{root, "vdso"})
	}
	return places
}

func (b *Binary) search() (*image, error) {
	s, id := b.store, b.file.BuildID
	if img := s.images[keyOfID(id)]; img != nil && b.verify(img.main) == nil {
		return img, nil
	}
	places, roots := b.candidates(), s.roots(b.origin)
	failure := b.notFound()
	var fallback *object
	for _, at := range places {
		o, err := b.open(at)
		if err != nil {
			failure = moreTelling(failure, err)
			continue
		}
		switch b.identify(o) {
		case sameFile:
			return s.imageOf(o, b.file.Path, places, roots), nil
		case otherFile:
			failure = moreTelling(failure, fmt.Errorf("%s is %w: it has been replaced since, and the recording has no build-id for it; pass a copy of the old file with --symfs", at, ErrMismatch))
		case overwritten:
			b.overwritten = true
			failure = moreTelling(failure, fmt.Errorf("%s is %w: it has been written to since, and the recording has no build-id for it; pass a copy of the old file with --symfs, or --symfs / if it is unchanged", at, ErrMismatch))
		case unproven:
			fallback = cmp.Or(fallback, o)
		}
	}
	if fallback == nil && isVDSO(b.file.Path) {
		fallback = b.runningVDSO()
	}
	if fallback == nil {
		fallback = b.download()
	}
	if fallback == nil {
		if errors.Is(failure, ErrDamaged) {
			s.warnf("%v", failure)
		}
		return nil, failure
	}
	if o := b.origin; id == "" && fallback.disk != nil && fallback.at.root == "" && o.Hostname != "" && o.Hostname != s.host.name {
		s.warnf("the recording from %s lacks build-ids for some files, so this machine's files at the same paths are used unchecked; if they differ, names are wrong: pass the right ones with --symfs", o.Hostname)
	}
	return s.imageOf(fallback, b.file.Path, places, roots), nil
}

func (b *Binary) notFound() error {
	switch {
	case b.origin.isGuest():
		return fmt.Errorf("%w; pass the guest's files with --guestmount or --symfs", ErrNotFound)
	case b.file.BuildID == "":
		return fmt.Errorf("%w; pass the recorded machine's files with --symfs", ErrNotFound)
	}
	return fmt.Errorf("%w (build-id %s); pass the recorded machine's files with --symfs, or its build-id cache with --buildid-dir", ErrNotFound, b.file.BuildID)
}

// open returns the file at a location unless it cannot be the recorded one.
func (b *Binary) open(at location) (*object, error) {
	o, err := b.store.openELF(at)
	switch {
	case isAbsent(err):
		return nil, ErrNotFound
	case err != nil:
		return nil, fmt.Errorf("%s: %w", at, err)
	}
	return o, b.verify(o)
}

func (b *Binary) verify(o *object) error {
	switch id := b.file.BuildID; {
	case id != "" && !buildid.Match(id, o.BuildID):
		return fmt.Errorf("%s is %w: its build-id is %s, not %s; pass the recorded file with --symfs or --buildid-dir", o.at, ErrMismatch, cmp.Or(o.BuildID, "missing"), id)
	case id == "" && !runsOn(o.Machine, b.origin.Arch):
		return fmt.Errorf("%s is %w: it does not run on %s; pass the recorded machine's files with --symfs", o.at, ErrMismatch, b.origin.Arch)
	case b.narrow && o.Wide:
		return fmt.Errorf("%s is %w: the process was a 32-bit one; put its vDSO under --symfs as vdso.so", o.at, ErrMismatch)
	case o.DebugOnly():
		return fmt.Errorf("%s holds only debug information; the binary itself is needed too", o.at)
	}
	return nil
}

// identify says whether a file that passed verify is the one to use.
func (b *Binary) identify(o *object) identity {
	if b.file.BuildID != "" || isVDSO(b.file.Path) || b.store.config.Symfs != "" || b.origin.isGuest() {
		return sameFile
	}
	nameless := b.origin.Hostname == "" // as when the recorder was killed
	if !nameless && !b.store.host.isMachine(b.origin) || o.disk.acquire() != nil {
		return unproven
	}
	found := identify(o.disk.file, b.file)
	newer := b.file.MappedBy != 0 && writtenSince(o.disk.file, b.file.MappedBy)
	switch {
	case found == sameFile && newer:
		return overwritten
	case found == otherFile && nameless && !newer: // it may be another machine's copy of the same file
		b.store.warnf("the recording names no host and lacks build-ids for some files, so this machine's files at the same paths are used, though their inodes differ; if their contents do, names are wrong: pass the right ones with --symfs")
		return unproven
	}
	return found
}

// runsOn is false if a kernel that uname calls arch is known not to run code for that machine.
func runsOn(machine elf.Machine, arch string) bool {
	switch {
	case isX86(arch):
		return machine == elf.EM_X86_64 || machine == elf.EM_386
	case arch == "aarch64" || strings.HasPrefix(arch, "arm"):
		return machine == elf.EM_AARCH64 || machine == elf.EM_ARM
	}
	return true
}

func isX86(arch string) bool { return strings.HasPrefix(arch, "x86") || strings.HasSuffix(arch, "86") }

// download returns the binary from debuginfod, or nil.
func (b *Binary) download() *object {
	name, ok := b.store.remote.Find(unpadded(b.file.BuildID), debuginfod.Executable)
	if !ok {
		return nil
	}
	o, err := b.open(location{name: name})
	if err != nil {
		return nil
	}
	return o
}

// unpadded restores a build-id of 8 or 16 bytes that was recorded as 20.
func unpadded(id string) string {
	for _, length := range []int{16, 32} {
		if len(id) > length && buildid.Match(id, id[:length]) {
			return id[:length]
		}
	}
	return id
}

// runningVDSO returns this process's own vDSO if it is the recorded one, or nil.
func (b *Binary) runningVDSO() *object {
	s := b.store
	if b.file.BuildID == "" && !s.runsKernelOf(b.origin) {
		return nil
	}
	own := s.host.vdso()
	o, err := parseELF(bytes.NewReader(own), int64(len(own)), location{name: vdso.Name})
	if err != nil || b.verify(o) != nil {
		return nil
	}
	return o
}
