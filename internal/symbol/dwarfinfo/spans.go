package dwarfinfo

import (
	"cmp"
	"slices"
	"sort"
)

// spans maps address ranges, which may overlap, to values.
type spans[T any] []span[T]

type span[T any] struct {
	low, high uint64
	outer     int // the nearest earlier span that reaches past low, or -1
	value     T
}

// add ignores a range at zero: that is where linkers leave the code they have discarded.
func (s *spans[T]) add(low, high uint64, value T) {
	if low != 0 && low < high {
		*s = append(*s, span[T]{low: low, high: high, outer: len(*s), value: value})
	}
}

// sort must come between the last add and the first find.
func (s *spans[T]) sort() {
	list := *s
	// Until the loop below, outer holds the order of adding.
	slices.SortFunc(list, func(a, b span[T]) int {
		if a.low != b.low {
			return cmp.Compare(a.low, b.low)
		}
		return cmp.Or(cmp.Compare(b.high, a.high), cmp.Compare(b.outer, a.outer))
	})
	for i := range list {
		list[i].outer = list[:i].last(list[i].low)
	}
}

// last returns the index of the last span that reaches past addr, which none starts after.
func (s spans[T]) last(addr uint64) int {
	i := len(s) - 1
	for i >= 0 && s[i].high <= addr {
		i = s[i].outer
	}
	return i
}

// find returns the innermost range that holds addr and, of equal ones, the first added.
func (s spans[T]) find(addr uint64) (value T, ok bool) {
	n := sort.Search(len(s), func(i int) bool { return s[i].low > addr })
	if i := s[:n].last(addr); i >= 0 {
		return s[i].value, true
	}
	return value, false
}
