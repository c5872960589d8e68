package writer_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/zframe"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

var le = binary.LittleEndian

// generate mixes records that compress well, that do not compress at all, and
// that are never compressed.
func generate(seed uint64) *synth.Recording {
	random, r := synth.Seeded(seed), synth.New()
	r.Header.Set(200, []byte("a feature from the future"))
	r.Comm(0, 7, "prologue")
	r.Marker(perfdata.TypeFinishedInit)
	for i := range uint64(1 + random.IntN(1500)) {
		stack := make([]uint64, 1+random.IntN(20))
		switch random.IntN(100) {
		case 0:
			r.Marker(perfdata.TypeFinishedRound)
		case 1:
			r.Add(0, synth.Auxtrace(make([]byte, 8*random.IntN(50000))))
		case 2:
			r.Add(0, perfdata.NewRecord(111, 0, []byte("a record from the future")))
		case 3, 4:
			stack = make([]uint64, 8000)
			for j := range stack {
				stack[j] = random.Uint64()
			}
		}
		r.Sample(100+i, 7, stack...)
	}
	return r
}

// readBack returns the session, and the records but for those that carry a pipe's header.
func readBack(t *testing.T, data []byte) (*perfdata.Session, []byte) {
	t.Helper()
	recording, err := reader.New("written", bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	var records []byte
	var b perfdata.Batch
	for err = recording.Streams[0].ReadBatch(&b); err == nil; err = recording.Streams[0].ReadBatch(&b) {
		for _, r := range b.Records {
			if r.Record.Type() != perfdata.TypeEventUpdate {
				records = append(records, r.Record...)
			}
		}
	}
	if !errors.Is(err, io.EOF) || len(recording.Damage()) > 0 || recording.Close() != nil {
		t.Fatal(err, recording.Damage())
	}
	return recording.Session, records
}

func TestEveryFormReadsBackWhole(t *testing.T) {
	for seed := range uint64(24) {
		r, options, isFile := generate(seed), writer.Options{Compress: seed&1 != 0}, seed&2 != 0
		encode := r.Pipe
		if isFile {
			encode = r.File
		}
		session, records := readBack(t, encode(options))
		if !bytes.Equal(records, r.Bare()) {
			t.Errorf("seed %d: the records differ", seed)
		}
		if _, kept := session.Features[200]; kept != isFile || session.Text(perfdata.FeatureHostname) != "synth" {
			t.Errorf("seed %d: features %v", seed, session.Features)
		}
	}
}

// outer iterates over the records in b as they are stored.
func outer(b []byte) func(func(perfdata.Record) bool) {
	return func(yield func(perfdata.Record) bool) {
		for len(b) > 0 {
			size := perfdata.Record(b).Size()
			size += synth.PayloadSize(b[:size])
			if !yield(b[:size]) {
				return
			}
			b = b[size:]
		}
	}
}

// perf needs each record to expand to between one byte and the size that the feature states.
func TestEachCompressedRecordIsOneBoundedFrame(t *testing.T) {
	decoder, err := zstd.NewReader(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer decoder.Close()
	frames, limit := 0, int(le.Uint32(zframe.Feature()[16:]))
	for r := range outer(generate(1).Pipe(writer.Options{Compress: true})[16:]) {
		if r.Type() == perfdata.TypeSample {
			t.Fatal("a sample is not compressed")
		}
		if r.Type() == perfdata.TypeCompressed {
			frames++
			if plain, err := decoder.DecodeAll(r[perfdata.HeaderSize:], nil); err != nil || len(plain) == 0 || len(plain) > limit {
				t.Fatalf("a record expands to %d bytes: %v", len(plain), err)
			}
		}
	}
	if frames < 2 {
		t.Errorf("%d frames", frames)
	}
}

func TestAuxtraceIndexPointsAtTheRecords(t *testing.T) {
	r := synth.New()
	for i := range 3 {
		r.Sample(uint64(10+i), 7, 0x1000)
		r.Add(0, synth.Auxtrace(make([]byte, 300000*i)))
	}
	file := r.File(writer.Options{Compress: true})
	// The feature table follows the data, with an entry for each bit that is set.
	entry, bitmap := le.Uint64(file[40:])+le.Uint64(file[48:]), le.Uint64(file[72:])
	for f := range perfdata.FeatureAuxtrace {
		entry += 16 * (bitmap >> f & 1)
	}
	index := perfdata.Words(file[le.Uint64(file[entry:]):])
	for i := range 3 {
		if !bytes.HasPrefix(file[index.At(1+2*i):], synth.Auxtrace(make([]byte, 300000*i))) || index.At(0) != 3 || index.At(2+2*i) != 48 {
			t.Errorf("entry %d of %v is wrong", i, index[:56].Values())
		}
	}
}

func TestFileTakesLateAttrsIntoItsHeader(t *testing.T) {
	r, other := synth.New(), synth.Attr
	other.Config = 2
	r.Sample(10, 7, 0x1000)
	r.Add(0, synth.AttrRecord(other, 99))
	session, records := readBack(t, r.File(writer.Options{}))
	if len(session.Events) != 2 || !slices.Equal(session.Events[1].IDs, []uint64{99}) || !bytes.Equal(records, r.Records[0].Record) {
		t.Errorf("events %+v, and %d bytes of records", session.Events, len(records))
	}
}

func TestALateTracepointGetsAFormat(t *testing.T) {
	r, tracepoint := synth.New(), synth.Attr
	tracepoint.Type, tracepoint.Config = perfdata.PMUTracepoint, 7
	r.Sample(10, 7, 0x1000)
	r.Add(0, synth.AttrRecord(tracepoint, 99))
	if file := r.File(writer.Options{}); !bytes.Contains(file, []byte("ID: 7\n")) {
		t.Error("perf would refuse the file, which has no format for its tracepoint")
	}
	w, _ := writer.NewPipe(io.Discard, r.Header, writer.Options{})
	defer w.Abort()
	if err := w.Write(r.Records...); err == nil {
		t.Error("perf would crash on the pipe, which cannot be given the format")
	}
}

func TestAPipeLeavesOutLateRecordsThatPerfAbortsOn(t *testing.T) {
	r := synth.New()
	r.SetTracepoints("")
	var out bytes.Buffer
	w, err := writer.NewPipe(&out, r.Header, writer.Options{})
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(w.Write(
		perfdata.Timed{Record: container.TracingRecord(r.Header.Features[perfdata.FeatureTracingData])},
		perfdata.Timed{Record: perfdata.NewRecord(perfdata.TypeFeature, 0, perfdata.NewWords(200, 1))},
	), w.Close())
	if err != nil || len(w.Omitted()) != 2 || !bytes.Equal(out.Bytes(), r.Pipe(writer.Options{})) {
		t.Errorf("omitted %v; %v", w.Omitted(), err)
	}
}

type fullDisk struct{ room int }

var errFull = errors.New("full")

func (d *fullDisk) Write(p []byte) (int, error) {
	if d.room -= len(p); d.room < 0 {
		return 0, errFull
	}
	return len(p), nil
}

func (d *fullDisk) WriteAt(p []byte, _ int64) (int, error) { return len(p), nil }

func TestAFailedWriteAlwaysSurfaces(t *testing.T) {
	r := generate(2)
	size := len(r.File(writer.Options{}))
	for _, room := range []int{0, 200, size / 2, size - 1} {
		w := writer.NewFile(&fullDisk{room}, r.Header, writer.Options{})
		_ = w.Write(r.Records...) // it may not know yet
		if err := w.Close(); !errors.Is(err, errFull) {
			t.Errorf("with room for %d of %d bytes, Close gave %v", room, size, err)
		}
	}
}
