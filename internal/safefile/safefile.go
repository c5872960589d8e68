// Package safefile opens files whose names come from untrusted input.
//
// Only regular files are opened, so a name that leads to a FIFO or a device
// never blocks. [OpenIn] also never opens anything outside its root.
package safefile

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// ErrNotRegular is the cause of a refusal to open a directory, device, FIFO or socket.
var ErrNotRegular = errors.New("not a regular file")

var errLinkLoop = errors.New("too many levels of symbolic links")

// maxLinks is the limit that Linux puts on one path.
const maxLinks = 40

// Open opens the regular file name for reading.
func Open(name string) (*os.File, error) {
	return open(name, os.Stat, os.OpenFile)
}

// OpenIn opens the regular file name, a slash-separated path, as a process
// whose root directory is root would: ".." stops at root, and absolute
// symbolic links start there.
func OpenIn(root, name string) (*os.File, error) {
	r, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	resolved, err := resolve(r, name)
	if err != nil {
		return nil, err
	}
	return open(resolved, r.Stat, r.OpenFile)
}

// open looks before it opens, because merely opening a device can have
// effects, and again afterwards, because the name may have changed hands.
func open(name string, stat func(string) (fs.FileInfo, error), openFile func(string, int, fs.FileMode) (*os.File, error)) (*os.File, error) {
	regular := func(info fs.FileInfo, err error) error {
		if err == nil && !info.Mode().IsRegular() {
			return &fs.PathError{Op: "open", Path: name, Err: ErrNotRegular}
		}
		return err
	}
	if err := regular(stat(name)); err != nil {
		return nil, err
	}
	f, err := openFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err := regular(f.Stat()); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// resolve removes links and ".." from name. os.Root alone would refuse the
// absolute links that a copied root file system is full of.
func resolve(r *os.Root, name string) (string, error) {
	done, links := ".", 0
	for name != "" {
		var part string
		part, name, _ = strings.Cut(name, "/")
		switch part {
		case "", ".":
			continue
		case "..":
			done = path.Dir(done)
			continue
		}
		next := path.Join(done, part)
		info, err := r.Lstat(next)
		if err != nil {
			return "", err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			done = next
			continue
		}
		if links++; links > maxLinks {
			return "", &fs.PathError{Op: "open", Path: next, Err: errLinkLoop}
		}
		target, err := r.Readlink(next)
		if err != nil {
			return "", err
		}
		target = filepath.ToSlash(target)
		if path.IsAbs(target) {
			done = "."
		}
		name = target + "/" + name
	}
	return done, nil
}
