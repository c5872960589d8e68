package symbol

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/perfpipe/perfpipe/internal/symbol/dwarfinfo"
	"github.com/perfpipe/perfpipe/internal/symbol/elffile"
	"github.com/perfpipe/perfpipe/internal/symbol/pclntab"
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

	// Each is called when it is first needed, and gives nil if there is no such thing.
	table      func() *elffile.Table
	goTable    func() *pclntab.Table
	dwarfFile  func() *object
	dwarf      func() *dwarfinfo.Data
	debugFiles func() []*object
	downloaded func() *object

	damage error // the first that was found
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
		img.table, img.goTable = sync.OnceValue(img.loadTable), sync.OnceValue(img.loadGoTable)
		img.dwarfFile, img.dwarf = sync.OnceValue(img.findDWARF), sync.OnceValue(img.loadDWARF)
		img.debugFiles = sync.OnceValue(img.findDebugFiles)
		img.downloaded = sync.OnceValue(func() *object { return s.downloadDebugFile(main.BuildID) })
		s.images[key] = img
	}
	return img
}

// parse runs f, which reads o, and reports whether it went well. Only the
// first damage to a binary is worth a warning.
func (img *image) parse(o *object, f func() error) bool {
	err := guard(f)
	if err != nil && img.damage == nil {
		img.damage = fmt.Errorf("%s: %w: %w", o.at, ErrDamaged, err)
		img.store.warnf("%v; some names or lines may be missing", img.damage)
	}
	return err == nil
}

func (img *image) loadTable() (table *elffile.Table) {
	read := func(full *object) bool {
		return full != nil && img.parse(full, func() (err error) {
			table, err = elffile.NewTable(img.main.File, full.File)
			return err
		})
	}
	if !img.main.HasSymtab() && (read(img.findDebugFile((*object).HasSymtab)) || read(img.miniDebugInfo())) {
		return table
	}
	read(img.main)
	return table
}

func (img *image) loadGoTable() (table *pclntab.Table) {
	img.parse(img.main, func() (err error) {
		table, err = pclntab.Load(img.main.File)
		return err
	})
	return table
}

func (img *image) findDWARF() *object {
	if img.main.hasDWARF() {
		return img.main
	}
	return img.findDebugFile((*object).hasDWARF)
}

func (img *image) loadDWARF() *dwarfinfo.Data {
	o := img.dwarfFile()
	if o == nil {
		return nil
	}
	var alt dwarfinfo.Sections
	if supplement := img.findSupplement(o); supplement != nil {
		alt = supplement.dwarfSection
	}
	return dwarfinfo.New(o.Order, o.dwarfSection, alt)
}

func (o *object) hasDWARF() bool { return o.Section(".debug_info") != nil }

func (o *object) dwarfSection(name string) (s dwarfinfo.Section, err error) {
	switch section := o.Section(name); {
	case section == nil:
	case section.Compressed():
		s.Bytes, err = section.Data()
	default:
		s.Reader, err = section.Open()
	}
	return s, err
}

func (img *image) failure() error {
	switch table := img.table(); {
	case table != nil && table.HasFunctions() || img.goTable() != nil:
		return nil
	case img.damage != nil:
		return img.damage
	}
	return fmt.Errorf("%w; install its debug symbols, or set DEBUGINFOD_URLS", ErrStripped)
}

// symbol returns the frame that the symbol tables give for addr.
func (img *image) symbol(addr uint64) (f Frame) {
	if table := img.table(); table != nil {
		img.parse(img.main, func() error {
			f.Function, f.Linkage = table.Lookup(addr)
			return nil
		})
		if f.Function != "" || img.main.HasSymtab() {
			return f
		}
	}
	if table := img.goTable(); table != nil {
		img.parse(img.main, func() (err error) {
			f.Function, err = table.Name(addr)
			f.Linkage = f.Function
			return err
		})
	}
	return f
}

// frames appends the frames at addr, of which the last takes its name from symbol.
func (img *image) frames(addr uint64, symbol Frame, dst []Frame) []Frame {
	first := len(dst)
	if img.store.config.Inline {
		dst = img.sourceFrames(addr, dst)
	}
	if len(dst) == first {
		dst = append(dst, Frame{})
	}
	outer := &dst[len(dst)-1]
	if symbol.Function != "" {
		outer.Function, outer.Linkage = symbol.Function, symbol.Linkage
	}
	if outer.Function == "" {
		return dst[:len(dst)-1]
	}
	return dst
}

// sourceFrames prefers Go's own table to DWARF, which says the same at a far higher cost.
func (img *image) sourceFrames(addr uint64, dst []Frame) []Frame {
	first := len(dst)
	if table := img.goTable(); table != nil {
		img.parse(img.main, func() (err error) {
			dst, err = table.Frames(addr, dst)
			return err
		})
	}
	if len(dst) == first && img.dwarf() != nil {
		img.parse(img.dwarfFile(), func() (err error) {
			dst, err = img.dwarf().Frames(addr, dst)
			return err
		})
	}
	return dst
}

func (img *image) section(name string) (data []byte, addr uint64) {
	o := img.main
	if o.Section(name) == nil {
		o = img.findDebugFile(func(o *object) bool { return o.Section(name) != nil })
	}
	if o == nil {
		return nil, 0
	}
	s := o.Section(name)
	if s == nil || !img.parse(o, func() (err error) { data, err = s.Data(); return err }) {
		return nil, 0
	}
	return data, s.Addr
}
