package pprof

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
)

// sums adds up the samples that have the same task and stack, in the order of
// their first appearance.
type sums struct {
	seed maphash.Seed
	// slots is an open-addressed index. A slot has an entry's hash in its upper
	// half, and in its lower half the entry's place, counted from 1.
	slots []uint64
	// pages hold the entries end to end, so that a hit touches one place.
	pages [][]byte
	count int
	key   []byte
}

// An entry is a u64 count, a u64 sum of periods, a u32 key length and the key,
// padded to entryAlign. The key is a u32 task, then the location ids as varints.
type entry []byte

const (
	entryHeader = 20
	entryAlign  = 8 // so that a 32-bit place reaches 32 GiB
	pageSize    = 4 << 20
)

func (e entry) samples() uint64   { return binary.LittleEndian.Uint64(e) }
func (e entry) period() uint64    { return binary.LittleEndian.Uint64(e[8:]) }
func (e entry) key() []byte       { return e[entryHeader : entryHeader+binary.LittleEndian.Uint32(e[16:])] }
func (e entry) task() uint32      { return binary.LittleEndian.Uint32(e[entryHeader:]) }
func (e entry) locations() []byte { return e.key()[4:] }

func entrySize(key []byte) int { return (entryHeader + len(key) + entryAlign - 1) &^ (entryAlign - 1) }

func newSums() sums { return sums{seed: maphash.MakeSeed(), slots: make([]uint64, 1<<12)} }

func (s *sums) add(task int32, stack []int32, period uint64) {
	key := binary.LittleEndian.AppendUint32(s.key[:0], uint32(task))
	for _, location := range stack {
		key = binary.AppendUvarint(key, locationID(location))
	}
	s.key = key
	e := s.find(key)
	binary.LittleEndian.PutUint64(e, e.samples()+1)
	binary.LittleEndian.PutUint64(e[8:], e.period()+period)
}

// find returns key's entry, which it makes if there is none.
func (s *sums) find(key []byte) entry {
	hash, mask := maphash.Bytes(s.seed, key)>>32, uint64(len(s.slots)-1)
	i := hash & mask
	for ; s.slots[i] != 0; i = (i + 1) & mask {
		if s.slots[i]>>32 == hash {
			at := uint64(uint32(s.slots[i])-1) * entryAlign
			if e := entry(s.pages[at/pageSize][at%pageSize:]); bytes.Equal(e.key(), key) {
				return e
			}
		}
	}
	size := entrySize(key)
	if len(s.pages) == 0 || len(s.pages[len(s.pages)-1])+size > pageSize {
		s.pages = append(s.pages, make([]byte, 0, pageSize))
	}
	last := len(s.pages) - 1
	at := len(s.pages[last])
	s.pages[last] = s.pages[last][:at+size]
	e := entry(s.pages[last][at:])
	binary.LittleEndian.PutUint32(e[16:], uint32(len(key)))
	copy(e[entryHeader:], key)
	s.slots[i] = hash<<32 | (uint64(last)*pageSize+uint64(at))/entryAlign + 1
	if s.count++; 2*s.count > len(s.slots) {
		s.grow()
	}
	return e
}

func (s *sums) grow() {
	old := s.slots
	s.slots = make([]uint64, 2*len(old))
	mask := uint64(len(s.slots) - 1)
	for _, slot := range old {
		if slot != 0 {
			i := slot >> 32 & mask
			for s.slots[i] != 0 {
				i = (i + 1) & mask
			}
			s.slots[i] = slot
		}
	}
}

func (s *sums) all(yield func(entry) bool) {
	for _, page := range s.pages {
		for ; len(page) > 0; page = page[entrySize(entry(page).key()):] {
			if !yield(page) {
				return
			}
		}
	}
}
