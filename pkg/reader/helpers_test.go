package reader_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

var (
	le         = binary.LittleEndian
	plain      = writer.Options{}
	compressed = writer.Options{Compress: true}
)

var must = testenv.Must

func bundled(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(testenv.Root("testdata", name))
	must(t, err)
	return data
}

// contents is all that reading an input gave.
type contents struct {
	session          *perfdata.Session
	records          []perfdata.Timed // stream after stream
	damage, warnings string           // a line for each
	err              error
}

// maxTestRecords stops the reading of a decompression bomb that a fuzzer has found.
const maxTestRecords = 1 << 18

var errTooLong = errors.New("too many records")

// drain reads in batches of the given size, and checks what the package promises of each.
func drain(t testing.TB, r *reader.Recording, err error, batchSize int) (c contents) {
	t.Helper()
	if c.err = err; err != nil {
		return c
	}
	defer func() { must(t, r.Close()) }()
	c.session = r.Session
	b := perfdata.Batch{Data: make([]byte, 0, batchSize)}
	for _, s := range r.Streams {
		for {
			if err := s.ReadBatch(&b); errors.Is(err, io.EOF) {
				break
			} else if c.err = err; err != nil {
				return c
			}
			if len(b.Records) == 0 {
				t.Fatal("an empty batch")
			}
			for _, timed := range b.Records {
				r := timed.Record
				if len(r) != r.Size()+synth.PayloadSize(r) {
					t.Fatalf("a %v record of %d bytes says that it has %d+%d", r.Type(), len(r), r.Size(), synth.PayloadSize(r))
				}
				c.records = append(c.records, perfdata.Timed{Time: timed.Time, Record: slices.Clone(r)})
			}
			if len(c.records) > maxTestRecords {
				c.err = errTooLong
				return c
			}
		}
	}
	c.damage, c.warnings = lines(r.Damage()), lines(r.Warnings())
	return c
}

func lines[E error](errs []E) string {
	var text strings.Builder
	for _, err := range errs {
		text.WriteString(err.Error() + "\n")
	}
	return text.String()
}

func readFrom(t testing.TB, src io.Reader) contents {
	t.Helper()
	r, err := reader.New("input", src)
	return drain(t, r, err, 4<<10)
}

func readBytes(t testing.TB, data []byte) contents {
	t.Helper()
	return readFrom(t, bytes.NewReader(data))
}

func readPath(t testing.TB, path string) contents {
	t.Helper()
	r, err := reader.Open(path)
	return drain(t, r, err, 4<<10)
}

// A trickle cannot seek, and hands out a few bytes at a time.
type trickle struct {
	data []byte
	step int
}

func (r *trickle) Read(p []byte) (int, error) {
	if len(r.data) == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.data[:min(r.step, len(r.data))])
	r.data = r.data[n:]
	return n, nil
}

func sameRecords(t testing.TB, got, want []perfdata.Timed) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i].Time != want[i].Time || !bytes.Equal(got[i].Record, want[i].Record) {
			t.Fatalf("record %d is %v at %d\n%x\nwant %v at %d\n%x", i, got[i].Record.Type(), got[i].Time, got[i].Record,
				want[i].Record.Type(), want[i].Time, want[i].Record)
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%d records, want %d", len(got), len(want))
	}
}

// pipeHeader returns what comes before r's records in a pipe.
func pipeHeader(r *synth.Recording) []byte { return (&synth.Recording{Header: r.Header}).Pipe(plain) }

// directoryHeader returns the data file of a directory with r's session.
func directoryHeader(r *synth.Recording) []byte {
	head := &synth.Recording{Header: r.Header.Clone()}
	head.Header.Set(perfdata.FeatureDirFormat, perfdata.NewWords(1))
	head.Marker(perfdata.TypeFinishedInit)
	return head.File(plain)
}

func writeFiles(t testing.TB, dir string, files map[string][]byte) string {
	t.Helper()
	for name, data := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}

// A perfCompressor compresses as perf does: in one frame that is flushed but never ended.
type perfCompressor struct {
	encoder *zstd.Encoder
	out     bytes.Buffer
}

func newPerfCompressor(t testing.TB) *perfCompressor {
	c := &perfCompressor{}
	var err error
	c.encoder, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<16))
	must(t, err)
	return c
}

// frame flushes after every step bytes of data, and returns what each flush gave.
func (c *perfCompressor) frame(t testing.TB, data []byte, step int) (pushes [][]byte) {
	c.encoder.Reset(&c.out)
	for piece := range slices.Chunk(data, step) {
		c.out.Reset()
		_, err := c.encoder.Write(piece)
		must(t, errors.Join(err, c.encoder.Flush()))
		pushes = append(pushes, slices.Clone(c.out.Bytes()))
	}
	return pushes
}

// compressedRecords cuts each push into records of type t that hold at most size bytes.
func compressedRecords(t perfdata.Type, pushes [][]byte, size int) (records []byte) {
	for _, push := range pushes {
		for payload := range slices.Chunk(push, size) {
			if t == perfdata.TypeCompressed2 {
				records = append(records, perfdata.NewRecord(t, 0, append(perfdata.NewWords(uint64(len(payload))), payload...))...)
			} else {
				records = append(le.AppendUint64(records, uint64(t)|uint64(perfdata.HeaderSize+len(payload))<<48), payload...)
			}
		}
	}
	return records
}
