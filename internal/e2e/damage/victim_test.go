package damage

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

// victims are the bundled files to damage: every container, plain and
// compressed, in both byte orders.
var victims = []string{
	"buildid-mmap-6.1.data", "group-6.1.data", "rounds-z-6.12.data", "pipe-z-6.12.data", asPipe + "group-6.1.data",
	"threads-task-6.12.data/data", "threads-task-6.12.data/data.2", "threads-z-6.12.data/data.7",
	"big-endian/file.data", "big-endian/tp.data", "big-endian/pipe-z.data", asPipe + "big-endian/tp.data",
}

// asPipe starts the name of a recording that is first turned into a pipe.
const asPipe = "pipe of "

// A victim is one file of a real recording, with its records found by other
// code than the reader's.
type victim struct {
	data       []byte
	path       string // of its copy, in a directory
	whole      *merged
	sized      bool // a header says how long it is
	compressed bool
	start, end int // of its records
	edges      []edge
	parts      [][]container.Section // by kind: the attrs, a feature, a type of record
}

// An edge is the end of a record.
type edge struct {
	offset int
	kernel int // how many of the kernel's records are whole by then
}

func eachVictim(t *testing.T, test func(*testing.T, *victim)) {
	for _, name := range victims {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newVictim(t, name))
		})
	}
}

func newVictim(t *testing.T, name string) *victim {
	file, piped := bytes.CutPrefix([]byte(name), []byte(asPipe))
	source := testenv.Root("testdata", string(file))
	data, err := os.ReadFile(source)
	must(t, err)
	v := &victim{data: data}
	if filepath.Ext(source) != ".data" {
		v.path = filepath.Join(t.TempDir(), filepath.Base(source))
		must(t, os.CopyFS(filepath.Dir(v.path), os.DirFS(filepath.Dir(source))))
	}
	v.whole, err = v.read(t, data)
	must(t, err)
	if piped {
		v.data = v.whole.Pipe(writer.Options{})
	}
	v.findEdges(t)
	v.findParts()
	return v
}

// read merges the recording with data in the file's place.
func (v *victim) read(t testing.TB, data []byte) (*merged, error) {
	if v.path == "" {
		return mergeBytes(data)
	}
	must(t, os.WriteFile(v.path, data, 0o600))
	return merge(reader.Open(filepath.Dir(v.path)))
}

func (v *victim) order() binary.ByteOrder {
	if v.data[0] == '2' {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

func (v *victim) findParts() {
	order, at, kinds := v.order(), v.start, map[string][]container.Section{}
	add := func(kind string, offset, size uint64) {
		if size > 0 {
			kinds[kind] = append(kinds[kind], container.Section{Offset: offset, Size: size})
		}
	}
	add("header", 0, uint64(v.start))
	if v.sized {
		add("attrs", order.Uint64(v.data[24:]), order.Uint64(v.data[32:]))
		entry := v.end
		for _, b := range v.data[72:container.FileHeaderSize] {
			for range bits.OnesCount8(b) {
				add("feature table", uint64(entry), container.SectionSize)
				add(fmt.Sprint("section at ", entry), order.Uint64(v.data[entry:]), order.Uint64(v.data[entry+8:]))
				entry += container.SectionSize
			}
		}
	}
	walk(v.data[v.start:v.end], order, func(t perfdata.Type, r []byte) {
		kind := t.String()
		if t == perfdata.TypeFeature {
			kind += fmt.Sprint(order.Uint64(r[perfdata.HeaderSize:]))
		}
		add(kind, uint64(at), uint64(len(r)))
		at += len(r)
	})
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		v.parts = append(v.parts, kinds[kind])
	}
}

func (v *victim) findEdges(t *testing.T) {
	order := v.order()
	switch v.end = len(v.data); order.Uint64(v.data[8:]) {
	case container.FileHeaderSize:
		v.sized, v.start = true, int(order.Uint64(v.data[40:]))
		v.end = v.start + int(order.Uint64(v.data[48:]))
	case container.PipeHeaderSize:
		v.start = container.PipeHeaderSize
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	must(t, err)
	defer decoder.Close()
	var frame []byte
	plain, inner := 0, 0
	v.edges = []edge{{offset: v.start}}
	walk(v.data[v.start:v.end], order, func(kind perfdata.Type, r []byte) {
		if kind.FromKernel() {
			plain++
		} else if kind == perfdata.TypeCompressed {
			v.compressed, frame, inner = true, append(frame, r[perfdata.HeaderSize:]...), 0
			must(t, decoder.Reset(bytes.NewReader(frame)))
			records, _ := io.ReadAll(decoder) // the frame never ends
			walk(records, order, func(perfdata.Type, []byte) { inner++ })
		}
		v.edges = append(v.edges, edge{v.edges[len(v.edges)-1].offset + len(r), plain + inner})
	})
}

// walk visits the whole records that data starts with.
func walk(data []byte, order binary.ByteOrder, visit func(perfdata.Type, []byte)) {
	for len(data) >= perfdata.HeaderSize {
		kind, size := perfdata.Type(order.Uint32(data)), int(order.Uint16(data[6:]))
		if kind == perfdata.TypeTracingData {
			size += int(order.Uint32(data[perfdata.HeaderSize:]))
		}
		if size > len(data) {
			return
		}
		visit(kind, data[:size])
		data = data[size:]
	}
}

// before returns the last edge at or before offset, or else the first.
func (v *victim) before(offset int) edge {
	last := v.edges[0]
	for _, e := range v.edges {
		if e.offset <= offset {
			last = e
		}
	}
	return last
}

// from returns how many of the kernel's records are not whole by offset.
func (v *victim) from(offset int) int { return v.before(v.end).kernel - v.before(offset).kernel }
