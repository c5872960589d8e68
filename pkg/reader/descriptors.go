package reader

import (
	"io"
	"os"
	"sync/atomic"
)

// However many directories are open, their streams leave most of the usual
// 1,024 descriptors free: some keep their file open, and the rest take turns.
const (
	maxKeptOpen = 256
	maxReopened = 64
)

var (
	keptOpen  atomic.Int64
	reopening = make(chan struct{}, maxReopened)
)

type readerAtCloser interface {
	io.ReaderAt
	io.Closer
}

func openStreamFile(path string) (readerAtCloser, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if keptOpen.Add(1) <= maxKeptOpen {
		return kept{f}, nil
	}
	return reopened(path), kept{f}.Close() // it was opened only to fail early
}

type kept struct{ *os.File }

func (f kept) Close() error {
	keptOpen.Add(-1)
	return f.File.Close()
}

// reopened is the path of a file that is open only while it is read.
type reopened string

func (path reopened) ReadAt(p []byte, offset int64) (int, error) {
	reopening <- struct{}{}
	defer func() { <-reopening }()
	f, err := os.Open(string(path))
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.ReadAt(p, offset)
}

func (reopened) Close() error { return nil }
