// Package reader opens perf.data in any container and frames its records.
//
// A file, a pipe and a directory, compressed or not, all become a [Recording]:
// the session's details and one or more streams of raw records in the order
// they were stored. Package ordered merges those by time.
//
// Every record handed out is whole, little-endian and well formed. Damage does
// not stop reading: the reader skips to the next plausible record, and
// [Recording.Damage] says afterwards what was lost. Check it before calling a
// result complete. Files are read with pread, so one that shrinks is damage and
// not a signal. Reading allocates nothing per record.
package reader

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// Format is a kind of container.
type Format string

// The three containers.
const (
	File      Format = "file"
	Pipe      Format = "pipe"
	Directory Format = "directory"
)

// A Recording is an open input.
type Recording struct {
	Name   string
	Format Format
	Dir    string // with Directory
	// Session is as the recording's header has it. Records in the streams can
	// add to it; see perfdata.Session.Apply.
	Session *perfdata.Session
	// Streams is in the order that breaks ties: a directory's data file, then
	// its data.N files by number. A pipe that ends with its header has two.
	Streams []*Stream

	log      damageLog
	expected expectedStreams
	closers  []io.Closer
	wrapped  bool // in gzip or zstd
	size     int64
	read     atomic.Int64
}

// Open opens a file, a saved pipe, a FIFO, a directory, or a directory's data
// file, which means the directory. A file may be wrapped in gzip or zstd.
func Open(path string) (*Recording, error) {
	r := &Recording{Name: path}
	return r.opened(r.openPath(path))
}

// New reads a recording from src, which it does not close; name is for
// messages. The file format needs seeking, so unless src is a regular file, a
// *bytes.Reader or the like, it is first copied to the temporary directory.
func New(name string, src io.Reader) (*Recording, error) {
	r := &Recording{Name: name}
	return r.opened(r.openSingle(src))
}

func (r *Recording) opened(err error) (*Recording, error) {
	if err != nil {
		_ = r.Close() // err says more
		return nil, err
	}
	for _, s := range r.Streams {
		s.among = len(r.Streams)
	}
	return r, nil
}

func (r *Recording) openPath(path string) error {
	if dir, ok := directoryOf(path); ok {
		return r.openDirectory(dir)
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	r.closers = append(r.closers, f)
	return r.openSingle(f)
}

// Progress returns how many bytes of records have been read, and how many
// there are in all, or 0 if that is not known. It is safe for concurrent use.
func (r *Recording) Progress() (read, total int64) { return r.read.Load(), r.size }

// Close releases the recording's files. No stream may be in use.
func (r *Recording) Close() error {
	for _, s := range r.Streams {
		s.close()
	}
	var errs []error
	for _, c := range r.closers {
		errs = append(errs, c.Close())
	}
	r.closers = nil
	return errors.Join(errs...)
}

func (r *Recording) coverTracepoints(bigEndian bool) {
	if n := container.CoverTracepoints(r.Session, bigEndian); n > 0 {
		r.log.warn(r.Name, -1, fmt.Errorf("the formats of %d tracepoints are missing: their samples are kept, but their fields cannot be decoded", n))
	}
}

// fatal is the error for an input of which nothing can be read.
func fatal(file string, offset int64, cause error, remedy string) error {
	return &Fault{File: file, Offset: offset, Err: cause, Remedy: remedy}
}

func malformed(format string, args ...any) error {
	return malformedError(fmt.Sprintf(format, args...))
}

type malformedError string

func (e malformedError) Error() string { return string(e) }
func (malformedError) Unwrap() error   { return perfdata.ErrMalformed }
