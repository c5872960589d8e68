package buildid

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path"
)

// An Archive writes a tar file that unpacks into a [Cache], as that of perf
// archive does. The same calls give the same bytes.
type Archive struct {
	tar   *tar.Writer
	dirs  map[string]string // by id: where its link leads
	files map[string]bool
}

// NewArchive starts an archive.
func NewArchive(w io.Writer) *Archive {
	return &Archive{tar: tar.NewWriter(w), dirs: map[string]string{}, files: map[string]bool{}}
}

// Add is like [Cache.Add], but keeps the first content of an id and kind.
// After an error the archive is not usable.
func (a *Archive) Add(id, name string, kind Kind, content io.Reader) error {
	if err := a.add(id, name, kind, content); err != nil {
		return fmt.Errorf("adding %q to the archive: %w", name, err)
	}
	return nil
}

func (a *Archive) add(id, name string, kind Kind, content io.Reader) error {
	id, err := key(id, kind)
	if err != nil {
		return err
	}
	dir, linked := a.dirs[id]
	if !linked || kind == Kallsyms {
		dir = entryDir(id, name, kind)
	}
	file := path.Join(dir, string(kind))
	if a.files[file] {
		return nil
	}
	a.files[file] = true
	content, size, err := measure(content)
	if err != nil {
		return err
	}
	if err := a.tar.WriteHeader(&tar.Header{Name: file, Mode: 0o644, Size: size}); err != nil {
		return err
	}
	if _, err := io.CopyN(a.tar, content, size); err != nil || linked {
		return err
	}
	a.dirs[id] = dir
	return a.tar.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: linkName(id), Linkname: "../../" + dir, Mode: 0o777})
}

// measure finds the size that tar needs first. Files in /proc do not tell theirs.
func measure(content io.Reader) (io.Reader, int64, error) {
	if f, ok := content.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.Size() > 0 {
			return f, info.Size(), nil
		}
	}
	data, err := io.ReadAll(content)
	return bytes.NewReader(data), int64(len(data)), err
}

// Close finishes the archive. It does not close the destination.
func (a *Archive) Close() error { return a.tar.Close() }
