package machine

import (
	"math/rand/v2"
	"testing"
)

// A space must answer as an array with one element per address does, and so must its copies.
func TestSpaceAgreesWithAnArray(t *testing.T) {
	type cell struct {
		file   *File
		offset uint64
	}
	type pair struct {
		space Space
		array [200]cell
	}
	r := rand.New(rand.NewPCG(1, 1))
	pairs := []*pair{{}}
	for step := range 3000 {
		p := pairs[r.IntN(len(pairs))]
		if step%200 == 199 {
			pairs = append(pairs, &pair{p.space.share(), p.array})
		}
		m := newMapping(r.Uint64N(150), r.Uint64N(50), r.Uint64N(1000), &File{Index: step})
		if r.IntN(5) == 0 {
			m.File = nil
		}
		p.space.set(m)
		for addr := m.Start; addr < m.End; addr++ {
			p.array[addr] = cell{m.File, m.Offset(addr)}
		}
		p = pairs[r.IntN(len(pairs))]
		for addr, want := range p.array {
			got := p.space.find(uint64(addr))
			if got.File != want.file || got.Start > uint64(addr) || got.End <= uint64(addr) || want.file != nil && got.Offset(uint64(addr)) != want.offset {
				t.Fatalf("step %d: address %d is in %+v, want %+v", step, addr, got, want)
			}
		}
	}
}
