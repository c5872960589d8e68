package scratch

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
)

// pending holds the names of the files that Abandon removes.
var pending struct {
	sync.Mutex
	names map[string]bool
}

// Track calls create for a file that is to be renamed once it is whole, and
// must be passed to Discard in any case. Until then Abandon removes it.
func Track(create func() (*os.File, error)) (*os.File, error) {
	pending.Lock()
	defer pending.Unlock()
	f, err := create()
	if err != nil {
		return nil, err
	}
	if pending.names == nil {
		pending.names = map[string]bool{}
	}
	pending.names[f.Name()] = true
	return f, nil
}

// Beside is Track for a hidden file of mode 0600 in the directory of path.
func Beside(path string) (*os.File, error) {
	return Track(func() (*os.File, error) { return os.CreateTemp(filepath.Dir(path), ".perfpipe-*.tmp") })
}

// Discard closes a tracked file, and removes it unless it has been renamed.
func Discard(f *os.File) {
	pending.Lock()
	defer pending.Unlock()
	if pending.names[f.Name()] {
		_, _ = f.Close(), os.Remove(f.Name()) // both fail for one that was finished
		delete(pending.names, f.Name())
	}
}

// WriteWhole puts at path what fill writes, whole or not at all.
func WriteWhole(path string, fill func(*os.File) error) error {
	f, err := Beside(path)
	if err != nil {
		return err
	}
	defer Discard(f)
	if err := errors.Join(fill(f), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// Abandon removes all tracked files, for a process that is about to die. From
// then on Track and Discard block, so nothing new appears and no failure is reported.
func Abandon() {
	pending.Lock()
	for name := range pending.names {
		_ = os.Remove(name) // there is no one left to tell
	}
}
