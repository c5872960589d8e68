package reader_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

func gzipped(t testing.TB, data []byte) []byte {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, err := z.Write(data)
	must(t, errors.Join(err, z.Close()))
	return b.Bytes()
}

// FuzzSingle reads a file or a pipe. How its bytes arrive must make no difference.
func FuzzSingle(f *testing.F) {
	for seed := range 3 {
		r := synth.Random(synth.Seeded(seed), 6)
		r.Add(0, append(perfdata.NewRecord(perfdata.TypeAuxtrace, 0, perfdata.NewWords(8, 0, 0, 0, 0)), "aux data"...))
		r.Header.Set(129, []byte("event_type_info\x00name,2,7\x00"))
		for _, data := range [][]byte{r.File(plain), r.Pipe(plain), r.File(compressed), r.Pipe(compressed), gzipped(f, r.Pipe(plain))} {
			f.Add(data, uint8(seed))
		}
		header := pipeHeader(r)
		f.Add(slices.Concat(header[:container.PipeHeaderSize], []byte(r.Records[1].Record), r.Bare(), header[container.PipeHeaderSize:]), uint8(seed))
	}
	f.Add(bundled(f, "big-endian/pipe-z.data"), uint8(9))
	f.Add(bundled(f, "big-endian/file.data"), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, step uint8) {
		whole := readBytes(t, data)
		if whole.err != nil || len(data) < container.PipeHeaderSize || data[8]|data[15] != container.PipeHeaderSize {
			return
		}
		if pieces := readFrom(t, &trickle{data, 1 + int(step)}); whole.damage == "" {
			must(t, pieces.err)
			sameRecords(t, pieces.records, whole.records)
		}
	})
}

// FuzzCompressed compresses any bytes as perf would, so that damage reaches the
// records inside. Whole ones must come out as they do without compression.
func FuzzCompressed(f *testing.F) {
	r := synth.Random(synth.Seeded(1), 8)
	f.Add(r.Bare(), uint8(100), uint8(30), false)
	f.Add(r.Bare(), uint8(7), uint8(255), true)
	header, compressor := pipeHeader(r), newPerfCompressor(f)
	f.Fuzz(func(t *testing.T, records []byte, step, size uint8, padded bool) {
		kind := perfdata.TypeCompressed
		if padded {
			kind = perfdata.TypeCompressed2
		}
		outer := compressedRecords(kind, compressor.frame(t, records, 16+4*int(step)), 1+int(size))
		got, want := readBytes(t, slices.Concat(header, outer)), readBytes(t, slices.Concat(header, records))
		nested := bytes.Contains(records, []byte{byte(perfdata.TypeCompressed), 0, 0, 0}) || bytes.Contains(records, []byte{byte(perfdata.TypeCompressed2), 0, 0, 0})
		if want.err == nil && want.damage == "" && !nested {
			must(t, got.err)
			sameRecords(t, got.records, want.records)
		}
	})
}

// FuzzDirectory reads a directory of a data file, two streams and a session.json.
func FuzzDirectory(f *testing.F) {
	r := synth.Random(synth.Seeded(2), 4)
	packed := compressedRecords(perfdata.TypeCompressed, newPerfCompressor(f).frame(f, r.Bare(), 300), 200)
	f.Add(directoryHeader(r), r.Bare(), packed,
		[]byte(`{"version":1,"complete":true,"streams":[{"file":"data.0","bytes":8},{"file":"data.1","cpu":1,"bytes":0}]}`))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, header, first, second, details []byte) {
		readPath(t, writeFiles(t, dir, map[string][]byte{"data": header, "data.0": first, "data.1": second, "session.json": details}))
	})
}
