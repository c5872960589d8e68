package ordered

import "github.com/perfpipe/perfpipe/internal/hugepage"

// An arena cuts buffers from huge pages. A merge of many streams visits all of
// their buffers in turn, which in small pages would overflow the TLB.
// With no chunk size it is plain make.
type arena[T any] struct {
	chunk int
	rest  []T
}

// take returns an empty slice with room for n.
func (a *arena[T]) take(n int) []T {
	if n > a.chunk {
		return make([]T, 0, n)
	}
	if len(a.rest) < n {
		a.rest = hugepage.Make[T](a.chunk)
	}
	s := a.rest[:0:n]
	a.rest = a.rest[n:]
	return s
}
