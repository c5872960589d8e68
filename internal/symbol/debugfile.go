package symbol

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ulikunitz/xz"

	"github.com/perfpipe/perfpipe/internal/symbol/debuginfod"
	"github.com/perfpipe/perfpipe/pkg/buildid"
)

const (
	debugDir = "/usr/lib/debug"
	// maxMiniDebugInfo is several times that of a web browser.
	maxMiniDebugInfo = 256 << 20
)

func debugPathByID(id string) string {
	split := min(2, len(id))
	return debugDir + "/.build-id/" + id[:split] + "/" + id[split:] + ".debug"
}

// sibling returns the location of a path that is relative to l's directory.
func (l location) sibling(name string) location {
	return location{l.root, path.Dir(filepath.ToSlash(l.name)) + "/" + name}
}

// debugRoots adds to the roots that of the container, if the binary was found in one.
func (img *image) debugRoots() []string {
	if root := img.main.at.root; root != "" && !slices.Contains(img.roots, root) {
		return append([]string{root}, img.roots...)
	}
	return img.roots
}

// findDebugFile returns the first file that belongs to the binary and is useful, or nil.
func (img *image) findDebugFile(useful func(*object) bool) *object {
	for _, o := range img.debugFiles() {
		if useful(o) {
			return o
		}
	}
	// A server has nothing to add to a file with DWARF.
	if img.main.hasDWARF() || slices.ContainsFunc(img.debugFiles(), (*object).hasDWARF) {
		return nil
	}
	if o := img.downloaded(); o != nil && useful(o) {
		return o
	}
	return nil
}

// openByID returns the file at a location if it has that build-id, or nil.
func (s *Store) openByID(at location, id string) *object {
	o, err := s.openELF(at)
	if errors.Is(err, ErrDamaged) {
		s.warnf("%s: %v", at, err)
	}
	if err != nil || !buildid.Match(id, o.BuildID) {
		return nil
	}
	return o
}

func (s *Store) downloadDebugFile(id string) *object {
	if name, ok := s.remote.Find(id, debuginfod.DebugInfo); ok {
		return s.openByID(location{name: name}, id)
	}
	return nil
}

// findDebugFiles returns the local files that belong to the binary, in the order of preference.
func (img *image) findDebugFiles() (files []*object) {
	s, id := img.store, img.main.BuildID
	addByID := func(places ...location) {
		for _, at := range places {
			if id != "" && at != img.main.at {
				if o := s.openByID(at, id); o != nil {
					files = append(files, o)
				}
			}
		}
	}
	addByID(s.cached(id, buildid.Debug)...)
	for _, root := range img.debugRoots() {
		addByID(location{root, debugPathByID(id)})
	}
	if !slices.ContainsFunc(files, (*object).hasDWARF) {
		if o := img.followDebugLink(); o != nil {
			files = append(files, o)
		}
	}
	for _, root := range img.debugRoots() {
		byPath := debugDir + path.Clean("/"+img.recordedPath)
		addByID(location{root, byPath + ".debug"}, location{root, byPath})
	}
	// The cache may hold a stripped copy of a binary that is whole elsewhere.
	addByID(img.copies...)
	return files
}

// link splits a section that starts with a file name.
func (img *image) link(o *object, section string) (name string, rest []byte) {
	if s := o.Section(section); s != nil {
		img.parse(o, func() error {
			data, err := s.Data()
			head, tail, _ := bytes.Cut(data, []byte{0})
			name, rest = string(head), tail
			return err
		})
	}
	return name, rest
}

func (img *image) followDebugLink() *object {
	name, rest := img.link(img.main, ".gnu_debuglink")
	if name == "" || strings.ContainsAny(name, `/\`) || len(rest) < 4 {
		return nil
	}
	places := []location{img.main.at.sibling(name), img.main.at.sibling(".debug/" + name)}
	if dir := path.Dir(img.recordedPath); path.IsAbs(dir) {
		for _, root := range img.debugRoots() {
			for _, dir := range []string{dir, dir + "/.debug", debugDir + dir} {
				places = append(places, location{root, path.Join(dir, name)})
			}
		}
	}
	var stale *object
	for _, at := range places {
		o, err := img.store.openELF(at)
		if err != nil || !o.HasSymtab() && !o.hasDWARF() {
			continue
		}
		sum := crc32.NewIEEE()
		if _, err := io.CopyBuffer(sum, o.Contents(), make([]byte, 256<<10)); err == nil &&
			sum.Sum32() == img.main.Order.Uint32(rest[len(rest)-4:]) && !contradicts(img.main.BuildID, o.BuildID) {
			return o
		}
		if path.Base(img.recordedPath) != name || o.DebugOnly() { // else it is the binary itself
			stale = o
		}
	}
	if stale != nil {
		img.store.warnf("not using %s: its checksum is not the one that %s expects of its debug file", stale.at, img.main.at)
	}
	return nil
}

// findSupplement returns the file to which dwz moved what o shares with others, or nil.
func (img *image) findSupplement(o *object) *object {
	name, rawID := img.link(o, ".gnu_debugaltlink")
	if name == "" || len(rawID) == 0 {
		return nil
	}
	s, id := img.store, hex.EncodeToString(rawID)
	places := s.cached(id, buildid.Debug)
	for _, root := range img.debugRoots() {
		places = append(places, location{root, debugPathByID(id)})
		if path.IsAbs(name) {
			places = append(places, location{root, name})
		} else if _, shared, ok := strings.Cut(name, "/.dwz/"); ok {
			// The name is relative to where the debug file is installed, not to the link that led to it.
			places = append(places, location{root, debugDir + "/.dwz/" + shared})
		} else if path.IsAbs(img.recordedPath) {
			places = append(places, location{root, img.recordedPath}.sibling(name))
		}
	}
	// A file in the cache has no root, and must not lead out of the one that the user gave.
	if !path.IsAbs(name) && (o.at.root != "" || slices.Contains(img.roots, "")) {
		places = append(places, o.at.sibling(name))
	}
	for _, at := range places {
		if supplement := s.openByID(at, id); supplement != nil {
			return supplement
		}
	}
	supplement := s.downloadDebugFile(id)
	if supplement == nil {
		s.warnf("%s: its supplementary debug file %q (build-id %s) was not found, so some inlined frames are missing", o.at, name, id)
	}
	return supplement
}

// miniDebugInfo returns the small debug file that Fedora and Android pack into a binary, or nil.
func (img *image) miniDebugInfo() (o *object) {
	s := img.main.Section(".gnu_debugdata")
	if s == nil {
		return nil
	}
	img.parse(img.main, func() error {
		packed, err := s.Data()
		if err != nil {
			return err
		}
		data, err := unxz(packed)
		if err != nil {
			return fmt.Errorf("MiniDebugInfo: %w", err)
		}
		o, err = parseELF(bytes.NewReader(data), int64(len(data)), img.main.at)
		return err
	})
	return o
}

func unxz(packed []byte) ([]byte, error) {
	r, err := xz.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	limit := min(maxMiniDebugInfo, max(1<<20, 200*int64(len(packed))))
	data, err := io.ReadAll(io.LimitReader(r, limit))
	if int64(len(data)) == limit {
		return nil, fmt.Errorf("%d bytes expand to more than the limit of %d", len(packed), limit)
	}
	return data, err
}
