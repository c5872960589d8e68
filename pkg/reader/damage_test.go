package reader_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/tracedata"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
)

const stderrText = "[ perf record: Captured and wrote 0.000 MB - ]\n"

func headerOf(t testing.TB, file []byte) container.FileHeader {
	h, err := container.ParseFileHeader(file, le)
	must(t, err)
	return h
}

// killed returns a file as its recorder leaves it when it is killed.
func killed(t testing.TB, file []byte) []byte {
	h := headerOf(t, file)
	end := h.Data.Offset + h.Data.Size
	h.Data.Size = 0
	return append(h.Append(nil), file[container.FileHeaderSize:end]...)
}

func TestAKilledRecorderLosesNoRecord(t *testing.T) {
	r := simple(50)
	for _, data := range [][]byte{r.File(plain), r.File(compressed)} {
		c := readBytes(t, killed(t, data))
		says(t, c.damage, "recorder was killed", "SIGINT")
		if sameRecords(t, c.records, r.Records); c.session.EventName(0) != "cpu-clock" {
			t.Errorf("the event is named %s", c.session.EventName(0))
		}
	}
	empty := killed(t, synth.New().File(plain))
	for _, data := range [][]byte{nil, empty, append(empty[:16:16], make([]byte, 200)...), make([]byte, 300), r.Pipe(plain)[:16]} {
		refused(t, readBytes(t, data), "killed", "before it wrote any record")
	}
}

func TestDamagedAttrsAreTakenFromTheirCopy(t *testing.T) {
	for _, name := range []string{"group-6.1.data", "big-endian/tp.data"} {
		data := bundled(t, name)
		want := readBytes(t, data)
		var order binary.ByteOrder = binary.LittleEndian
		if data[0] == '2' {
			order = binary.BigEndian
		}
		attrs := data[order.Uint64(data[24:]):][:order.Uint64(data[32:])]
		copy(attrs, bytes.Repeat([]byte{0xff}, len(attrs)))
		got := readBytes(t, data)
		says(t, got.damage, "copy in EVENT_DESC")
		sameRecords(t, got.records, want.records)
	}
}

func TestTracepointsWithoutFormatsGetStandIns(t *testing.T) {
	a := synth.Attr
	a.Type, a.Config = perfdata.PMUTracepoint, 316
	r := synth.New(a)
	r.Header.Events[0].Name = "sched:sched_switch"
	r.Sample(1, 1, 0x10)
	for want, data := range map[string][]byte{"sched:sched_switch": r.File(plain), "unknown:tracepoint_316": killed(t, r.File(plain))} {
		c := readBytes(t, data)
		formats, err := tracedata.Parse(c.session.Features[perfdata.FeatureTracingData])
		if says(t, c.warnings, "formats of 1 tracepoints"); err != nil || len(formats) != 1 || formats[0].ID != 316 || c.session.EventName(0) != want {
			t.Errorf("%s has the formats %+v, %v", c.session.EventName(0), formats, err)
		}
	}
}

func TestTextIsSkippedWhereverStderrPutsIt(t *testing.T) {
	r := simple(3)
	header, text := pipeHeader(r), []byte(stderrText)
	first, rest := []byte(r.Records[0].Record), r.Bare()[len(r.Records[0].Record):]
	pushes := newPerfCompressor(t).frame(t, r.Bare(), 100)
	packed := func(pushes [][]byte) []byte { return compressedRecords(perfdata.TypeCompressed, pushes, 999) }
	for _, data := range [][]byte{
		slices.Concat(header, first, rest, text), slices.Concat(header, first, text, rest),
		slices.Concat(bytes.Repeat(text, 20), header, first, rest), slices.Concat(text, r.File(plain)),
		slices.Concat(header, packed(pushes[:1]), text, packed(pushes[1:])),
	} {
		c := readBytes(t, data)
		says(t, c.damage, "bytes of text", "2>&1")
		sameRecords(t, c.records, r.Records)
	}
	sameRecords(t, readBytes(t, slices.Concat(header, text, first, text, rest)).records, r.Records)
}

