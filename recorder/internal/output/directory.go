//go:build linux

// Package output stores a recording, as a directory or as a pipe.
//
// A directory can be read from the moment Create returns. Its data file and
// session.json are only ever replaced whole, by rename; a stream ends at the
// edge of a record unless the process is killed inside a write; and
// session.json says that the recording is incomplete until Finish.
package output

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/info"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
	"github.com/perfpipe/perfpipe/recorder/internal/capture"
	"github.com/perfpipe/perfpipe/recorder/internal/ring"
)

const (
	headerFile = "data"
	// KernelDir is where perf looks for a directory's kallsyms.
	KernelDir = "kcore_dir"
	// Temporary names must not start with "data.", or perf would read them as streams.
	temporaryPrefix = ".new-"
)

// A Directory is one recording in perf's directory layout. Its streams may be
// written concurrently; its other methods belong to one goroutine.
type Directory struct {
	// Path is where the directory is now.
	Path string

	root    *os.Root
	session *perfdata.Session
	cpus    []int
	streams []*stream
	side    sideStream
	made    bool // it did not exist before
}

// Create makes a recording with no records at path, which is missing or an empty directory.
func Create(path string, s *perfdata.Session, cpus []int) (*Directory, error) {
	d := &Directory{Path: path, session: s.Clone(), cpus: cpus}
	d.session.Set(perfdata.FeatureDirFormat, perfdata.NewWords(1))
	err := os.Mkdir(path, 0o700)
	if d.made = err == nil; err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if d.root, err = os.OpenRoot(path); err != nil {
		return nil, err
	}
	if err := d.populate(); err != nil {
		d.Discard()
		return nil, fmt.Errorf("creating %s: %w", path, err)
	}
	return d, nil
}

func (d *Directory) populate() error {
	for n := range d.cpus {
		s, err := createStream(d.root, n)
		if err != nil {
			return err
		}
		d.streams = append(d.streams, s)
	}
	d.side.create = func() (*stream, error) { return createStream(d.root, len(d.cpus)) }
	size, err := d.writeInfo(make([]capture.Tally, len(d.cpus)), false)
	if err != nil {
		return err
	}
	// Room for the final session.json is taken now, as the disk may be full by then.
	if err := d.root.WriteFile(temporaryPrefix+info.FileName, make([]byte, size+size/4+1024), 0o600); err != nil {
		return err
	}
	return d.WriteHeader(nil, []perfdata.Timed{{Record: container.FinishedInit}})
}

// Sinks returns each CPU's stream.
func (d *Directory) Sinks() []capture.Sink {
	sinks := make([]capture.Sink, len(d.streams))
	for i, s := range d.streams {
		sinks[i] = s
	}
	return sinks
}

// replace gives a file new contents, or leaves it as it was.
func (d *Directory) replace(name string, write func(*os.File) error) error {
	temporary := temporaryPrefix + filepath.Base(name)
	f, err := d.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err = write(f); err == nil {
		var end int64
		if end, err = f.Seek(0, io.SeekCurrent); err == nil {
			err = f.Truncate(end)
		}
	}
	if err = cmp.Or(err, f.Close()); err == nil {
		err = d.root.Rename(temporary, name)
	}
	if err != nil {
		_ = d.root.Remove(temporary) // err says more
		return writeError(name, err)
	}
	return nil
}

// writeError names a file without its directory, which may have been renamed.
func writeError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("writing %s: %w", name, err)
}

// WriteHeader replaces the data file, adding ids to its build-ids.
func (d *Directory) WriteHeader(ids []perfdata.BuildID, records []perfdata.Timed) error {
	for _, id := range ids {
		d.session.AddBuildID(id)
	}
	if err := d.side.moveOversize(d.session); err != nil {
		return err
	}
	return d.replace(headerFile, func(f *os.File) error {
		w := writer.NewFile(f, d.session, writer.Options{})
		defer w.Abort()
		return cmp.Or(w.Write(records...), w.Close())
	})
}

// SaveKernelFile stores one of the files that describe the kernel.
func (d *Directory) SaveKernelFile(name string, content io.Reader) error {
	if err := d.root.MkdirAll(KernelDir, 0o700); err != nil {
		return err
	}
	return d.replace(KernelDir+"/"+name, func(f *os.File) error {
		// /proc gives a page at a time, and io.Copy would write each by itself.
		buffer := make([]byte, ring.MaxChunk)
		for {
			n, err := io.ReadFull(content, buffer)
			if _, err := f.Write(buffer[:n]); err != nil {
				return err
			}
			if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
}

// KernelFile returns the path of what SaveKernelFile stores.
func (d *Directory) KernelFile(name string) string { return filepath.Join(d.Path, KernelDir, name) }

// HasRoom reports whether the file system has this many bytes free, or will not say.
func (d *Directory) HasRoom(size uint64) bool {
	var stat unix.Statfs_t
	return unix.Statfs(d.Path, &stat) != nil || stat.Blocks == 0 || stat.Bavail*uint64(stat.Bsize) >= size
}

func (d *Directory) writeInfo(tallies []capture.Tally, complete bool) (size int, err error) {
	doc := info.New(d.session)
	doc.Format, doc.Complete = "directory", &complete
	for i, s := range d.streams {
		stream := info.Stream{File: s.name, Bytes: s.size}
		if i < len(d.cpus) {
			stream.CPU, stream.Lost = &d.cpus[i], tallies[i].Lost
		}
		doc.Streams = append(doc.Streams, stream)
	}
	var text bytes.Buffer
	if err := doc.Write(&text); err != nil {
		return 0, err
	}
	return text.Len(), d.replace(info.FileName, func(f *os.File) error {
		_, err := f.Write(text.Bytes())
		return err
	})
}

// Finish closes the streams, which nothing may write any more, and records
// their sizes. The recording is marked complete only if no error is returned.
func (d *Directory) Finish(tallies []capture.Tally, complete bool) error {
	defer func() { _ = d.root.Close() }()
	if d.side.stream != nil {
		d.streams = append(d.streams, d.side.stream)
	}
	err := d.side.err
	for _, s := range d.streams {
		err = cmp.Or(err, s.close())
	}
	_, infoErr := d.writeInfo(tallies, complete && err == nil)
	return cmp.Or(err, infoErr)
}

// Rename moves the directory, finished or not.
func (d *Directory) Rename(to string) error {
	if err := os.Rename(d.Path, to); err != nil {
		return err
	}
	d.Path = to
	return nil
}

// Discard undoes Create.
func (d *Directory) Discard() {
	for _, s := range d.streams {
		_ = s.close() // it is about to be removed
	}
	if d.side.stream != nil {
		_ = d.side.stream.close()
	}
	_ = d.root.Close()
	if emptyRecording(d.Path) == nil && d.made {
		_ = os.Remove(d.Path) // the failure that led here is the one to report
	}
}
