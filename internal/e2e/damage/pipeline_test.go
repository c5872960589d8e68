package damage

import (
	"bytes"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/compat"
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/ordered"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // each input is small beside a pipeline's buffers
	os.Exit(m.Run())
}

var must = testenv.Must

// A merged is a recording in time order, in memory.
type merged struct {
	synth.Recording
	damage []error
}

// maxRecords stops the reading of a decompression bomb that a fuzzer has found.
const maxRecords = 1 << 17

func merge(r *reader.Recording, err error) (*merged, error) {
	if err != nil {
		return nil, err
	}
	m, merger := &merged{Recording: synth.Recording{Header: r.Session}}, ordered.New(r.Streams)
	defer func() { _, _ = merger.Close(), r.Close() }() // they were only read
	for len(m.Records) < maxRecords {
		records, err := merger.Next()
		if errors.Is(err, io.EOF) {
			for _, d := range r.Damage() {
				m.damage = append(m.damage, d)
			}
			return m, nil
		} else if err != nil {
			return nil, err
		}
		_ = m.keep(records) // it cannot fail
	}
	return nil, errors.New("too many records")
}

func mergeBytes(data []byte) (*merged, error) {
	return merge(reader.New("input", bytes.NewReader(data)))
}

// source returns the records once more.
func (m *merged) source() flow.Source {
	return &synth.Recording{Header: m.Header, Records: slices.Clone(m.Records)}
}

// downgraded is m after --compat.
func (m *merged) downgraded() (*merged, error) {
	src, err := compat.Downgrade(m.source(), &synth.Report{})
	if err != nil {
		return nil, err
	}
	out := &merged{Recording: synth.Recording{Header: src.Session()}, damage: m.damage}
	return out, flow.Each(src, out.keep)
}

func (m *merged) keep(records []perfdata.Timed) error {
	for _, t := range records {
		m.Add(t.Time, slices.Clone(t.Record))
	}
	return nil
}

// kernelRecords counts the records that the kernel wrote, by their bytes.
func (m *merged) kernelRecords() map[string]int {
	counts := map[string]int{}
	for _, t := range m.Records {
		if t.Record.Type().FromKernel() {
			counts[string(t.Record)]++
		}
	}
	return counts
}

// missing returns how many of want are not in got.
func missing(got, want map[string]int) (n int) {
	for record, count := range want {
		n += max(count-got[record], 0)
	}
	return n
}

// checkOutput writes m as perfmerge would, and checks that the result is
// undamaged and holds the same records. It returns that result.
func checkOutput(t testing.TB, m *merged, pipe bool, o writer.Options) []byte {
	t.Helper()
	var buffer synth.Buffer
	var w *writer.Writer
	var err error
	if pipe {
		w, err = writer.NewPipe(&buffer, m.Header, o)
	} else {
		w = writer.NewFile(&buffer, m.Header, o)
	}
	if err == nil {
		err = errors.Join(w.Write(m.Records...), w.Close())
	}
	if pipe && err != nil && strings.HasSuffix(err.Error(), "write to a file instead") {
		return checkOutput(t, m, false, o)
	}
	must(t, err)
	out := buffer.Bytes()
	again, err := mergeBytes(out)
	if err == nil {
		err = errors.Join(again.damage...)
	}
	if err != nil {
		t.Fatalf("the output is not valid: %v", err)
	}
	if got, want := again.kernelRecords(), m.kernelRecords(); missing(got, want)+missing(want, got) > 0 {
		t.Fatalf("the output lacks %d records, and has %d too many", missing(got, want), missing(want, got))
	}
	return out
}

// FuzzMerge checks that whatever can be read is written as a valid recording.
func FuzzMerge(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte, mode uint8) {
		m, err := mergeBytes(data)
		if err == nil && mode&2 != 0 {
			m, err = m.downgraded()
		}
		if err == nil {
			checkOutput(t, m, mode&1 != 0, writer.Options{Compress: mode>>2 == 1})
		}
	})
}

func addSeeds(f *testing.F) {
	for seed := range 4 {
		r := synth.Random(synth.Seeded(seed), 8)
		r.Header.SetGroups([]perfdata.Group{{Name: "group", Members: len(r.Header.Events)}})
		r.Sideband(perfdata.Stamp{Time: 2000, ID: 1}, perfdata.NewRecord(perfdata.TypeCallchainDeferred, 0, perfdata.NewWords(7, 1, 0x1100)))
		f.Add(r.File(writer.Options{}), uint8(seed))
		f.Add(r.Pipe(writer.Options{}), uint8(seed))
		f.Add(append(r.Pipe(writer.Options{}), synth.LateEvent(synth.Seeded(seed)).Bare()...), uint8(seed))
	}
}
