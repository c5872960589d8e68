package reader_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
)

// intact checks that reading gave exactly these records, and no complaint.
func intact(t testing.TB, c contents, want []perfdata.Timed) {
	t.Helper()
	if c.err != nil || c.damage+c.warnings != "" {
		t.Fatalf("error: %v\ndamage: %swarnings: %s", c.err, c.damage, c.warnings)
	}
	sameRecords(t, c.records, want)
}

// says checks that there is one message, with all the given parts.
func says(t testing.TB, messages string, parts ...string) {
	t.Helper()
	if strings.Count(messages, "\n") != 1 || slices.ContainsFunc(parts, func(p string) bool { return !strings.Contains(messages, p) }) {
		t.Errorf("want one message with %q, got %q", parts, messages)
	}
}

// refused checks that nothing could be read, and why.
func refused(t testing.TB, c contents, parts ...string) {
	t.Helper()
	if c.err == nil {
		t.Fatalf("want an error with %q, got %d records and the damage %q", parts, len(c.records), c.damage)
	}
	says(t, c.err.Error()+"\n", parts...)
}

// simple returns n samples of one event, at the times 1 to n, after a prologue of one record.
func simple(n int) *synth.Recording {
	r := synth.New()
	r.Comm(0, 1, "simple")
	for i := range uint64(n) {
		r.Sample(i+1, 1, 0x1000+i, 0x2000)
	}
	return r
}

func zstdWrapped(t testing.TB, data []byte) []byte {
	z, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	must(t, err)
	return z.EncodeAll(data, nil)
}

func TestEveryContainerGivesTheSameRecords(t *testing.T) {
	compressor := newPerfCompressor(t)
	for seed := range 20 {
		rng := synth.Seeded(seed)
		r := synth.Random(rng, rng.IntN(400))
		asPerf := func(kind perfdata.Type) []byte {
			return compressedRecords(kind, compressor.frame(t, r.Bare(), 1+rng.IntN(9000)), 1+rng.IntN(3000))
		}
		for name, data := range map[string][]byte{
			"file": r.File(plain), "pipe": r.Pipe(plain), "file -z": r.File(compressed), "pipe -z": r.Pipe(compressed),
			"COMPRESSED": append(pipeHeader(r), asPerf(perfdata.TypeCompressed)...), "COMPRESSED2": append(pipeHeader(r), asPerf(perfdata.TypeCompressed2)...),
			"file.gz": gzipped(t, r.File(compressed)), "pipe.zst": zstdWrapped(t, r.Pipe(plain)),
		} {
			t.Run(name, func(t *testing.T) {
				c := readFrom(t, &trickle{data, 1 + rng.IntN(5000)})
				intact(t, c, r.Records)
				if c.session.Text(perfdata.FeatureHostname) != "synth" || !slices.Equal(c.session.BuildIDs, r.Header.BuildIDs) {
					t.Errorf("the session is %+v", c.session)
				}
			})
		}
		dir := writeFiles(t, t.TempDir(), map[string][]byte{
			"data": directoryHeader(r), "data.0": r.Bare(), "data.1": asPerf(perfdata.TypeCompressed), "data.2": asPerf(perfdata.TypeCompressed2),
		})
		c := readPath(t, dir)
		c.records = c.records[1:] // the data file's
		intact(t, c, slices.Repeat(r.Records, 3))
	}
}

func TestPlainRecordsKeepTheirPlaceAmongCompressedOnes(t *testing.T) {
	r := simple(2)
	round, size := perfdata.NewRecord(perfdata.TypeFinishedRound, 0, nil), len(r.Bare())-len(r.Records[2].Record)
	pushes := newPerfCompressor(t).frame(t, r.Bare(), size+8) // the last sample straddles the marker
	data := slices.Concat(pipeHeader(r), compressedRecords(perfdata.TypeCompressed, pushes[:1], 999), round, compressedRecords(perfdata.TypeCompressed, pushes[1:], 999))
	intact(t, readBytes(t, data), slices.Insert(r.Records, 2, perfdata.Timed{Record: round}))
}

