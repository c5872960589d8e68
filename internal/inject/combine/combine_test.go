package combine

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/framing"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

var must = testenv.Must

func encoded(recordings ...*synth.Recording) (list []flow.Recording) {
	for i, r := range recordings {
		list = append(list, synth.Reopenable(fmt.Sprint("input", i), r.File(writer.Options{})))
	}
	return list
}

// eachSample checks that src is well formed, and shows each sample with the state before it.
func eachSample(t testing.TB, src flow.Source, use func(*machine.Model, *Decoded)) {
	t.Helper()
	model, err := machine.New(src.Session())
	must(t, err)
	var d Decoded
	must(t, flow.Each(src, func(records []perfdata.Timed) error {
		for _, r := range records {
			if !synth.WellFormed(model.Session, r.Record) {
				t.Fatalf("a malformed %v record: %x", r.Record.Type(), r.Record)
			}
			if r.Record.Type() != perfdata.TypeSample {
				must(t, model.Apply(r))
			} else if d.Decode(model.Decoder, r.Record) {
				use(model, &d)
			}
		}
		return nil
	}))
}

func combined(t testing.TB, use func(*machine.Model, *Decoded), recordings ...*synth.Recording) *perfdata.Session {
	t.Helper()
	merged, _, err := Machine(encoded(recordings...), &synth.Report{})
	must(t, err)
	defer merged.Close()
	eachSample(t, merged, use)
	return merged.Session()
}

// describe spells all of a sample but its ids, and the event that its counter belongs to.
func describe(model *machine.Model, d *Decoded) string {
	s, e := d.Sample, &model.Events[d.Event]
	own := true
	for _, c := range e.Attr.Counters(nil, s.Read) {
		own = own && model.Decoder.EventByID(c.ID) == d.Event
	}
	own = own && (s.StreamID == 0 || s.StreamID == s.ID)
	s.ID, s.StreamID, s.Read = 0, 0, nil
	return fmt.Sprintf("%020d %s %v %v", s.Time, model.EventName(d.Event), own, s)
}

