package table

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/internal/symbol"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A transcript is a Writer that checks what every writer relies on, and keeps
// the rows as text. It is a flow.Reporter too.
type transcript struct {
	t        testing.TB
	columns  map[string][]string
	warnings []string
}

func (w *transcript) Notef(string, ...any)   {}
func (w *transcript) Damagef(string, ...any) {}
func (w *transcript) Stat(string, any)       {}
func (w *transcript) Warnf(format string, args ...any) {
	w.warnings = append(w.warnings, fmt.Sprintf(format, args...))
}

func (w *transcript) Write(t *Table) error {
	for _, c := range t.Columns {
		if c.Rows() != t.Rows() {
			w.t.Errorf("%s has %d rows of %d", c.Name, c.Rows(), t.Rows())
		}
		for row := range c.Rows() {
			w.columns[c.Name] = append(w.columns[c.Name], cell(c, row))
		}
	}
	each(t.Columns, func(c *Column) {
		if !utf8.ValidString(c.Name+" "+strings.Join(c.Dictionary, " ")) || len(slices.Compact(slices.Sorted(slices.Values(c.Dictionary)))) != len(c.Dictionary) {
			w.t.Errorf("%q has the dictionary %q", c.Name, c.Dictionary)
		}
	})
	return nil
}

func (w *transcript) Close(t *Table) error {
	for i, c := range t.Columns {
		if (&Table{Columns: t.Columns[:i]}).has(c.Name) {
			w.t.Errorf("two columns are named %s", c.Name)
		}
	}
	return nil
}

func cell(c *Column, row int) string {
	var parts []string
	switch {
	case !c.IsValid(row):
		return "-"
	case c.Kind == String:
		return c.Dictionary[c.Int32s[row]]
	case c.Kind == Binary:
		return fmt.Sprintf("%x", c.Bytes[c.Offsets[row]:c.Offsets[row+1]])
	case c.Kind == List:
		for i := c.Offsets[row]; i < c.Offsets[row+1]; i++ {
			parts = append(parts, cell(c.item(), int(i)))
		}
	case c.Kind == Struct:
		for _, field := range c.Children {
			parts = append(parts, cell(field, row))
		}
	case c.wide():
		return fmt.Sprint(c.Int64s[row])
	default:
		return fmt.Sprint(c.Int32s[row])
	}
	return fmt.Sprint(parts)
}