func TestReadingResumesBehindGarbageOfAnyLength(t *testing.T) {
	r := synth.Random(synth.Seeded(3), 40)
	for seed, n := range []int{1, 7, 8, 100, 4097, 1 << 20} {
		rng, garbage := synth.Seeded(seed), make([]byte, n)
		for i := range garbage {
			garbage[i] = byte(rng.Uint32()) | 0x80
		}
		for _, garbage := range [][]byte{garbage, make([]byte, n)} {
			c := readFrom(t, &trickle{slices.Concat(r.Pipe(plain), garbage, r.Bare()), 1 + rng.IntN(9000)})
			says(t, c.damage, "offset", "skipped")
			sameRecords(t, c.records, slices.Repeat(r.Records, 2))
		}
	}
}

func TestWhatPerfWouldAbortOnIsLeftOut(t *testing.T) {
	r := synth.New(synth.Attr, synth.Attr)
	r.Sample(1, 1, 0x10)
	for _, record := range []perfdata.Record{
		perfdata.NewRecord(perfdata.TypeEventUpdate, 0, perfdata.NewWords(0, 9, 0)),
		perfdata.NewRecord(perfdata.TypeStatRound, 0, perfdata.NewWords(0, 0)),
	} {
		c := readBytes(t, slices.Concat(r.Pipe(plain), record))
		says(t, c.damage, record.Type().String(), "left out")
		sameRecords(t, c.records, r.Records)
	}
	c := readBytes(t, slices.Concat(r.Pipe(plain), perfdata.IDIndexRecords([]perfdata.IDEntry{{ID: 9}, {ID: 2}})[0]))
	if says(t, c.warnings, "ID_INDEX"); !slices.Equal(c.records[1].Record.IDIndex(), []perfdata.IDEntry{{ID: 2}}) {
		t.Errorf("the index is %v", c.records[1].Record.IDIndex())
	}
}

func TestEndlessDamageIsSummedUp(t *testing.T) {
	r := simple(2)
	c := readBytes(t, append(pipeHeader(r), bytes.Repeat(append(r.Bare(), 0xff), 5000)...))
	if lines := strings.Split(c.damage, "\n"); len(lines) != 22 || !strings.Contains(lines[20], "4980 more places") || len(c.records) != 15000 {
		t.Errorf("%d records, and the damage\n%s", len(c.records), c.damage)
	}
}

func TestADamagedFeatureCostsOnlyItself(t *testing.T) {
	r := simple(3)
	r.Header.SetCmdline([]string{"perf", "record"})
	file := r.File(plain)
	h := headerOf(t, file)
	entry := h.Data.Offset + h.Data.Size // the host name's
	for _, at := range []uint64{entry + 4, entry + 12, le.Uint64(file[entry:])} {
		data := slices.Clone(file)
		le.PutUint32(data[at:], 1<<30)
		c := readBytes(t, data)
		says(t, c.damage, "[HOSTNAME] are lost, but no record is")
		if sameRecords(t, c.records, r.Records); c.session.Text(perfdata.FeatureArch) != "x86_64" || len(c.session.Cmdline()) != 2 {
			t.Errorf("other features are lost too: %v", c.session.Features)
		}
	}
}

func TestCompressed2SizeFaults(t *testing.T) {
	r := simple(40)
	payload := newPerfCompressor(t).frame(t, r.Bare(), 1<<20)[0]
	unpadded := func(dataSize int) []byte {
		return slices.Concat(pipeHeader(r), perfdata.NewWords(uint64(perfdata.TypeCompressed2)|uint64(16+len(payload))<<48, uint64(dataSize)), payload)
	}
	for _, dataSize := range []int{0, len(payload) + 70_000} { // never set, and covering later records too
		c := readBytes(t, unpadded(dataSize))
		says(t, c.warnings, "COMPRESSED2 record misstates")
		c.warnings = ""
		intact(t, c, r.Records)
	}
	// The size wrapped, and the recorder stopped: what the record holds is no zstd.
	broken := perfdata.NewRecord(perfdata.TypeCompressed2, 0, append(perfdata.NewWords(70_000), bytes.Repeat([]byte{0xff}, 64)...))
	c := readBytes(t, append(unpadded(len(payload)), broken...))
	says(t, c.damage, "compressed data is damaged")
	sameRecords(t, c.records, r.Records)
}

