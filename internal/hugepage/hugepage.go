// Package hugepage allocates large tables in huge pages where the system has
// them. A table that is read at random then costs far fewer TLB misses, which
// are dearest in virtual machines.
package hugepage

import "unsafe"

const size = 2 << 20

// Make is make([]T, n).
func Make[T any](n int) []T {
	s := make([]T, n)
	start := unsafe.Pointer(unsafe.SliceData(s))
	bytes, skip := n*int(unsafe.Sizeof(s[0])), int(-uintptr(start)%size)
	if whole := (bytes - skip) / size * size; whole > 0 {
		advise(unsafe.Slice((*byte)(start), bytes)[skip : skip+whole])
	}
	return s
}
