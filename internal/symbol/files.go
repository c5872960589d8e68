package symbol

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/perfpipe/perfpipe/internal/safefile"
	"github.com/perfpipe/perfpipe/internal/symbol/elffile"
)

// maxOpenFiles leaves most of the usual 1,024 descriptors to the recording's streams.
const maxOpenFiles = 16

// A location is a file name and the root, if any, that it may not leave.
type location struct{ root, name string }

func (l location) String() string {
	if l.root == "" {
		return l.name
	}
	return filepath.Join(l.root, filepath.FromSlash(path.Clean("/"+l.name)))
}

func (l location) open() (*os.File, error) {
	if l.root == "" {
		return safefile.Open(l.name)
	}
	return safefile.OpenIn(l.root, l.name)
}

// readSmall returns the start of a file, or nothing if it cannot be read.
func (l location) readSmall() []byte {
	f, err := l.open()
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	data, _ := io.ReadAll(io.LimitReader(f, 64<<10))
	return data
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// A filePool keeps the most recently opened files open.
type filePool struct{ open []*pooledFile }

// A pooledFile reads a file, reopening it as needed, for as long as it is unchanged.
type pooledFile struct {
	pool *filePool
	at   location
	info fs.FileInfo
	file *os.File
}

func (p *filePool) closeAll() {
	for len(p.open) > 0 {
		p.open[0].release()
	}
}

func (f *pooledFile) release() {
	if i := slices.Index(f.pool.open, f); i >= 0 {
		f.pool.open = slices.Delete(f.pool.open, i, i+1)
		_ = f.file.Close()
		f.file = nil
	}
}

// acquire makes f.file usable until another file of the pool is.
func (f *pooledFile) acquire() error {
	if f.file == nil {
		if len(f.pool.open) == maxOpenFiles {
			f.pool.open[0].release()
		}
		file, err := f.at.open()
		if err != nil {
			return err
		}
		f.file, f.pool.open = file, append(f.pool.open, f)
	}
	info, err := f.file.Stat()
	switch {
	case err != nil:
		return err
	case f.info == nil:
		f.info = info
	case !os.SameFile(f.info, info) || info.Size() != f.info.Size() || !info.ModTime().Equal(f.info.ModTime()):
		return errors.New("the file changed while it was in use")
	}
	return nil
}

func (f *pooledFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.acquire(); err != nil {
		return 0, err
	}
	return f.file.ReadAt(p, offset)
}

// An object is an ELF file and where it came from.
type object struct {
	*elffile.File
	at   location
	disk *pooledFile // nil for an image in memory
}

func (s *Store) openELF(at location) (*object, error) {
	f := &pooledFile{pool: &s.files, at: at}
	if err := f.acquire(); err != nil {
		return nil, err
	}
	o, err := parseELF(f, f.info.Size(), at)
	if err != nil {
		f.release()
		return nil, err
	}
	o.disk = f
	return o, nil
}

func parseELF(r io.ReaderAt, size int64, at location) (*object, error) {
	o := &object{at: at}
	err := guard(func() (err error) {
		o.File, err = elffile.New(r, size)
		return err
	})
	switch {
	case errors.Is(err, elffile.ErrNotELF):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return o, nil
}
