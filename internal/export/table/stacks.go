package table

import (
	"hash/fnv"

	"github.com/perfpipe/perfpipe/internal/resolve"
)

// stacks fills the stack and stack_hash columns.
//
// stack_hash depends on the names alone. Start from h = 0 and, for each name
// from the leaf on, with n its 64-bit FNV-1a hash and arithmetic modulo 2^64:
//
//	h = (h XOR n) * 0x9e3779b97f4a7c15
//	h = h XOR (h >> 32)
type stacks struct {
	lists, hashes *Column
	nameHashes    []uint64
	// only has, for each location, the name of its only frame. If it has several,
	// it has the complement of their place in inlined: a count, then the names.
	// Both are a fraction of the size of the catalog, and stay in the cache.
	only, inlined []int32
}

func (s *stacks) set(b *resolve.Batch) {
	s.learn(&b.Catalog)
	item, offsets := s.lists.item(), resize(s.lists.Offsets, len(b.Samples)+1)
	for i := range b.Samples {
		offsets[i+1] = offsets[i] + int32(len(b.Stack(&b.Samples[i])))
	}
	if len(s.inlined) == 0 && int(offsets[len(b.Samples)]) == len(b.Stacks) {
		// The stacks lie end to end. A loop with no branch overlaps its cache misses.
		names, only := item.int32s(len(b.Stacks))[:len(b.Stacks)], s.only
		for i, location := range b.Stacks {
			names[i] = only[location]
		}
	} else {
		item.Int32s = s.expand(item.Int32s, offsets, b)
	}
	s.lists.Offsets, item.Dictionary = offsets, b.Catalog.Names
	hashStacks(s.hashes.int64s(len(b.Samples)), offsets, item.Int32s, s.nameHashes)
}

// expand is for inlined frames, and for the rows of a group read, which share a stack.
func (s *stacks) expand(names, offsets []int32, b *resolve.Batch) []int32 {
	for i := range b.Samples {
		for _, location := range b.Stack(&b.Samples[i]) {
			if name := s.only[location]; name >= 0 {
				names = append(names, name)
			} else {
				list := s.inlined[^name:]
				names = append(names, list[1:1+list[0]]...)
			}
		}
		offsets[i+1] = int32(len(names))
	}
	return names
}

// hashStacks is not inlined, as its caller has no registers to spare for it.
//
//go:noinline
func hashStacks(hashes []int64, offsets, names []int32, nameHashes []uint64) {
	for i := range hashes {
		var h uint64
		for _, name := range names[offsets[i]:offsets[i+1]] {
			h = (h ^ nameHashes[name]) * 0x9e3779b97f4a7c15
			h ^= h >> 32
		}
		hashes[i] = int64(h)
	}
}

func (s *stacks) learn(c *resolve.Catalog) {
	for _, name := range c.Names[len(s.nameHashes):] {
		h := fnv.New64a()
		_, _ = h.Write([]byte(name)) // a hash never fails
		s.nameHashes = append(s.nameHashes, h.Sum64())
	}
	for i := len(s.only); i < len(c.Locations); i++ {
		frames := c.FramesOf(&c.Locations[i])
		if len(frames) == 1 {
			s.only = append(s.only, frames[0].Name)
			continue
		}
		s.only, s.inlined = append(s.only, ^int32(len(s.inlined))), append(s.inlined, int32(len(frames)))
		for j := range frames {
			s.inlined = append(s.inlined, frames[j].Name)
		}
	}
}
