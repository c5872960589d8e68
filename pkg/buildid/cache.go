package buildid

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/perfpipe/perfpipe/internal/scratch"
)

// A Kind is one of the files that a cache can hold for a build-id.
type Kind string

// Each kind is spelt as the name of its file.
const (
	ELF      Kind = "elf"      // an executable, library or module
	Debug    Kind = "debug"    // its separate debug file
	Kallsyms Kind = "kallsyms" // /proc/kallsyms of one boot of the kernel
	VDSO     Kind = "vdso"     // the kernel's vDSO image
)

const (
	linkDir    = ".build-id"
	kernelName = "[kernel.kallsyms]"
	vdsoName   = "[vdso]"
)

// A Cache is a directory laid out as perf's build-id cache: a file is at
// NAME/ID/KIND, and .build-id/ID[:2]/ID[2:] links to its directory. Several
// processes may use one at a time. A Cache with an empty Dir holds nothing.
type Cache struct{ Dir string }

// DefaultDir returns $PERF_BUILDID_DIR, or else ~/.debug, or "" if there is no home directory.
func DefaultDir() string {
	if dir := os.Getenv("PERF_BUILDID_DIR"); dir != "" {
		return dir
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".debug")
}

// Find returns the path of the file of that kind stored for id.
//
// It does not read the file. perf fills the cache with hard links, which a
// rebuild in place changes, so check an ELF file's id before using it. A
// kallsyms may come from another boot, and so with other addresses.
func (c Cache) Find(id string, kind Kind) (path string, ok bool) {
	id, err := c.key(id, kind)
	if err != nil {
		return "", false
	}
	for _, id := range spellings(id) {
		for _, name := range places(id, kind) {
			path := filepath.Join(c.Dir, filepath.FromSlash(name))
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				return path, true
			}
		}
	}
	return "", false
}

func (c Cache) key(id string, kind Kind) (string, error) {
	if c.Dir == "" {
		return "", errors.New("no directory is set")
	}
	return key(id, kind)
}

// key checks what goes into a path, and returns id as perf would store it.
func key(id string, kind Kind) (string, error) {
	if kind != ELF && kind != Debug && kind != Kallsyms && kind != VDSO {
		return "", fmt.Errorf("unknown kind %q", kind)
	}
	raw, err := hex.DecodeString(id)
	if err != nil || len(raw) < 2 {
		return "", fmt.Errorf("%q is not a build-id", id)
	}
	return strings.ToLower(id[:min(len(id), recordedLen)]), nil
}

// spellings returns id with and without the zeros that may pad it.
func spellings(id string) []string {
	ids := []string{id}
	if len(id) < recordedLen {
		return append(ids, padded(id))
	}
	for len(id) > 4 && strings.HasSuffix(id, "00") {
		id = id[:len(id)-2]
		ids = append(ids, id)
	}
	return ids
}

func linkName(id string) string { return path.Join(linkDir, id[:2], id[2:]) }

func places(id string, kind Kind) []string {
	link := linkName(id)
	linked := path.Join(link, string(kind))
	switch kind {
	case Kallsyms:
		// The link leads to the vmlinux instead where perf had one.
		return []string{path.Join(kernelName, id, string(kind)), linked, path.Join(kernelName, id)}
	case VDSO:
		return []string{linked, path.Join(vdsoName, id)}
	case ELF:
		// Before perf 4.8 the link led to the file itself.
		return []string{linked, link}
	default:
		return []string{linked}
	}
}

// Add stores a copy of content for id, in place of any earlier one. The name
// is the path that was mapped, "[kernel.kallsyms]" or "[vdso]".
//
// The file appears whole or not at all, and only its owner can read it. An
// ELF image that has a different build-id is refused. Whatever id and name
// hold, nothing is written outside the cache.
func (c Cache) Add(id, name string, kind Kind, content io.Reader) error {
	if err := c.add(id, name, kind, content); err != nil {
		return fmt.Errorf("adding %q to the build-id cache %s: %w", name, c.Dir, err)
	}
	return nil
}

func (c Cache) add(fullID, name string, kind Kind, content io.Reader) error {
	id, err := c.key(fullID, kind)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(c.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()

	temp := ".tmp-" + rand.Text()
	f, err := scratch.Track(func() (*os.File, error) { return root.OpenFile(temp, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600) })
	if err != nil {
		return err
	}
	defer scratch.Discard(f)
	if err := errors.Join(writeChecked(f, fullID, content), f.Close()); err != nil {
		return err
	}
	dir, err := makeEntry(root, id, name, kind)
	if err != nil {
		return err
	}
	return root.Rename(temp, path.Join(dir, string(kind)))
}

func writeChecked(f *os.File, id string, content io.Reader) error {
	if _, err := io.Copy(f, content); err != nil {
		return err
	}
	if actual, err := Read(f); err == nil && !Match(id, actual) {
		return fmt.Errorf("its build-id is %s, not %s", actual, id)
	}
	return nil
}

// entryDir returns NAME/ID, which stays inside the cache whatever name holds.
func entryDir(id, name string, kind Kind) string {
	if kind == Kallsyms {
		name = kernelName // perf looks for it by this name, not through the link
	}
	name = path.Clean("/" + name)[1:]
	if name == "" || strings.HasPrefix(name, linkDir) {
		name = "_" + name
	}
	return path.Join(name, id)
}

// makeEntry returns the directory in which id's file of that kind belongs,
// having made it and its link.
func makeEntry(root *os.Root, id, name string, kind Kind) (string, error) {
	link := linkName(id)
	info, err := root.Stat(link)
	linked := err == nil && info.IsDir()
	if linked && kind != Kallsyms {
		return link, nil
	}
	dir := entryDir(id, name, kind)
	if info, err := root.Lstat(dir); err == nil && info.Mode().IsRegular() {
		_ = root.Remove(dir) // an entry in the old layout
	}
	if err := errors.Join(root.MkdirAll(dir, 0o755), root.MkdirAll(path.Dir(link), 0o755)); err != nil {
		return "", err
	}
	if linked {
		return dir, nil
	}
	temp := link + ".tmp-" + rand.Text()
	if root.Symlink(filepath.FromSlash("../../"+dir), temp) != nil {
		// Windows and some file systems allow no links; a directory serves as well.
		return link, root.MkdirAll(link, 0o755)
	}
	if err := root.Rename(temp, link); err != nil {
		_ = root.Remove(temp)
		return "", err
	}
	return dir, nil
}
