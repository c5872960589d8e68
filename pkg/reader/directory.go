package reader

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/info"
	"github.com/perfpipe/perfpipe/internal/safefile"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

const headerFile = "data"

// directoryOf returns the recording directory that path stands for, if any.
func directoryOf(path string) (string, bool) {
	stat, err := os.Stat(path)
	if err != nil || stat.IsDir() {
		return path, err == nil
	}
	if filepath.Base(path) != headerFile || !stat.Mode().IsRegular() {
		return "", false
	}
	dir := filepath.Dir(path)
	f, err := os.Open(path)
	if err != nil {
		return "", false
	}
	defer f.Close()
	start := make([]byte, container.FileHeaderSize)
	n, _ := io.ReadFull(f, start) // a short start is no directory's
	order, size := parseMagic(start[:n])
	if order == nil || size == container.PipeHeaderSize {
		return "", false
	}
	header, err := container.ParseFileHeader(start[:n], order)
	_, noKcore := os.Stat(filepath.Join(dir, "kcore_dir"))
	return dir, err == nil && (header.Has(perfdata.FeatureDirFormat) || noKcore == nil)
}

// openRegular refuses what could block, such as a FIFO.
func openRegular(path string) (*os.File, int64, error) {
	f, err := safefile.Open(path)
	if err != nil {
		return nil, 0, err
	}
	stat, err := f.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, stat.Size(), nil
}

func (r *Recording) openDirectory(dir string) error {
	r.Format, r.Dir = Directory, dir
	name := filepath.Join(dir, headerFile)
	f, size, err := openRegular(name)
	if errors.Is(err, fs.ErrNotExist) {
		return fatal(dir, -1, fmt.Errorf("%w: the directory has no file named data", ErrNotRecording), remedyRecording)
	} else if err != nil {
		return err
	}
	r.closers = append(r.closers, f)
	if err := r.openFile(name, io.NewSectionReader(f, 0, size)); err != nil {
		return err
	}
	files, err := r.streamFiles(dir)
	if err != nil {
		return err
	}
	if r.unstarted() && !slices.ContainsFunc(files, func(f streamFile) bool { return f.size > 0 }) {
		return errNothingWritten(dir)
	}
	if r.expected.single && !r.doubtsSingle(name, len(files)) {
		return nil
	}
	// The data file has no rounds, and may end in untimed sideband.
	r.Streams[0].order = perfdata.OrderNone
	for _, file := range files {
		if err := r.addStreamFile(file); err != nil {
			return err
		}
	}
	r.expect(dir, files)
	return nil
}

// doubtsSingle reports whether data.N files are to be read although the header
// tells of none. A damaged header is not believed.
func (r *Recording) doubtsSingle(name string, files int) bool {
	switch faults, _ := r.log.list(); {
	case files == 0:
		return false
	case r.expected.marked:
		r.log.damage(name, -1, malformed("its DIR_FORMAT section tells of no data.N files, but there are %d, which are read", files), remedyCopy)
	case len(faults) == 0:
		r.log.warn(name, -1, fmt.Errorf("it is a recording by itself, so %d data.N files beside it are not read", files))
		return false
	}
	return true
}

type streamFile struct {
	path   string
	number int
	size   int64
}

// streamFiles lists the data.N files by number. perf takes any name that
// starts with "data.", and dies on a backup copy.
func (r *Recording) streamFiles(dir string) ([]streamFile, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files []streamFile
	for _, entry := range entries {
		number, ok := streamNumber(entry.Name())
		if !ok {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if stat, err := os.Stat(path); err == nil && stat.Mode().IsRegular() {
			files = append(files, streamFile{path, number, stat.Size()})
		} else {
			r.log.warn(path, -1, errors.New("it is not a regular file, and is not read"))
		}
	}
	slices.SortFunc(files, func(a, b streamFile) int { return cmp.Compare(a.number, b.number) })
	return files, nil
}

func streamNumber(name string) (int, bool) {
	suffix, ok := strings.CutPrefix(name, headerFile+".")
	n, err := strconv.Atoi(suffix)
	return n, ok && err == nil && n >= 0 && n < maxStreams && strconv.Itoa(n) == suffix
}

func (r *Recording) addStreamFile(file streamFile) error {
	f, err := openStreamFile(file.path)
	if err != nil {
		return err
	}
	r.closers = append(r.closers, f)
	order := perfdata.OrderRing
	if writesBackward(r.Session.Events) {
		order = perfdata.OrderNone
	}
	s := r.Streams[0].sibling(file.path, io.NewSectionReader(f, 0, file.size), order)
	s.outer.end = file.size
	r.Streams, r.size = append(r.Streams, s), r.size+file.size
	return nil
}

// expectedStreams is what tells that a directory lacks a file.
type expectedStreams struct {
	unfinished bool
	marked     bool         // the header has a DIR_FORMAT section
	single     bool         // the header tells of no data.N files
	present    map[int]bool // nil unless the recording has data.N files
	listed     int          // how many there should be, by their numbers and session.json
}

// expect compares the files with session.json, if the directory has one.
func (r *Recording) expect(dir string, files []streamFile) {
	e := &r.expected
	e.present, e.listed = map[int]bool{}, 1
	sizes := map[int]int64{}
	for _, file := range files {
		e.present[file.number], sizes[file.number], e.listed = true, file.size, file.number+1
	}
	path := filepath.Join(dir, info.FileName)
	f, _, err := openRegular(path)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	var doc *info.Document
	if err == nil {
		defer f.Close()
		doc, err = info.Read(f)
	}
	if err != nil {
		r.log.warn(path, -1, fmt.Errorf("it cannot be read, so a short stream may go unnoticed: %w", err))
		return
	}
	if doc.Complete != nil && !*doc.Complete && !e.unfinished {
		r.log.damage(path, -1, malformed("the recorder was killed, failed, or still runs: the last samples are missing"), remedyKilled)
	}
	streams := map[string]*Stream{}
	for _, s := range r.Streams {
		streams[filepath.Base(s.name)] = s
	}
	for _, s := range doc.Streams {
		number, ok := streamNumber(s.File)
		if !ok {
			continue
		}
		e.listed = max(e.listed, number+1)
		if size := sizes[number]; e.present[number] && size < s.Bytes {
			r.log.damage(filepath.Join(dir, s.File), size, malformed("the file is cut off: %d of the %d bytes that %s lists are missing",
				s.Bytes-size, s.Bytes, info.FileName), remedyCopy)
			streams[s.File].cutReported = true
		}
	}
}

func (r *Recording) missingStreams() []*Fault {
	if r.expected.present == nil {
		return nil
	}
	total := max(r.expected.listed, int(r.Streams[0].rings.Load()))
	var names []string
	for n := range total {
		if !r.expected.present[n] {
			names = append(names, fmt.Sprintf("%s.%d", headerFile, n))
		}
	}
	if len(names) == 0 {
		return nil
	}
	missing := len(names)
	if missing > maxFaults {
		names = append(names[:maxFaults], "…")
	}
	return []*Fault{{
		File: r.Dir, Offset: -1, Remedy: "copy the whole directory again",
		Err: malformed("%d of its %d streams are missing, with all their samples: %s", missing, total, strings.Join(names, ", ")),
	}}
}
