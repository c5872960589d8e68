package perfdata_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/perfpipe/perfpipe/internal/framing"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// decoderFor returns a decoder that can also check records.
func decoderFor(t testing.TB, attrs ...perfdata.Attr) *framing.Checker {
	t.Helper()
	d, err := framing.New(synth.New(attrs...).Header)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func sampleOf(words ...uint64) perfdata.Record {
	return perfdata.NewRecord(perfdata.TypeSample, 0, perfdata.NewWords(words...))
}

// same takes nil and empty slices for equal.
func same(t testing.TB, got, want any) {
	t.Helper()
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		t.Errorf("got  %s\nwant %s", g, w)
	}
}

// The words are in the order of the kernel's perf_output_sample.
func TestSampleFieldsAreInWireOrder(t *testing.T) {
	words := perfdata.NewWords
	a := perfdata.Attr{
		SampleType: synth.AllFields, ReadFormat: perfdata.ReadID, SampleRegsUser: 0b101, SampleRegsIntr: 0b1,
		BranchSampleType: perfdata.BranchHWIndex | perfdata.BranchCounters,
	}
	r := sampleOf(1, 0x1000, 21<<32|20, 30, 0x40, 1, 50, 6, 70, 80, 1, 2, 0x91, 0x92, 0x61746164<<32|4,
		1, 100, 101, 102, 103, 104, 2, 111, 112, 8, 120, 3, 130, 140, 150, 1, 161, 170, 180, 190, 200, 8, 210)
	want := perfdata.Sample{
		Stamp:  perfdata.Stamp{PID: 20, TID: 21, CPU: 6, Time: 30, ID: 1, StreamID: 50},
		Fields: synth.AllFields, IP: 0x1000, Addr: 0x40, Period: 70, Read: words(80, 1), Callchain: words(0x91, 0x92), Raw: []byte("data"),
		BranchIndex: 100, Branches: words(101, 102, 103), BranchCounters: words(104), RegsUser: perfdata.Regs{ABI: 2, Values: words(111, 112)},
		Stack: words(120), StackUsed: 3, Weight: 130, DataSrc: 140, Transaction: 150, RegsIntr: perfdata.Regs{ABI: 1, Values: words(161)},
		PhysAddr: 170, Cgroup: 180, DataPageSize: 190, CodePageSize: 200, Aux: words(210),
	}
	var got perfdata.Sample
	decoderFor(t, a).Sample(r, &got)
	same(t, got, want)
	encoded, err := a.AppendSample(nil, 0, &want)
	if err != nil || !bytes.Equal(encoded, r) {
		t.Errorf("encoded as %x, %v", encoded, err)
	}
}

func TestEveryLayoutSurvivesEncodingAndNoShorterRecordPasses(t *testing.T) {
	var got perfdata.Sample // reused, as on a hot path
	for seed := range 2000 {
		rng := synth.Seeded(seed)
		a := synth.RandomAttr(rng)
		a.ReadFormat = perfdata.ReadFormat(seed % 32)
		if a.SampleType &^= perfdata.SampleType(rng.Uint64()); seed < 25 {
			a.SampleType = 1 << seed
		}
		want, d := synth.RandomSample(rng, &a, 1, 99), decoderFor(t, a)
		r, err := a.AppendSample(nil, 0, want)
		if _, ok := d.Check(r); err != nil || !ok || d.Sample(r, &got) != 0 {
			t.Fatalf("seed %d: the sample is refused; %v", seed, err)
		}
		same(t, got, *want)
		for n := perfdata.HeaderSize; n < len(r); n += 8 {
			if _, ok := d.Check(perfdata.NewRecord(perfdata.TypeSample, 0, r[perfdata.HeaderSize:n])); ok {
				t.Fatalf("seed %d: %d of %d bytes pass for a sample", seed, n, len(r))
			}
		}
	}
}

func TestCounters(t *testing.T) {
	const times = perfdata.ReadTimeEnabled | perfdata.ReadTimeRunning
	for _, c := range []struct {
		format perfdata.ReadFormat
		block  []uint64
		want   []perfdata.Counter
	}{
		{0, []uint64{5}, []perfdata.Counter{{Value: 5, IDWord: -1}}},
		{times | perfdata.ReadID | perfdata.ReadLost, []uint64{5, 100, 90, 7, 0}, []perfdata.Counter{{Value: 5, ID: 7, IDWord: 3}}},
		{perfdata.ReadGroup, []uint64{2, 5, 6}, []perfdata.Counter{{Value: 5, IDWord: -1}, {Value: 6, IDWord: -1}}},
		{
			perfdata.ReadGroup | perfdata.ReadTimeRunning | perfdata.ReadID | perfdata.ReadLost, []uint64{2, 90, 5, 7, 0, 6, 8, 0},
			[]perfdata.Counter{{Value: 5, ID: 7, IDWord: 3}, {Value: 6, ID: 8, IDWord: 6}},
		},
	} {
		a := perfdata.Attr{SampleType: perfdata.SampleRead, ReadFormat: c.format}
		var s perfdata.Sample
		decoderFor(t, a).Sample(sampleOf(c.block...), &s)
		same(t, a.Counters(nil, s.Read), c.want)
	}
}