func (w *transcript) expect(want map[string]string) {
	w.t.Helper()
	for name, cells := range want {
		if got := strings.Join(w.columns[name], ", "); got != cells {
			w.t.Errorf("%s is %q, want %q", name, got, cells)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func planFor(t testing.TB, r *synth.Recording) (*transcript, *Plan) {
	w := &transcript{t: t, columns: map[string][]string{}}
	plan := &Plan{Report: w, Frames: true}
	check(t, plan.Add(r.Header, nil))
	return w, plan
}

func samplesOf(t testing.TB, r *synth.Recording) *transcript {
	w, plan := planFor(t, r)
	samples, err := NewSamples(w, plan)
	check(t, err)
	store, err := symbol.NewStore(symbol.Config{BuildIDDir: "no-such-cache"})
	check(t, err)
	defer store.Close()
	resolver, in := resolve.New(store, samples), resolve.Input{Source: r}
	defer resolver.Abort()
	samples.Request(&in)
	check(t, resolver.Resolve(in))
	check(t, resolver.Close())
	return w
}

func attrWith(fields perfdata.SampleType) perfdata.Attr {
	a := synth.Attr
	a.SampleType |= fields
	return a
}

// tracedRecording has one sample, with the same RAW data, of each tracepoint.
func tracedRecording(raw []byte, formats ...string) *synth.Recording {
	var attrs []perfdata.Attr
	for i := range formats {
		attrs = append(attrs, attrWith(perfdata.SampleRaw))
		attrs[i].Type, attrs[i].Config = perfdata.PMUTracepoint, uint64(i)
	}
	r := synth.New(attrs...)
	r.SetTracepoints(formats...)
	for i := range formats {
		r.AddSample(i, perfdata.ModeUser, &perfdata.Sample{Stamp: perfdata.Stamp{Time: 1}, Raw: raw})
	}
	return r
}

var (
	someRaw     = []byte("\x07\x00\x00\x00a\xff\x00\x00\x01\x02\x03\x04")
	someFormats = []string{
		"field:int shared; offset:0; size:4; signed:1;\nfield:int PID; offset:0; size:4; signed:1;\nfield:int x; offset:0; size:4; signed:1;",
		"field:u8 shared; offset:8; size:1; signed:0;\nfield:char x[4]; offset:4; size:4;\nfield:u8 t0_x[2]; offset:8; size:2;",
		"field:???\nfield:int beyond; offset:12; size:4; signed:1;",
	}
)

func TestTracepointColumns(t *testing.T) {
	samplesOf(t, tracedRecording(someRaw, someFormats...)).expect(map[string]string{
		"shared": "7, 1, -", "t0_PID": "7, -, -", "t0_x": "7, -, -", "t1_x": "-, a\uFFFD, -", "t0_x_": "-, [1 2], -",
		"beyond": "-, -, -", "raw": fmt.Sprintf("-, -, %x", someRaw),
	})
}

func FuzzTracepointColumns(f *testing.F) {
	f.Add(someFormats[0], someFormats[1], someRaw)
	f.Add(someFormats[2], "field:__data_loc u16[] a; offset:0; size:4;\nfield:__rel_loc char[] A; offset:0; size:4;", someRaw)
	f.Fuzz(func(t *testing.T, first, second string, raw []byte) {
		w := samplesOf(t, tracedRecording(raw[:min(len(raw), 1000)], first, second))
		if len(w.columns["time"]) != 2 || len(w.warnings) > 0 {
			t.Errorf("got %v, with the warnings %q", w.columns, w.warnings)
		}
	})
}

func TestWhatWasNotRecordedIsNull(t *testing.T) {
	rich := attrWith(perfdata.SampleWeightStruct | perfdata.SampleDataSrc | perfdata.SampleBranchStack | perfdata.SampleRegsIntr)
	rich.SampleRegsIntr = 3
	r := synth.New(rich, perfdata.Attr{SampleType: perfdata.SampleIdentifier, Flags: perfdata.FlagSampleIDAll, SamplePeriod: 9})
	const remoteRAMLoad = 2 | 2<<5 | 1<<23 | 2<<24 | (4|32)<<26 | 13<<33 | 1<<37 | 1<<39 | 2<<43
	r.AddSample(0, perfdata.ModeUser, &perfdata.Sample{
		Stamp: perfdata.Stamp{Time: 5, PID: -1, TID: -1}, IP: 16, Period: 1, Weight: 3<<48 | 2<<32 | 1, DataSrc: remoteRAMLoad,
		Branches: perfdata.NewWords(10, 20, 1|7<<4|6<<20), RegsIntr: perfdata.Regs{ABI: 2, Values: perfdata.NewWords(8, 9)},
	})
	r.AddSample(1, perfdata.ModeUnknown, &perfdata.Sample{})
	samplesOf(t, r).expect(map[string]string{
		"time": "5, -", "wall_time": "-, -", "pid": "-1, -", "cpu": "0, -", "ip": "16, -", "period": "1, 9", "mode": "user, -",
		"weight": "1, -", "weight2": "2, -", "weight3": "3, -", "intr_regs": "[8 9], -",
		"data_src": fmt.Sprintf("[load RAM 1 1 node hitm|peer walker 0 1 - %d], -", remoteRAMLoad),
		"branches": "[[10 20 - - - - 1 0 0 7 ret -]], -",
		"frames":   "[[- 16 - - - - - 0]], [[- - - - - - - 0]]",
	})
}

func TestAnEventThatComesLateIsReported(t *testing.T) {
	r, late := synth.New(), attrWith(perfdata.SampleAddr)
	r.Add(0, synth.AttrRecord(late, 2))
	sample, err := late.AppendSample(nil, 0, &perfdata.Sample{Stamp: perfdata.Stamp{ID: 2, Time: 1}})
	check(t, err)
	r.Add(1, sample)
	if w := samplesOf(t, r); len(w.warnings) != 1 || len(w.columns["time"]) != 1 {
		t.Errorf("got %v, with the warnings %q", w.columns, w.warnings)
	}
}

func TestThreads(t *testing.T) {
	r := synth.New()
	task := func(time uint64, tid int32, exit bool) {
		r.Sideband(perfdata.Stamp{Time: time}, (&perfdata.Task{PID: tid, TID: tid, ParentPID: 1, ParentTID: 1, Time: time, Exit: exit}).Record())
	}
	r.Comm(0, 1, "init")
	task(10, 2, false)
	r.Sideband(perfdata.Stamp{Time: 20}, (&perfdata.Comm{PID: 2, TID: 2, Name: "sh", Exec: true}).Record())
	task(30, 2, true)
	r.Sample(31, 2, 1) // as it frees its memory
	task(40, 2, false) // the tid is used again
	r.Sample(50, 3, 1)
	w, plan := planFor(t, r)
	threads, err := NewSideband(SidebandKinds[0], w, plan)
	check(t, err)
	check(t, threads.Read(resolve.Input{Source: r}))
	check(t, threads.Close())
	w.expect(map[string]string{
		"tid": "2, 2, 1, 2, 3", "comm": "init, sh, init, init, :3", "time": "10, 20, -, 40, -", "until_time": "20, 30, -, -, -",
		"exec": "0, 1, 0, 0, 0", "start_time": "10, 10, -, 40, -", "end_time": "30, 30, -, -, -", "parent_tid": "1, 1, -, 1, -",
	})
}

func TestPaddingEqualsSingleNulls(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	padded, single := newColumn("", Int64), newColumn("", Int64)
	for range 500 {
		nulls := random.IntN(2) * random.IntN(20)
		padded.padWithNulls(padded.Rows() + nulls)
		for range nulls {
			single.addNull()
		}
		padded.addInt(1)
		single.addInt(1)
	}
	padded.cover(padded.Rows())
	if single.cover(single.Rows()); !reflect.DeepEqual(padded, single) {
		t.Errorf("got %+v, want %+v", padded, single)
	}
}
