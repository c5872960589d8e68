//go:build linux

package output

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/safefile"
)

// ownName matches every path inside a recording of ours or of perf's.
var ownName = regexp.MustCompile(`^(data(\.\d+)?|session\.json|\.new-[a-z.]+|kcore_dir(__\d+)?(/(kcore|kallsyms|modules|vdso))?)$`)

// MakeWay moves what is at path to path.old, in place of what was there, and
// returns a function that moves it back. An empty directory stays, to be
// recorded into. No other directory is moved unless it is a recording, or
// removed unless it is a recording and nothing else.
func MakeWay(path string) (restore func(), err error) {
	stat, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && isEmptyDir(path):
		return func() {}, nil
	case err != nil:
		return nil, err
	case stat.IsDir() && !isRecording(path):
		return nil, fmt.Errorf("%s is a directory that is not a recording, and is left alone: name another output", path)
	case !stat.IsDir() && !stat.Mode().IsRegular():
		return nil, fmt.Errorf("%s is neither a file nor a directory: name another output", path)
	}
	old := path + ".old"
	if err := removeOld(old); err != nil {
		return nil, fmt.Errorf("%s cannot be moved to %s: %w; move one of them, or name another output", path, old, err)
	}
	if err := os.Rename(path, old); err != nil {
		return nil, fmt.Errorf("%w; name another output", err)
	}
	return func() { _ = os.Rename(old, path) }, nil // at worst it stays at .old
}

func isEmptyDir(path string) bool {
	entries, err := os.ReadDir(path)
	return err == nil && len(entries) == 0
}

func isRecording(dir string) bool {
	f, err := safefile.Open(filepath.Join(dir, headerFile))
	if err != nil {
		return false
	}
	defer f.Close()
	magic := make([]byte, len(container.Magic))
	_, err = io.ReadFull(f, magic)
	return err == nil && string(magic) == container.Magic
}

func removeOld(path string) error {
	stat, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case stat.IsDir() && !isEmptyDir(path):
		if !isRecording(path) {
			return errors.New("that is a directory, and not a recording")
		}
		if err := emptyRecording(path); err != nil {
			return err
		}
	}
	return os.Remove(path)
}

// emptyRecording removes everything in dir or, if any of it is no part of a recording, nothing.
func emptyRecording(dir string) error {
	var names []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if !ownName.MatchString(name) {
			return fmt.Errorf("that holds %s, which is not part of a recording", name)
		}
		names = append(names, name)
		return nil
	})
	for i := len(names) - 1; i >= 0 && err == nil; i-- { // a directory's files before it
		err = os.Remove(filepath.Join(dir, names[i]))
	}
	return err
}