func TestPayloadsAndUnknownThingsPassUntouched(t *testing.T) {
	a := synth.Attr
	a.Tail = strings.Repeat("new", 16)
	r := synth.New(a)
	r.Header.Set(77, []byte("a new feature"))
	r.Add(0, synth.Auxtrace(bytes.Repeat(simple(1).Bare(), 5000))) // larger than a batch, and full of what looks like records
	r.Sample(5, 1, 0x10)
	r.Sideband(perfdata.Stamp{Time: 6}, perfdata.NewRecord(40, 0, []byte("the kernel's")))
	r.Add(0, perfdata.NewRecord(200, 0, []byte("the tool's")))
	for _, data := range [][]byte{r.Pipe(plain), r.File(compressed)} {
		c := readBytes(t, data)
		intact(t, c, r.Records)
		if c.session.Events[0].Attr != a || data[8] == container.FileHeaderSize && string(c.session.Features[77]) != "a new feature" {
			t.Errorf("the session is %+v", c.session)
		}
	}
}

// simpleperf has no rounds, host name or event names; features from 128 on; and
// records of its own from type 32769 on, the long ones split at odd sizes.
func TestSimpleperfFile(t *testing.T) {
	a := synth.Attr
	a.SampleType = a.SampleType&^perfdata.SampleIdentifier | perfdata.SampleID
	a.Type, a.Config = perfdata.PMURaw, 17
	r := synth.New(a)
	r.Header.Features = map[perfdata.Feature][]byte{128: []byte("symbols"), 129: []byte("simpleperf_version\x001\x00event_type_info\x00raw-cpu-cycles,4,17\x00")}
	const split, splitEnd = 32772, 32773
	for _, header := range []uint64{split | 65535<<48, split | 1001<<48, splitEnd | 8<<48} {
		r.Add(0, append(perfdata.Record(perfdata.NewWords(header)), bytes.Repeat([]byte("k"), int(header>>48)-8)...))
	}
	r.Mmap(0, 1, 0x1000, 0x1000, "/system/lib64/libc.so")
	r.Sample(5, 1, 0x1010)
	c := readBytes(t, r.File(plain))
	if intact(t, c, r.Records); c.session.EventName(0) != "raw-cpu-cycles" {
		t.Errorf("the event is named %s", c.session.EventName(0))
	}
}

func TestEventsMayBeAddedInAPipe(t *testing.T) {
	other := synth.Attr
	other.SampleType |= perfdata.SampleAddr
	both, first := synth.New(synth.Attr, other), simple(1)
	both.Add(0, synth.AttrRecord(other, 2))
	both.AddSample(1, perfdata.ModeUser, &perfdata.Sample{Stamp: perfdata.Stamp{Time: 9}})
	intact(t, readBytes(t, append(first.Pipe(plain), both.Bare()...)), append(first.Records, both.Records...))

	other.SampleType = perfdata.SampleIP
	misfit := synth.AttrRecord(other)
	c := readBytes(t, slices.Concat(first.Pipe(plain), misfit, first.Bare()))
	says(t, c.damage, "HEADER_ATTR record is left out")
	sameRecords(t, c.records, slices.Repeat(first.Records, 2))
	refused(t, readBytes(t, slices.Concat(pipeHeader(first)[:container.PipeHeaderSize+8+128+8], misfit)), "cannot be told from", "--sample-identifier")
}

// A file's header describes all its records at once, so what a pipe adds must suit those that came before.
func TestALateEventCannotChangeEarlierRecords(t *testing.T) {
	counted := synth.Attr
	counted.BranchSampleType = perfdata.BranchCounters
	grouped := synth.New(synth.Attr, counted).Header
	grouped.SetGroups([]perfdata.Group{{Members: 2}})
	groups := append(perfdata.NewWords(uint64(perfdata.FeatureGroupDesc)), grouped.Features[perfdata.FeatureGroupDesc]...)

	unlistedSample, unlistedComm, two := simple(1), simple(1), synth.New(synth.Attr, counted)
	unlistedSample.AddSample(0, perfdata.ModeUser, &perfdata.Sample{Stamp: perfdata.Stamp{Time: 9000, ID: 7}})
	unlistedComm.Sideband(perfdata.Stamp{Time: 9000, ID: 7}, (&perfdata.Comm{Name: "name"}).Record())
	two.Sample(5, 1, 0x10)
	for _, c := range []struct {
		before *synth.Recording
		late   perfdata.Record
		want   string
	}{
		{unlistedSample, synth.AttrRecord(synth.Attr, 2), "ids that the first event does not list"},
		{unlistedComm, synth.AttrRecord(synth.Attr, 2), "ids that the first event does not list"},
		{simple(1), synth.AttrRecord(synth.Attr, 2, 1), "the id of an earlier event"},
		{simple(1), perfdata.NewRecord(perfdata.TypeFeature, 0, codec.AppendText(perfdata.NewWords(uint64(perfdata.FeatureArch)), "aarch64")), "contradicts an earlier ARCH"},
		{two, perfdata.NewRecord(perfdata.TypeFeature, 0, groups), "branch counters"},
	} {
		got := readBytes(t, append(c.before.Pipe(plain), c.late...))
		says(t, got.damage, "is left out", c.want)
		sameRecords(t, got.records, c.before.Records)
	}
}

