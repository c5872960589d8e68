package ordered

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// tiny limits make short streams slide their windows, spill, and merge their runs.
var tiny = limits{batch: 1 << 10, round: 2 << 10, memory: 12 << 10, fanIn: 3}

func TestMergeIsSortedStableAndLossless(t *testing.T) {
	spilled := 0
	for n := 1; n <= 256; n++ {
		r := rand.New(rand.NewPCG(1, uint64(n)))
		streams := make([]*stream, n)
		for i := range streams {
			order := perfdata.OrderRing
			if n%2 == 1 {
				order = perfdata.Order(r.IntN(4))
			}
			streams[i] = generate(r, i, order, r.IntN(2+8000/(n+3)))
		}
		want, m := sorted(labelsIn(streams)), newMerger(streams, []limits{tiny, tiny, limitsFor(n)}[n%3])
		if got := drain(t, m); !slices.Equal(got, want) || m.Late() != 0 {
			t.Fatalf("%d streams: %d records of %d, %d late, in order: %v", n, len(got), len(want), m.Late(), slices.IsSortedFunc(got, compareLabels))
		}
		if m.spill.size > 0 {
			spilled++
		}
	}
	if spilled == 0 {
		t.Error("no merge spilled")
	}
}

func TestBrokenPromisesLoseNothing(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(2, seed))
		streams := make([]*stream, 1+r.IntN(5))
		for i := range streams {
			streams[i] = generate(r, i, perfdata.OrderRounds, 1500)
			s := streams[i]
			s.order = perfdata.Order(r.IntN(3))
			r.Shuffle(len(s.records), func(i, j int) { s.records[i], s.records[j] = s.records[j], s.records[i] })
		}
		want, m := sorted(labelsIn(streams)), newMerger(streams, tiny)
		got := drain(t, m)
		var newest, late uint64
		for _, l := range got {
			if l.time != 0 && l.time < newest {
				late++
			}
			newest = max(newest, l.time)
		}
		if !slices.Equal(sorted(got), want) || m.Late() != late {
			t.Fatalf("seed %d: %d records of %d; %d counted late of %d", seed, len(got), len(want), m.Late(), late)
		}
	}
}

func TestOneWildTimeDoesNotFlushARing(t *testing.T) {
	s := generate(rand.New(rand.NewPCG(3, 0)), 0, perfdata.OrderRing, 3000)
	s.records[500] = label{1 << 62, 0, 500}.timed(0)
	want := sorted(labelsIn([]*stream{s}))
	if got := drain(t, newMerger([]*stream{s}, tiny)); !slices.Equal(got, want) {
		t.Error("the stream came out unsorted")
	}
}

func TestUntimedTailComesFirst(t *testing.T) {
	streams := []*stream{streamOf(0, perfdata.OrderRing, 5, 6), streamOf(1, perfdata.OrderNone, 9, 2, roundEnd, 0)}
	want := []label{{0, 1, 3}, {2, 1, 1}, {5, 0, 0}, {6, 0, 1}, {9, 1, 0}}
	if got := drain(t, New(streams)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNoStreams(t *testing.T) {
	if got := drain(t, New([]*stream{})); len(got) != 0 {
		t.Errorf("got %v", got)
	}
}

func TestLiveRoundsFlowWithoutAnotherRead(t *testing.T) {
	s := streamOf(0, perfdata.OrderLive, 2, 1, roundEnd, 4, 3, roundEnd, 5, roundEnd)
	m := New([]*stream{s})
	var got []string
	for !slices.Contains(got, "FINISHED_ROUND 0") {
		records, err := m.Next()
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range records {
			got = append(got, fmt.Sprint(r.Record.Type(), " ", r.Time))
		}
	}
	if want := []string{"FINISHED_INIT 0", "SAMPLE 1", "SAMPLE 2", "FINISHED_ROUND 0"}; !slices.Equal(got, want) || s.reads != 2 {
		t.Errorf("got %v after %d reads, want %v after 2", got, s.reads, want)
	}
}

func firstError(m *Merger) error {
	for {
		if _, err := m.Next(); err != nil {
			return err
		}
	}
}

func TestFailuresSurface(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 0))
	broken := generate(r, 1, perfdata.OrderRing, 100)
	broken.failure = errors.New("disk on fire")
	if err := firstError(newMerger([]*stream{generate(r, 0, perfdata.OrderRing, 500), broken}, tiny)); !errors.Is(err, broken.failure) {
		t.Errorf("a source's failure became %v", err)
	}
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	if err := firstError(newMerger([]*stream{generate(r, 0, perfdata.OrderNone, 2000)}, tiny)); !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("a failed spill became %v", err)
	}
}

func rings(streams, records int) (all []*stream) {
	for i := range streams {
		all = append(all, generate(rand.New(rand.NewPCG(5, uint64(i))), i, perfdata.OrderRing, records))
	}
	return all
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	m := newMerger(rings(4, 50000), limits{batch: 8 << 10, round: 1 << 20, memory: 1 << 20, fanIn: 64})
	next := func() {
		if _, err := m.Next(); err != nil {
			t.Fatal(err)
		}
	}
	for range 200 {
		next()
	}
	if n := testing.AllocsPerRun(500, next); n != 0 {
		t.Errorf("%v allocations per call", n)
	}
}

func BenchmarkMerge(b *testing.B) {
	const records = 1 << 20
	for _, n := range []int{2, 16, 256} {
		b.Run(fmt.Sprint(n, " streams"), func(b *testing.B) {
			all := rings(n, records/n)
			b.ReportAllocs()
			for b.Loop() {
				streams := make([]*stream, n)
				for i, s := range all {
					streams[i] = &stream{records: s.records}
				}
				_ = firstError(New(streams))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/records, "ns/record")
		})
	}
}
