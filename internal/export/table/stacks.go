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
	// only has, for each location, the name of its only frame, or -1 if it has
	// several. It is a sixth the size of what it saves looking at.
	only []int32
}

func (s *stacks) set(b *resolve.Batch) {
	c := &b.Catalog
	s.learn(c)
	item, only, nameHashes := s.lists.item(), s.only, s.nameHashes
	names, hashes, offsets := item.Int32s, s.hashes.int64s(len(b.Samples)), resize(s.lists.Offsets, len(b.Samples)+1)
	for i := range b.Samples {
		start := len(names)
		for _, location := range b.Stack(&b.Samples[i]) {
			if name := only[location]; name >= 0 {
				names = append(names, name)
				continue
			}
			for _, f := range c.FramesOf(&c.Locations[location]) {
				names = append(names, f.Name)
			}
		}
		var h uint64
		for _, name := range names[start:] {
			h = (h ^ nameHashes[name]) * 0x9e3779b97f4a7c15
			h ^= h >> 32
		}
		offsets[i+1], hashes[i] = int32(len(names)), int64(h)
	}
	s.lists.Offsets, item.Int32s, item.Dictionary = offsets, names, c.Names
}

func (s *stacks) learn(c *resolve.Catalog) {
	for _, name := range c.Names[len(s.nameHashes):] {
		h := fnv.New64a()
		_, _ = h.Write([]byte(name)) // a hash never fails
		s.nameHashes = append(s.nameHashes, h.Sum64())
	}
	for i := len(s.only); i < len(c.Locations); i++ {
		if frames := c.FramesOf(&c.Locations[i]); len(frames) == 1 {
			s.only = append(s.only, frames[0].Name)
		} else {
			s.only = append(s.only, -1)
		}
	}
}
