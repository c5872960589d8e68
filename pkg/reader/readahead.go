package reader

import "github.com/perfpipe/perfpipe/pkg/perfdata"

// readAheadDepth is how many batches a stream keeps ready.
const readAheadDepth = 2

// A readAhead fills batches on a goroutine of its own, so that the streams of
// a directory decompress on separate cores.
type readAhead struct {
	empty  chan perfdata.Batch
	filled chan perfdata.Batch
	err    error // set before filled is closed
}

func startReadAhead(fill func(*perfdata.Batch) error, size int) *readAhead {
	a := &readAhead{empty: make(chan perfdata.Batch, readAheadDepth), filled: make(chan perfdata.Batch, readAheadDepth)}
	for range readAheadDepth {
		a.empty <- perfdata.Batch{Data: make([]byte, 0, size)}
	}
	go func() {
		defer close(a.filled)
		for b := range a.empty {
			if a.err = fill(&b); a.err != nil {
				return
			}
			a.filled <- b
		}
	}()
	return a
}

// next swaps b for a filled batch. Neither channel can block a sender, since
// only readAheadDepth batches are ever on this side.
func (a *readAhead) next(b *perfdata.Batch) error {
	filled, ok := <-a.filled
	if !ok {
		b.Records = b.Records[:0]
		return a.err
	}
	a.empty <- *b
	*b = filled
	return nil
}

// stop returns once the goroutine has.
func (a *readAhead) stop() {
	close(a.empty)
	for range a.filled {
	}
}
