package pprof

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSumsAgreeWithAMap(t *testing.T) {
	r, s := rand.New(rand.NewPCG(1, 1)), newSums()
	type total struct{ samples, period uint64 }
	want, order := map[string]total{}, []string{}
	for range 100_001 {
		task, stack, period := r.Int32N(2), make([]int32, 1+r.IntN(3)), r.Uint64N(1000)
		var ids []byte
		for i := range stack {
			stack[i] = max(1<<r.IntN(31)-1-r.Int32N(2), 0) // each side of every varint length
			ids = binary.AppendUvarint(ids, locationID(stack[i]))
		}
		s.add(task, stack, period)
		key := fmt.Sprintf("%d %x", task, ids)
		if want[key].samples == 0 {
			order = append(order, key)
		}
		want[key] = total{want[key].samples + 1, want[key].period + period}
	}
	var got []string
	for e := range s.all {
		key := fmt.Sprintf("%d %x", e.task(), e.locations())
		if got = append(got, key); want[key] != (total{e.samples(), e.period()}) {
			t.Fatalf("%s has %d samples and a period of %d, want %v", key, e.samples(), e.period(), want[key])
		}
	}
	if !slices.Equal(got, order) {
		t.Errorf("%d entries, want %d in the order of first appearance", len(got), len(order))
	}
}

func TestSumsSetAsideLoseNothing(t *testing.T) {
	const stacks = 40_000
	s, stack := newSums(), make([]int32, 200)
	s.maxPages = 1
	for i := range int32(3 * stacks) {
		s.add(i%stacks, stack, uint64(i%stacks))
	}
	samples := make([]uint64, stacks)
	for e := range s.all {
		if samples[e.task()] += e.samples(); e.period() != e.samples()*uint64(e.task()) {
			t.Fatalf("task %d has %d samples and a period of %d", e.task(), e.samples(), e.period())
		}
	}
	if slices.Min(samples) != 3 || slices.Max(samples) != 3 || s.spill.err != nil || len(s.spill.sizes) < 4 || cap(s.pages) > 2 {
		t.Errorf("%d to %d samples a stack, %d pages set aside, %d kept: %v", slices.Min(samples), slices.Max(samples), len(s.spill.sizes), cap(s.pages), s.spill.err)
	}
}
