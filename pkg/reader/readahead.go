package reader

import "github.com/perfpipe/perfpipe/pkg/perfdata"

// A stream keeps between 2 and maxReadAhead batches ready, as its share of
// readAheadBytes allows. More of them keep the cores busy while the merge dwells on one stream.
const (
	readAheadBytes = 16 << 20
	maxReadAhead   = 12
)

// A readAhead fills batches on a goroutine of its own, so that the streams of
// a directory decompress on separate cores.
type readAhead struct {
	empty  chan perfdata.Batch
	filled chan perfdata.Batch
	err    error // set before filled is closed
}

func startReadAhead(fill func(*perfdata.Batch) error, size, streams int) *readAhead {
	depth := min(max(readAheadBytes/max(streams*size, defaultBatchSize), 2), maxReadAhead)
	a := &readAhead{empty: make(chan perfdata.Batch, depth), filled: make(chan perfdata.Batch, depth)}
	for range depth {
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
// only as many batches as it holds are ever on this side.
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
