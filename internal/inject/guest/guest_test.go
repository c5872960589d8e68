package guest

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/inject/combine"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/timeconv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

func TestParseSpec(t *testing.T) {
	one := Ratio{1, 1}
	for text, want := range map[string]Spec{
		"g":                               {Path: "g", Scale: one},
		"g,7":                             {Path: "g", PID: 7, Scale: one},
		"g,,-0x10":                        {Path: "g", HasOffset: true, Offset: 1<<64 - 16, Scale: one},
		"a,b,7,0,1.25":                    {Path: "a,b", PID: 7, HasOffset: true, Scale: Ratio{5, 4}},
		"g, 7, 18446744073709551615, 2/3": {Path: "g", PID: 7, HasOffset: true, Offset: 1<<64 - 1, Scale: Ratio{2, 3}},
	} {
		if got, err := ParseSpec(text); err != nil || got != want {
			t.Errorf("%s: %+v, %v; want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"", ",1", "g,x", "g,0", "g,1,", "g,1,1e3", "g,1,0,0", "g,1,0,-1", "g,1,0,1e30", "g,1,0,1/0"} {
		if got, err := ParseSpec(text); err == nil {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

// Counters run far above 2^53, where floating point would lose their low bits.
func TestClockIsExact(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	number := func(n uint64) *big.Int { return new(big.Int).SetUint64(n) }
	for range 1000 {
		conv := func() timeconv.Conv {
			return timeconv.Conv{Shift: 31, Mult: 5e8 + rng.Uint64N(5e8), Zero: -rng.Uint64N(1e12), Valid: true}
		}
		offset := rng.Int64N(1<<50) - 1<<49
		c := clock{basis: byCycles, guest: conv(), host: conv(), offset: uint64(offset), scale: Ratio{1e9 + rng.Uint64N(1e9), 1e9 + rng.Uint64N(1e9)}}
		time := 1<<55 + rng.Uint64N(1<<55)
		n := number(time - c.guest.Zero)
		n.Lsh(n, 31).Quo(n, number(c.guest.Mult)).Sub(n, big.NewInt(offset))
		n.Mul(n, number(c.scale.Den)).Quo(n, number(c.scale.Num)).Mul(n, number(c.host.Mult)).Rsh(n, 31)
		if got, want := c.hostTime(time), n.Uint64()+c.host.Zero; got != want {
			t.Fatalf("%+v turns %d into %d, want %d", c, time, got, want)
		}
	}
}

// bareHost has one event with no ids, no trailers and no FINISHED_INIT. At each time it
// samples the one vCPU of each VM, whose tid is the pid plus 1.
func bareHost(pids []int32, times ...uint64) *synth.Recording {
	h := synth.New(perfdata.Attr{Type: perfdata.PMUSoftware, SampleType: perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleCPU})
	h.Header.Events[0].IDs = nil
	for _, time := range times {
		for _, pid := range pids {
			s := &perfdata.Sample{Stamp: perfdata.Stamp{PID: pid, TID: pid + 1, CPU: pid / 100, Time: time, ID: 1}, IP: 0x1000}
			h.AddSample(0, perfdata.ModeGuestUser, s)
		}
	}
	return h
}

// switchingGuest runs NAME1 from 1000, and NAME2 from 2000 to 3000, on its clock.
func switchingGuest(name string) *synth.Recording {
	g := synth.New()
	for pid := range int32(2) {
		g.Comm(0, pid+1, fmt.Sprint(name, pid+1))
		g.Mmap(0, pid+1, 0x1000, 0x1000, fmt.Sprint("/", name, pid+1))
	}
	g.Comm(1000, 9, "start")
	const switchOut = 1 << 13
	g.Sideband(perfdata.Stamp{PID: 1, TID: 1, Time: 2000}, perfdata.NewRecord(perfdata.TypeSwitchCPUWide, switchOut, perfdata.NewWords(2|2<<32)))
	g.Sample(3000, 2, 0x1000)
	return g
}

func guestOf(r *synth.Recording, pid int32, offset uint64) Guest {
	return Guest{Spec{Path: "guest", PID: pid, HasOffset: true, Offset: offset, Scale: Ratio{1, 1}}, synth.Reopenable("guest", r.Pipe(writer.Options{}))}
}

// injected checks that the result is well formed, and describes its samples.
func injected(t *testing.T, host []byte, report flow.Reporter, guests ...Guest) (samples []string, err error) {
	in, err := Inject(synth.Reopenable("host", host), guests, report)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	model, err := machine.New(in.Session())
	if err != nil {
		t.Fatal(err)
	}
	var d combine.Decoded
	err = flow.Each(in, func(records []perfdata.Timed) error {
		for _, r := range records {
			if !synth.WellFormed(model.Session, r.Record) {
				t.Fatalf("a malformed %v record: %x", r.Record.Type(), r.Record)
			}
			if r.Record.Type() != perfdata.TypeSample {
				_ = model.Apply(r) // reading has checked it
			} else if d.Decode(model.Decoder, r.Record) {
				if p := model.Place(r.Record.Mode(), &d.Sample); p.Thread != nil {
					samples = append(samples, fmt.Sprint(d.Time, " ", model.EventName(d.Event), " ", p.Machine.PID, p.VCPU, d.CPU, " ", p.Thread.Name.Text))
				}
			}
		}
		return nil
	})
	return samples, err
}

func TestTwoGuestsOfABareHost(t *testing.T) {
	host, report := bareHost([]int32{100, 200}, 850, 1500, 2500), &synth.Report{}
	host.Header.Events[0].Name = "clock"
	got, err := injected(t, host.File(writer.Options{}), report, guestOf(switchingGuest("a"), 0, 100), guestOf(switchingGuest("b"), 200, 600))
	want := []string{
		"850 clock 100 0 1 :-1", "850 clock 200 0 2 b1", "1500 clock 100 0 1 a1", "1500 clock 200 0 2 b2",
		"2400 cpu-clock:G@200 200 0 2 b2", "2500 clock 100 0 1 a2", "2500 clock 200 0 2 :-1", "2900 cpu-clock:G 100 0 1 a2",
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and\n%s\nwant\n%s", err, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	for _, phrase := range []string{"have no names", "66.6%", "1 lie outside the time"} {
		if said := fmt.Sprint(report); !strings.Contains(said, phrase) {
			t.Errorf("the report lacks %q: %s", phrase, said)
		}
	}
}

func TestPIDsMustBeClear(t *testing.T) {
	host, g := bareHost([]int32{100, 200}, 1500).File(writer.Options{}), switchingGuest("a")
	for phrase, guests := range map[string][]Guest{
		"pids 100, 200; say which": {guestOf(g, 0, 0)},
		"given twice":              {guestOf(g, 100, 0), guestOf(g, 100, 0)},
		"no VM is left":            {guestOf(g, 100, 0), guestOf(g, 200, 0), guestOf(g, 0, 0)},
	} {
		if _, err := injected(t, host, &synth.Report{}, guests...); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %q", err, phrase)
		}
	}
}

func FuzzInject(f *testing.F) {
	host := bareHost([]int32{100}, 1010, 1500, 2500).Pipe(writer.Options{})
	f.Add(host, switchingGuest("a").Pipe(writer.Options{}), "g,100,0")
	f.Add(host, synth.Random(synth.Seeded(1), 8).Pipe(writer.Options{}), "g,,-5,1.01")
	f.Fuzz(func(t *testing.T, host, guest []byte, flag string) {
		if spec, err := ParseSpec(flag); err == nil {
			_, _ = injected(t, host, &synth.Report{}, Guest{spec, synth.Reopenable("guest", guest)}) // an error is a fair answer
		}
	})
}