func TestFieldsBehindNewerRegisterDumps(t *testing.T) {
	a := perfdata.Attr{SampleType: perfdata.SampleRegsUser | perfdata.SampleWeight, SampleRegsUser: 1}
	var s perfdata.Sample
	simd := sampleOf(2|4, 11, 1, 2, 1, 1, 0xa, 0xb, 0xc, 99)
	decoderFor(t, a).Sample(simd, &s)
	same(t, s, perfdata.Sample{Fields: a.SampleType, Weight: 99, RegsUser: perfdata.Regs{
		ABI: 2, Values: perfdata.NewWords(11), SIMD: perfdata.NewWords(1, 2, 1, 1, 0xa, 0xb, 0xc),
	}})
	if again, _ := a.AppendSample(nil, 0, &s); !bytes.Equal(again, simd) {
		t.Errorf("encoded as %x", again)
	}
	if decoderFor(t, a).Sample(sampleOf(2|16, 11, 5, 99), &s) != 0 || s.Fields != perfdata.SampleRegsUser {
		t.Errorf("behind a dump of unknown length there are the fields %#x", s.Fields)
	}
}

func TestBranchCountersOfOneMemberAreInAllOfAGroupsSamples(t *testing.T) {
	leader := perfdata.Attr{SampleType: perfdata.SampleIdentifier | perfdata.SampleBranchStack | perfdata.SampleWeight}
	member := leader
	member.BranchSampleType = perfdata.BranchCounters
	session := synth.New(leader, member).Header
	session.SetGroups([]perfdata.Group{{Members: 2}})
	d, _ := session.Decoder()
	var s perfdata.Sample
	if d.Sample(sampleOf(1, 1, 10, 20, 0, 7, 99), &s) != 0 || s.Weight != 99 {
		t.Errorf("decoded as %+v", s)
	}
}

func TestTooLargeASampleIsRefused(t *testing.T) {
	b, err := synth.Attr.AppendSample([]byte("kept"), 0, &perfdata.Sample{Callchain: make(perfdata.Words, 1<<16)})
	if err == nil || string(b) != "kept" {
		t.Errorf("%d bytes, %v", len(b), err)
	}
}

func TestRecordsFindTheirEventAmongMixedLayouts(t *testing.T) {
	for seed := range 200 {
		r := synth.Random(synth.Seeded(seed), 30)
		if seed%2 == 0 { // ids too far apart for a table
			r.Header.Events[0].IDs = append(r.Header.Events[0].IDs, 1<<40)
		}
		d, err := framing.New(r.Header)
		if err != nil {
			t.Fatal(err)
		}
		for _, timed := range r.Records {
			var s perfdata.Sample
			event := d.Sample(timed.Record, &s)
			if kind := timed.Record.Type(); kind != perfdata.TypeSample && kind.FromKernel() {
				trailer, _ := d.Trailer(timed.Record)
				event, s.Stamp = trailer.Event, trailer.Stamp
			}
			if time, ok := d.Check(timed.Record); !ok || time != timed.Time || time != 0 && uint64(event+1) != s.ID {
				t.Fatalf("seed %d: a %v of id %d at %d is given to event %d at %d (%v)", seed, timed.Record.Type(), s.ID, timed.Time, event, time, ok)
			}
		}
	}
}

func TestEventsMustHaveTheirIDsInOnePlace(t *testing.T) {
	const id, ip, period = perfdata.SampleID, perfdata.SampleIP, perfdata.SamplePeriod
	for types, ok := range map[[2]perfdata.SampleType]bool{{id | ip, id | ip | period}: true, {id, id | ip}: false, {ip, ip}: false} {
		if _, err := synth.New(perfdata.Attr{SampleType: types[0]}, perfdata.Attr{SampleType: types[1]}).Header.Decoder(); (err == nil) != ok {
			t.Errorf("%#x: %v", types, err)
		}
	}
	if _, ok := decoderFor(t, synth.Attr, synth.Attr).Check(sampleOf(3, 0, 0, 1, 0, 0, 0)); ok {
		t.Error("a sample of no event passes")
	}
}

func TestDecodingAllocatesNothing(t *testing.T) {
	r := synth.Random(synth.Seeded(1), 200)
	d, _ := framing.New(r.Header)
	var s perfdata.Sample
	if n := testing.AllocsPerRun(10, func() {
		for _, timed := range r.Records {
			d.Check(timed.Record)
			d.Sample(timed.Record, &s)
			d.Trailer(timed.Record)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkSample(b *testing.B) {
	r := synth.New()
	r.Sample(1, 1, make([]uint64, 20)...)
	d := decoderFor(b)
	var s perfdata.Sample
	b.ReportAllocs()
	for b.Loop() {
		d.Sample(r.Records[0].Record, &s)
	}
}
