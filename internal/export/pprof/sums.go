package pprof

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"iter"
	"math/bits"
	"slices"

	"github.com/perfpipe/perfpipe/internal/hugepage"
)

// sums adds up the samples that have the same task and stack, in the order of
// their first appearance. Distinct stacks grow with a recording's length, so at
// maxPages it sets what it has aside and starts again: readers add up repeats.
type sums struct {
	seed maphash.Seed
	// slots is an open-addressed index. A slot has an entry's hash in its upper
	// half, and in its lower half the entry's place, counted from 1.
	slots []uint64
	// pages hold the entries end to end, so that a hit touches one place.
	pages [][]byte
	count int

	maxPages int
	spill    spill

	group []pending
	keys  []byte
	warm  uint64 // a sum of no meaning, for loads that only fill the cache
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

func newSums() sums {
	return sums{seed: maphash.MakeSeed(), slots: make([]uint64, 1<<12), maxPages: 96 << 20 / pageSize}
}

// A pending sample has its key in sums.keys.
type pending struct {
	hash, period uint64
	keyEnd       int
}

// groupSize is how many samples are looked up together, so that their cache misses overlap.
const groupSize = 64

func (s *sums) add(task int32, stack []int32, period uint64) {
	start := len(s.keys)
	s.keys = appendLocations(binary.LittleEndian.AppendUint32(s.keys, uint32(task)), stack)
	s.group = append(s.group, pending{maphash.Bytes(s.seed, s.keys[start:]) >> 32, period, len(s.keys)})
	if len(s.group) == groupSize {
		s.flush()
	}
}

// appendLocations writes each id as a varint, with no branch on its length below 2^28.
func appendLocations(b []byte, stack []int32) []byte {
	n := len(b)
	b = slices.Grow(b, binary.MaxVarintLen32*len(stack))
	b = b[:cap(b)]
	for _, location := range stack {
		id := uint32(locationID(location))
		if id >= 1<<28 {
			n += binary.PutUvarint(b[n:], uint64(id))
			continue
		}
		more := uint(bits.Len32(id|1)-1) * 37 >> 8 // divides by 7
		spread := id&0x7f | id<<1&0x7f00 | id<<2&0x7f0000 | id<<3&0x7f000000
		binary.LittleEndian.PutUint32(b[n:], spread|0x808080>>((24-8*more)&31))
		n += int(more) + 1
	}
	return b[:n]
}

func (s *sums) flush() {
	mask, warm := uint64(len(s.slots)-1), s.warm
	for _, p := range s.group {
		warm += s.slots[p.hash&mask]
	}
	for _, p := range s.group {
		if slot := s.slots[p.hash&mask]; slot != 0 && slot>>32 == p.hash {
			warm += s.entryOf(slot).samples()
		}
	}
	start := 0
	for _, p := range s.group {
		e := s.find(s.keys[start:p.keyEnd], p.hash)
		binary.LittleEndian.PutUint64(e, e.samples()+1)
		binary.LittleEndian.PutUint64(e[8:], e.period()+p.period)
		start = p.keyEnd
	}
	s.keys, s.group, s.warm = s.keys[:0], s.group[:0], warm
	if len(s.pages) > s.maxPages {
		s.spill.store(s.pages)
		s.pages, s.count = s.pages[:0], 0
		clear(s.slots)
	}
}

func (s *sums) entryOf(slot uint64) entry {
	at := uint64(uint32(slot)-1) * entryAlign
	return s.pages[at/pageSize][at%pageSize:]
}

// find returns key's entry, which it makes if there is none.
func (s *sums) find(key []byte, hash uint64) entry {
	mask := uint64(len(s.slots) - 1)
	i := hash & mask
	for ; s.slots[i] != 0; i = (i + 1) & mask {
		if s.slots[i]>>32 == hash {
			if e := s.entryOf(s.slots[i]); bytes.Equal(e.key(), key) {
				return e
			}
		}
	}
	size := entrySize(key)
	if len(s.pages) == 0 || len(s.pages[len(s.pages)-1])+size > pageSize {
		s.addPage()
	}
	last := len(s.pages) - 1
	at := len(s.pages[last])
	s.pages[last] = s.pages[last][:at+size]
	e := entry(s.pages[last][at:])
	clear(e[:entryHeader])
	binary.LittleEndian.PutUint32(e[16:], uint32(len(key)))
	copy(e[entryHeader:], key)
	s.slots[i] = hash<<32 | (uint64(last)*pageSize+uint64(at))/entryAlign + 1
	if s.count++; 2*s.count > len(s.slots) {
		s.grow()
	}
	return e
}

// addPage reuses a page that has been set aside, if there is one.
func (s *sums) addPage() {
	n := len(s.pages)
	if s.pages = slices.Grow(s.pages, 1)[:n+1]; s.pages[n] == nil {
		s.pages[n] = hugepage.Make[byte](pageSize)
	}
	s.pages[n] = s.pages[n][:0]
}

func (s *sums) grow() {
	old := s.slots
	s.slots = hugepage.Make[uint64](2 * len(old))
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

// all iterates over the entries, once. Afterwards s.spill.err says whether that was all of them.
func (s *sums) all(yield func(entry) bool) {
	defer s.spill.close()
	s.flush()
	for _, pages := range []iter.Seq[[]byte]{s.spill.pages, slices.Values(s.pages)} {
		for page := range pages {
			for ; len(page) > 0; page = page[entrySize(entry(page).key()):] {
				if !yield(page) {
					return
				}
			}
		}
	}
}