func TestAPipeMayEndWithItsHeader(t *testing.T) {
	r := simple(3)
	header := pipeHeader(r)
	start := slices.Concat(header[:container.PipeHeaderSize], r.Bare())
	intact(t, readFrom(t, &trickle{slices.Concat(start, header[container.PipeHeaderSize:]), 100}), r.Records)
	refused(t, readBytes(t, start), "--tail-synthesize", "record to a file")
}

func TestAStrayRecordDoesNotEndAPipesHeader(t *testing.T) {
	r, stray := synth.New(synth.Attr, synth.Attr), perfdata.NewRecord(200, 0, nil)
	r.Sample(5, 1, 0x10)
	afterFirstAttr := container.PipeHeaderSize + len(synth.AttrRecord(synth.Attr, 1))
	c := readBytes(t, slices.Insert(r.Pipe(plain), afterFirstAttr, stray...))
	if len(c.session.Events) != 2 || c.session.Text(perfdata.FeatureHostname) != "synth" {
		t.Errorf("the session is %+v", c.session)
	}
}

func TestALivePipeIsNotReadBeyondARound(t *testing.T) {
	r := simple(3)
	r.Marker(perfdata.TypeFinishedRound)
	text := []byte("[ perf record: Woken up 1 times to write data ]\n")
	for _, data := range [][]byte{r.Pipe(plain), r.Pipe(compressed), slices.Concat(pipeHeader(r), text, r.Bare())} {
		recording, err := reader.New("live", io.MultiReader(&trickle{data, 100}, iotest.ErrReader(io.ErrNoProgress)))
		c := drain(t, recording, err, 64<<10)
		if sameRecords(t, c.records, r.Records); !errors.Is(c.err, io.ErrNoProgress) {
			t.Errorf("a failed read gave %v", c.err)
		}
	}
}

func TestAFileThatShrinksIsDamage(t *testing.T) {
	r := simple(9000)
	data := r.File(plain)
	path := filepath.Join(writeFiles(t, t.TempDir(), map[string][]byte{"perf.data": data}), "perf.data")
	recording, err := reader.Open(path)
	must(t, os.Truncate(path, int64(len(data)/2)))
	if c := drain(t, recording, err, 4<<10); !strings.Contains(c.damage, "shrank") || len(c.records) < 4400 {
		t.Errorf("%d records; %q, %v", len(c.records), c.damage, c.err)
	}
}

func countRecords(t testing.TB, data []byte, b *perfdata.Batch) (n int) {
	r, err := reader.New("input", bytes.NewReader(data))
	must(t, err)
	for r.Streams[0].ReadBatch(b) == nil {
		n += len(b.Records)
	}
	must(t, r.Close())
	return n
}

func TestReadingAllocatesNothingPerRecord(t *testing.T) {
	r := synth.Random(synth.Seeded(1), 50_000)
	var b perfdata.Batch
	var records int
	for _, data := range [][]byte{r.File(plain), r.Pipe(plain), r.File(compressed)} {
		if n := testing.AllocsPerRun(1, func() { records = countRecords(t, data, &b) }); n > float64(records/50) {
			t.Errorf("%v allocations for %d records", n, records)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	r := simple(500_000)
	for name, data := range map[string][]byte{"plain": r.File(plain), "compressed": r.File(compressed)} {
		b.Run(name, func(b *testing.B) {
			var batch perfdata.Batch
			b.SetBytes(int64(len(r.Bare())))
			b.ReportAllocs()
			for b.Loop() {
				countRecords(b, data, &batch)
			}
		})
	}
}
