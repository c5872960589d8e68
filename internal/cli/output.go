package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/term"

	"github.com/perfpipe/perfpipe/internal/scratch"
)

// An Output is where a result goes. A regular file named by a flag appears
// whole, at Commit, or not at all.
type Output struct {
	// Seekable is set for an empty regular file, which gets a format's seekable form.
	Seekable bool
	// InPlace makes Commit fill a file that exists, for whoever holds it open, and not replace it.
	InPlace bool

	file *os.File
	name string // for messages
	path string // what Commit renames the file to; empty if it is written directly
}

// OutputKind says whether an output may go to a terminal.
type OutputKind bool

// The kinds of output.
const (
	Binary OutputKind = false
	Text   OutputKind = true
)

// CreateOutput opens what -o names, or stdout. The job commits it if the
// command succeeds. It is refused if it is one of inputs, or a file in one.
func (j *Job) CreateOutput(kind OutputKind, inputs []string) (*Output, error) {
	if err := checkStats(j.String("stats"), j.String("output"), inputs); err != nil {
		return nil, err
	}
	out, err := Create(j.String("output"), inputs)
	if err != nil {
		return nil, err
	}
	j.output = out
	if kind == Binary && term.IsTerminal(int(out.file.Fd())) {
		return nil, Usagef("the output is binary, and is not written to a terminal: use -o FILE, > FILE or a pipe")
	}
	out.Seekable = out.Seekable && !j.Bool("stream")
	return out, nil
}

// checkStats refuses, before any work is done, a --stats that would spoil an
// input or the output, or that cannot be made.
func checkStats(path, output string, inputs []string) error {
	if path == "" {
		return nil
	}
	stat, err := statOutput(path)
	out, _ := statOutput(output) // nil matches nothing
	parent, _ := os.Stat(filepath.Dir(path))
	outParent, _ := os.Stat(filepath.Dir(output))
	switch {
	case err == nil && stat.Mode()&fs.ModeCharDevice != 0: // a terminal or /dev/null takes both
	case os.SameFile(stat, out) || os.SameFile(parent, outParent) && filepath.Base(path) == filepath.Base(output):
		return Usagef("--stats %s is the output: give it a file of its own", path)
	case err == nil && stat.IsDir():
		return Usagef("--stats %s is a directory: name a file", path)
	case (err != nil || stat.Mode().IsRegular()) && isInput(path, stat, inputs):
		return Usagef("--stats %s is an input", path)
	case err != nil:
		probe, err := scratch.Beside(path)
		if err != nil {
			return (&Output{name: path}).named(err)
		}
		scratch.Discard(probe)
	}
	return nil
}

func statOutput(path string) (fs.FileInfo, error) {
	if path == "" || path == "-" {
		return os.Stdout.Stat()
	}
	return os.Stat(path)
}

// Create opens an output that the caller commits or discards.
func Create(path string, inputs []string) (*Output, error) {
	tidyOnSignal()
	stdout, _ := os.Stdout.Stat() // nil matches nothing
	stat, err := os.Stat(path)
	direct := path == "" || path == "-" || err == nil && os.SameFile(stat, stdout)
	if direct {
		path, stat, err = "stdout", stdout, nil
	}
	regular := stat != nil && stat.Mode().IsRegular()
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case (regular || stat == nil && !direct) && isInput(path, stat, inputs):
		return nil, Usagef("the output, %s, is an input or part of one: write elsewhere", path)
	case direct:
		at, err := os.Stdout.Seek(0, io.SeekCurrent)
		return &Output{file: os.Stdout, name: path, Seekable: regular && err == nil && at == 0 && !appends(os.Stdout)}, nil
	case stat != nil && stat.IsDir():
		return nil, Usagef("the output, %s, is a directory: name a file", path)
	case stat != nil && !regular:
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		return &Output{file: f, name: path}, err
	}
	out := &Output{name: path, path: path, Seekable: true}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		out.path = target
	}
	out.file, err = scratch.Beside(out.path)
	return out, out.named(err)
}

// isInput reports whether writing path would change one of inputs. stat is nil
// if there is no such file yet.
func isInput(path string, stat fs.FileInfo, inputs []string) bool {
	for _, input := range inputs {
		other, err := os.Stat(input)
		if input == Stdin {
			other, err = os.Stdin.Stat()
		}
		if err != nil {
			continue
		}
		if os.SameFile(stat, other) {
			return true
		}
		if !other.IsDir() {
			if filepath.Base(input) != "data" {
				continue
			}
			input = filepath.Dir(input)
		}
		if partOfDirectory(path, stat, input) {
			return true
		}
	}
	return false
}

// partOfDirectory also refuses a new file that readers would take for a stream.
func partOfDirectory(path string, stat fs.FileInfo, dir string) bool {
	isPart := func(name string) bool {
		stream, _ := filepath.Match("data.[0-9]*", name)
		return stream || name == "data" || name == "session.json"
	}
	if stat == nil {
		parent, _ := os.Stat(filepath.Dir(path)) // nil matches nothing
		self, _ := os.Stat(dir)
		return os.SameFile(parent, self) && isPart(filepath.Base(path))
	}
	entries, _ := os.ReadDir(dir) // opening the input reports this
	for _, entry := range entries {
		if isPart(entry.Name()) {
			if part, err := os.Stat(filepath.Join(dir, entry.Name())); err == nil && os.SameFile(part, stat) {
				return true
			}
		}
	}
	return false
}

// named puts the user's name for the output in place of the temporary one.
func (o *Output) named(err error) error {
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("writing %s: %w", o.name, err)
}

func (o *Output) Write(p []byte) (int, error) {
	n, err := o.file.Write(p)
	return n, o.named(err)
}

// WriteAt needs a Seekable output.
func (o *Output) WriteAt(p []byte, offset int64) (int, error) {
	n, err := o.file.WriteAt(p, offset)
	return n, o.named(err)
}

// Commit closes the output and gives it its name.
func (o *Output) Commit() error {
	if _, err := os.Stat(o.path); o.InPlace && err == nil {
		return o.named(o.fill())
	}
	err := o.file.Close()
	if err == nil && o.path != "" {
		err = os.Rename(o.file.Name(), o.path)
	}
	return o.named(err)
}

func (o *Output) fill() error {
	if _, err := o.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	existing, err := os.OpenFile(o.path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(existing, o.file)
	return cmp.Or(err, existing.Close())
}

// Discard removes an output that was not committed.
func (o *Output) Discard() {
	if o.path != "" {
		scratch.Discard(o.file)
	}
}