func TestAnyLayoutsKeepEveryField(t *testing.T) {
	for seed := range uint64(200) {
		rng := synth.Seeded(seed)
		var inputs []*synth.Recording
		var got, want []string
		for range 2 + rng.IntN(3) {
			r := synth.Random(rng, 1+rng.IntN(40)) // all use the same ids
			inputs = append(inputs, r)
			eachSample(t, &synth.Recording{Header: r.Header, Records: r.Records}, func(m *machine.Model, d *Decoded) { want = append(want, describe(m, d)) })
		}
		var last uint64
		combined(t, func(m *machine.Model, d *Decoded) {
			if got = append(got, describe(m, d)); d.Time < last {
				t.Fatalf("seed %d: out of order", seed)
			}
			last = d.Time
		}, inputs...)
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Fatalf("seed %d: the samples are\n%s\nwant\n%s", seed, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

func TestEqualEventsShareOneLayout(t *testing.T) {
	plain := perfdata.Attr{Type: perfdata.PMUSoftware, SamplePeriod: 77, SampleType: perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime}
	a, b := synth.New(plain), synth.New()
	a.Header.Events[0].Name, b.Header.Events[0].Name = "cpu-clock", "cpu-clock"
	a.Comm(0, 1, "a") // with no trailer
	a.Sample(10, 1, 0x10)
	b.Sample(20, 1, 0x20, 0x21)
	var got []string
	s := combined(t, func(m *machine.Model, d *Decoded) {
		got = append(got, fmt.Sprintf("%s %d %d %x", m.Host.Thread(1, 1).Name.Text, d.Period, d.CPU, d.Callchain.Values()[1:]))
	}, a, b)
	if want := []string{"a 77 -1 [10]", "a 1000 0 [20 21]"}; len(s.Events) != 1 || !slices.Equal(got, want) {
		t.Errorf("%d events with the samples %q, want one with %q", len(s.Events), got, want)
	}
}

func TestLargestSampleMakesRoomForItsID(t *testing.T) {
	attr := perfdata.Attr{SampleType: perfdata.SampleTime | perfdata.SampleStackUser}
	a, b := synth.New(attr), synth.New()
	b.Comm(0, 1, "idle")
	stack := make([]byte, perfdata.MaxRecordSize-32)
	a.AddSample(0, perfdata.ModeUser, &perfdata.Sample{Stamp: perfdata.Stamp{Time: 5}, Stack: stack, StackUsed: uint64(len(stack))})
	var used uint64
	combined(t, func(_ *machine.Model, d *Decoded) { used = d.StackUsed }, a, b)
	if used != uint64(len(stack)-8) {
		t.Errorf("%d of %d bytes of stack are left", used, len(stack))
	}
}

// mapped returns the name, path and build-id that each sample resolves to.
func mapped(t *testing.T, recordings ...*synth.Recording) (got []string) {
	combined(t, func(m *machine.Model, d *Decoded) {
		thread := m.Host.Thread(d.PID, d.TID)
		f := thread.Process.Space.Find(d.IP).File
		got = append(got, strings.TrimSpace(thread.Name.Text+" "+f.Path+" "+m.BuildID(f)))
	}, recordings...)
	return got
}

func running(name string, times ...uint64) *synth.Recording {
	r := synth.New()
	r.Comm(0, 1, name)
	r.Mmap(0, 1, 0x1000, 0x1000, "/bin/"+name)
	for _, time := range times {
		r.Sample(time, 1, 0x1000)
	}
	return r
}

func TestLaterPrologueStartsLater(t *testing.T) {
	if got, want := mapped(t, running("new", 30), running("old", 10, 20)), []string{"old /bin/old", "old /bin/old", "new /bin/new"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStalePrologueYieldsToAnExec(t *testing.T) {
	first := running("sh", 10)
	first.Sideband(perfdata.Stamp{Time: 20}, (&perfdata.Comm{PID: 1, TID: 1, Name: "cc", Exec: true}).Record())
	first.Mmap(21, 1, 0x1000, 0x1000, "/bin/cc")
	first.Sample(40, 1, 0x1000)
	if got, want := mapped(t, first, running("sh", 30)), []string{"sh /bin/sh", "cc /bin/cc", "cc /bin/cc"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRebuiltFileKeepsBothIDs(t *testing.T) {
	a, b := running("x", 10), running("x", 20)
	a.Header.AddBuildID(perfdata.BuildID{Mode: perfdata.ModeUser, PID: perfdata.HostPID, ID: "aaaaaaaa", Path: "/bin/x"})
	b.Header.AddBuildID(perfdata.BuildID{Mode: perfdata.ModeUser, PID: perfdata.HostPID, ID: "bbbbbbbb", Path: "/bin/x"})
	if got, want := mapped(t, a, b), []string{"x /bin/x aaaaaaaa", "x /bin/x bbbbbbbb"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUnlistedRebuildIsReported(t *testing.T) {
	a, b, report := running("x", 10), running("x", 20), &synth.Report{}
	a.Header.AddBuildID(perfdata.BuildID{Mode: perfdata.ModeUser, PID: perfdata.HostPID, ID: "aaaaaaaa", Path: "/bin/y"})
	for i, r := range []*synth.Recording{a, b} {
		r.Sideband(perfdata.Stamp{Time: 30}, (&perfdata.Mmap{Mode: perfdata.ModeUser, V2: true, Path: "/bin/y", Inode: uint64(i + 1)}).Record())
	}
	merged, _, err := Machine(encoded(a, b), report)
	must(t, err)
	defer merged.Close()
	if eachSample(t, merged, func(*machine.Model, *Decoded) {}); len(report.Warnings) != 1 || !strings.HasPrefix(report.Warnings[0], "/bin/y is not the same file") {
		t.Errorf("the warnings are %q", report.Warnings)
	}
}

func TestPiecesAreOpenOnlyInTheirTurn(t *testing.T) {
	var pieces []*synth.Recording
	for i := range uint64(50) {
		pieces = append(pieces, running("x", 100*i+10, 100*i+20))
	}
	recordings, open, most := encoded(pieces...), 0, 0
	for i, r := range recordings {
		recordings[i].Open = func(preview bool) (*flow.Reading, error) {
			reading, err := r.Open(preview)
			open++
			most, reading.Close = max(most, open), func() { open-- }
			return reading, err
		}
	}
	merged, _, err := Machine(recordings, &synth.Report{})
	must(t, err)
	samples := 0
	eachSample(t, merged, func(*machine.Model, *Decoded) { samples++ })
	if merged.Close(); samples != 100 || most > 2 || open != 0 {
		t.Errorf("%d samples, with %d pieces open at once and %d at the end", samples, most, open)
	}
}

func FuzzMachine(f *testing.F) {
	rng := synth.Seeded(1)
	for range 4 {
		f.Add(synth.Random(rng, 6).Pipe(writer.Options{}), synth.Random(rng, 6).Pipe(writer.Options{}))
	}
	f.Add(append(synth.Random(rng, 0).Pipe(writer.Options{}), synth.LateEvent(rng).Bare()...), synth.Random(rng, 6).Pipe(writer.Options{}))
	zero := synth.Random(rng, 6)
	zero.Header.Events = append(zero.Header.Events, perfdata.Event{Attr: synth.RandomAttr(rng), IDs: []uint64{0}})
	f.Add(zero.Pipe(writer.Options{}), synth.Random(rng, 6).Pipe(writer.Options{}))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		merged, _, err := Machine([]flow.Recording{synth.Reopenable("a", a), synth.Reopenable("b", b)}, &synth.Report{})
		if err != nil {
			return
		}
		defer merged.Close()
		decoder, err := framing.New(merged.Session())
		must(t, err)
		_ = flow.Each(merged, func(records []perfdata.Timed) error { // an error is a fair answer
			for _, r := range records {
				if _, ok := decoder.Check(r.Record); !ok {
					t.Fatalf("a malformed %v record: %x", r.Record.Type(), r.Record)
				}
			}
			return nil
		})
	})
}
