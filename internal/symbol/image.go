package symbol

import (
	"fmt"
	"strings"
	"time"

	"github.com/perfpipe/perfpipe/internal/symbol/elffile"
)

// An imageKey is a build-id or, for a file that has none, its place and state.
type imageKey struct {
	id       string
	at       location
	size     int64
	modified time.Time
}

// keyOfID gives one key to an id and to its padded or cut form.
func keyOfID(id string) imageKey {
	return imageKey{id: strings.TrimRight(id[:min(len(id), 40)], "0")}
}

// An image is all that is known of one binary, shared by every recording that
// maps it. Its methods take link-time addresses, and load what they need.
type image struct {
	store *Store
	main  *object

	// Where to look for a debug file.
	recordedPath string
	copies       []location
	roots        []string

	loaded bool
	table  *elffile.Table
	err    error
}

func (s *Store) imageOf(main *object, recordedPath string, copies []location, roots []string) *image {
	key := keyOfID(main.BuildID)
	if key.id == "" {
		key.at = main.at
		if main.disk != nil {
			key.size, key.modified = main.disk.info.Size(), main.disk.info.ModTime()
		}
	}
	img := s.images[key]
	if img == nil {
		img = &image{store: s, main: main, recordedPath: recordedPath, copies: copies, roots: roots}
		s.images[key] = img
	}
	return img
}

func (img *image) load() {
	if img.loaded {
		return
	}
	img.loaded = true
	img.fail(guard(func() (err error) {
		img.table, err = elffile.NewTable(img.main.File, img.main.File)
		return err
	}))
}

// fail gives up on the binary's names if err is not nil.
func (img *image) fail(err error) {
	if err != nil {
		img.table, img.err = nil, fmt.Errorf("%s: %w: %w", img.main.at, ErrDamaged, err)
		img.store.warnf("%v", img.err)
	}
}

func (img *image) failure() error {
	if img.load(); img.err == nil && !img.table.HasFunctions() {
		return fmt.Errorf("%w; install its debug symbols, or set DEBUGINFOD_URLS", ErrStripped)
	}
	return img.err
}

// symbol returns the frame that the symbol tables give for addr.
func (img *image) symbol(addr uint64) (f Frame) {
	if img.load(); img.table == nil {
		return f
	}
	img.fail(guard(func() error {
		f.Function, f.Linkage = img.table.Lookup(addr)
		return nil
	}))
	return f
}

// frames appends the frames at addr, of which the last takes its name from outer.
func (img *image) frames(_ uint64, outer Frame, dst []Frame) []Frame {
	if outer.Function == "" {
		return dst
	}
	return append(dst, outer)
}

func (img *image) section(name string) (data []byte, addr uint64) {
	s := img.main.Section(name)
	if s == nil {
		return nil, 0
	}
	err := guard(func() (err error) {
		data, err = s.Data()
		return err
	})
	if err != nil {
		img.store.warnf("%s: %v: %v", img.main.at, ErrDamaged, err)
		return nil, 0
	}
	return data, s.Addr
}
