// Package scratch makes temporary files that leave nothing behind.
package scratch

import (
	"errors"
	"fmt"
	"os"
)

// A File lives in the temporary directory. Where the system allows, it has no
// name from the start, so that not even SIGKILL leaves it there.
type File struct {
	*os.File
	named bool
}

// Create makes an empty file.
func Create() (*File, error) {
	f, err := os.CreateTemp("", "perfpipe-*")
	if err != nil {
		return nil, Explain(err)
	}
	return &File{File: f, named: os.Remove(f.Name()) != nil}, nil
}

// Explain adds the remedy to an error from using a File.
func Explain(err error) error {
	return fmt.Errorf("temporary file: %w; set TMPDIR to a directory with room", err)
}

// Close closes and removes the file.
func (f *File) Close() error {
	err := f.File.Close()
	if f.named {
		err = errors.Join(err, os.Remove(f.Name()))
	}
	return err
}