func TestACutCompressedRecordKeepsItsWholeBlocks(t *testing.T) {
	r := simple(100)
	pushes := newPerfCompressor(t).frame(t, r.Bare(), len(r.Records[0].Record)+50*len(r.Records[1].Record))
	for _, kind := range []perfdata.Type{perfdata.TypeCompressed, perfdata.TypeCompressed2} {
		data := append(pipeHeader(r), compressedRecords(kind, [][]byte{slices.Concat(pushes...)}, 60_000)...)
		c := readBytes(t, data[:len(data)-20])
		says(t, c.damage+c.warnings, "cut off")
		sameRecords(t, c.records, r.Records[:51])
	}
}

func TestDamageToOurOwnCompressionCostsOneFrame(t *testing.T) {
	r := simple(20_000)
	data := r.File(compressed)
	data[len(data)/3] ^= 0x55
	c := readBytes(t, data)
	if lost := len(r.Records) - len(c.records); c.damage == "" || lost > 4000 {
		t.Errorf("%d records are lost; %q", lost, c.damage)
	}
	sameRecords(t, c.records[len(c.records)-9000:], r.Records[len(r.Records)-9000:])
}

func TestACutWrappedFileKeepsWhatCameBefore(t *testing.T) {
	r := simple(9000)
	for _, data := range [][]byte{gzipped(t, r.File(plain)), zstdWrapped(t, r.Pipe(plain))} {
		c := readBytes(t, data[:len(data)*3/4])
		if !strings.Contains(c.damage, "decompression stops") || len(c.records) < 4000 {
			t.Fatalf("%d records; %q, %v", len(c.records), c.damage, c.err)
		}
		sameRecords(t, c.records, r.Records[:len(c.records)])
	}
}

func TestOtherThingsAreNamed(t *testing.T) {
	counting := synth.New(perfdata.Attr{SampleType: perfdata.SampleIdentifier})
	counting.Header.Set(perfdata.FeatureStat, nil)
	counting.Add(0, perfdata.NewRecord(perfdata.TypeStatConfig, 0, perfdata.NewWords(0)))
	for _, c := range []struct{ data, seems string }{
		{"", "it is empty"},
		{"PERFIL", "inside its header"},
		{"mixer  123 [000]  5.000001:  250000 cpu-clock: \n\t  401000 main+0x1 (/bin/mixer)\n", "perf script"},
		{string(gzipped(t, []byte("\x0a\x04\x08\x01\x10\x02\x12\x07\x0a\x02\x01\x02\x12\x01\x01\x32\x00"))), "pprof"},
		{string(counting.File(plain)), "perf stat"},
		{string(counting.Pipe(plain)), "perf stat"},
		{string(simple(3).Bare()), "one data.N file"},
		{string(bundled(t, "rootfs/opt/demo/bin/mixer")), "ELF"},
		{"ARROW1\x00\x00", "Arrow"},
		{"PAR1\x15\x04", "Parquet"},
		{"\xfd7zXZ\x00", "unpack it first"},
		{`{"version": 1}`, "JSON"},
	} {
		got := readBytes(t, []byte(c.data))
		if refused(t, got, "input: ", c.seems); !errors.Is(got.err, reader.ErrNotRecording) {
			t.Errorf("%v is not ErrNotRecording", got.err)
		}
	}
}

func TestAnAppendedRecordingIsNotPassedOverInSilence(t *testing.T) {
	r := simple(50)
	for _, second := range [][]byte{r.File(plain), r.Pipe(plain)} {
		c := readBytes(t, append(r.File(plain), second...))
		says(t, c.damage, "another recording", "perfmerge A B")
		sameRecords(t, c.records, r.Records)
	}
}
