package machine

import (
	"math"
	"slices"
	"sort"
)

// A Mapping is the addresses from Start up to End. In the kernel, whose
// symbols go by address, Pgoff equals Start.
type Mapping struct {
	Start, End, Pgoff uint64
	File              *File
}

// Offset returns the place in the file of an address in m.
func (m *Mapping) Offset(addr uint64) uint64 { return addr - m.Start + m.Pgoff }

func newMapping(start, length, pgoff uint64, f *File) Mapping {
	return Mapping{Start: start, End: start + min(length, math.MaxUint64-start), Pgoff: pgoff, File: f}
}

// A Space is an address space. The newest mapping of an address wins, since
// no record tells of an munmap.
type Space struct {
	maps   []Mapping // sorted and disjoint
	shared bool      // another Space may have the same slice
}

// Mappings returns the mappings by address. They must not be changed.
func (s *Space) Mappings() []Mapping { return s.maps }

// share returns a copy that is made on the first write.
func (s *Space) share() Space {
	s.shared = true
	return *s
}

// search returns the index of the first mapping that ends above addr.
func (s *Space) search(addr uint64) int {
	low, high := 0, len(s.maps)
	for low < high {
		if middle := (low + high) / 2; s.maps[middle].End > addr {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

// find returns the mapping of addr, or else the gap around it, with no File.
func (s *Space) find(addr uint64) Mapping {
	i, gap := s.search(addr), Mapping{End: math.MaxUint64}
	if i < len(s.maps) {
		if s.maps[i].Start <= addr {
			return s.maps[i]
		}
		gap.End = s.maps[i].Start
	}
	if i > 0 {
		gap.Start = s.maps[i-1].End
	}
	return gap
}

// set maps m's addresses, or with no File unmaps them. What it overlaps is trimmed or split.
func (s *Space) set(m Mapping) {
	if m.Start == m.End {
		return
	}
	if s.shared {
		s.maps, s.shared = slices.Clone(s.maps), false
	}
	first := s.search(m.Start)
	last := first + sort.Search(len(s.maps)-first, func(i int) bool { return s.maps[first+i].Start >= m.End })
	pieces := make([]Mapping, 0, 3)
	if first < last && s.maps[first].Start < m.Start {
		below := s.maps[first]
		below.End = m.Start
		pieces = append(pieces, below)
	}
	if m.File != nil {
		pieces = append(pieces, m)
	}
	if first < last && s.maps[last-1].End > m.End {
		above := s.maps[last-1]
		above.Start, above.Pgoff = m.End, above.Offset(m.End)
		pieces = append(pieces, above)
	}
	s.maps = slices.Replace(s.maps, first, last, pieces...)
}
