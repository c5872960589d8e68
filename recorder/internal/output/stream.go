//go:build linux

package output

import (
	"cmp"
	"fmt"
	"os"
	"sync"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/ring"
	"github.com/perfpipe/perfpipe/recorder/internal/wire"
)

// A stream is one data.N file.
type stream struct {
	file *os.File
	name string
	size int64
	err  error
}

func createStream(root *os.Root, n int) (*stream, error) {
	name := fmt.Sprintf("%s.%d", headerFile, n)
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, writeError(name, err)
	}
	return &stream{file: f, name: name}, nil
}

// Append cuts off what a failed write leaves of a record. Compressed records
// are kept all or none, as the records inside them run from one to the next.
func (s *stream) Append(records []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	n, err := s.file.Write(records)
	if err != nil {
		if perfdata.Record(records).Type() == perfdata.TypeCompressed {
			n = 0
		}
		n = len(ring.WholeRecords(records, n))
		_ = s.file.Truncate(s.size + int64(n)) // else readers report the stump
		s.err = writeError(s.name, err)
	}
	s.size += int64(n)
	return n, s.err
}

func (s *stream) close() error {
	if err := s.file.Close(); err != nil {
		return cmp.Or(s.err, writeError(s.name, err))
	}
	return s.err
}

// A sideStream holds BPF programs, as HEADER_FEATURE records. Its file is made
// when the first arrives. Those too large for a record wait for the header.
type sideStream struct {
	mu       sync.Mutex
	create   func() (*stream, error)
	stream   *stream
	oversize []wire.FeatureEntry
	err      error
}

// Store saves a BPF program or its BTF. Any goroutine may call it. Finish reports a failure.
func (d *Directory) Store(entry wire.FeatureEntry) {
	s := &d.side
	s.mu.Lock()
	defer s.mu.Unlock()
	r, fits := entry.Record()
	if !fits {
		s.oversize = append(s.oversize, entry)
		return
	}
	if s.stream == nil && s.err == nil {
		s.stream, s.err = s.create()
	}
	if s.err == nil {
		_, s.err = s.stream.Append(r)
	}
}

// HeaderIsStale reports whether something that Store was given waits for WriteHeader.
func (d *Directory) HeaderIsStale() bool {
	d.side.mu.Lock()
	defer d.side.mu.Unlock()
	return len(d.side.oversize) > 0
}

func (s *sideStream) moveOversize(to *perfdata.Session) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, entry := range s.oversize {
		if err := to.Load(entry.Feature, entry.Section); err != nil {
			return err
		}
	}
	s.oversize = nil
	return nil
}
