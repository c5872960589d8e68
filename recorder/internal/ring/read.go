//go:build linux

package ring

import (
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/perfpipe/perfpipe/internal/zframe"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// MaxChunk is the most bytes that are handed out at once: one zstd frame's worth.
const MaxChunk = zframe.MaxExpansion

// WholeRecords returns the longest start of b, within limit, that is whole records.
func WholeRecords(b []byte, limit int) []byte {
	n, end := 0, min(len(b), limit)
	for n+perfdata.HeaderSize <= end {
		size := perfdata.Record(b[n:]).Size()
		if size < perfdata.HeaderSize || n+size > end {
			break
		}
		n += size
	}
	return b[:n]
}

// Records yields each record of a chunk of whole records.
func Records(chunk []byte) iter.Seq[perfdata.Record] {
	return func(yield func(perfdata.Record) bool) {
		for len(chunk) > 0 {
			size := perfdata.Record(chunk).Size()
			if !yield(chunk[:size]) {
				return
			}
			chunk = chunk[size:]
		}
	}
}

// Drain passes what a forward ring holds to take, in chunks of whole records
// that live until take returns. Each chunk's room goes back to the kernel at once.
func (r *Ring) Drain(take func(chunk []byte) error) error {
	size := uint64(len(r.data))
	for head := atomic.LoadUint64(&r.control.Data_head); r.read != head; {
		rest := r.data[r.read%size:]
		chunk := WholeRecords(rest, int(min(head-r.read, MaxChunk)))
		if len(chunk) == 0 {
			n := uint64(perfdata.Record(rest).Size()) // records are aligned, so a header never wraps
			if n <= uint64(len(rest)) || n > head-r.read || n%8 != 0 {
				return fmt.Errorf("the kernel wrote a record of %d bytes to CPU %d's ring, which cannot be", n, r.CPU)
			}
			chunk = r.spare[:n]
			copy(chunk[copy(chunk, rest):], r.data)
		}
		if err := take(chunk); err != nil {
			return err
		}
		r.crowded = r.crowded || atomic.LoadUint64(&r.control.Data_head)-r.read+perfdata.MaxRecordSize > size
		r.read += uint64(len(chunk))
		atomic.StoreUint64(&r.control.Data_tail, r.read)
	}
	return nil
}

// Crowded reports whether a forward ring has ever been too full for the largest record.
func (r *Ring) Crowded() bool { return r.crowded }

// Newest returns the records of a backward ring that no earlier call returned,
// oldest first. They live until the next call.
//
// The ring is not paused, which would drop what arrives meanwhile. It is
// copied, and the part that the kernel overwrote during the copy is left out.
func (r *Ring) Newest() []byte {
	size := uint64(len(r.data))
	var head, intact uint64
	for range 3 { // a thread that was preempted may find little left
		head = atomic.LoadUint64(&r.control.Data_head) // it counts down
		copy(r.spare[copy(r.spare, r.data[head%size:]):], r.data)
		// The head moves only when a record is complete, and from another CPU
		// one can be seen half written.
		time.Sleep(100 * time.Microsecond)
		if intact = size - min(head-atomic.LoadUint64(&r.control.Data_head), size); intact >= min(r.read-head, size*3/4) {
			break
		}
	}
	records := WholeRecords(r.spare, int(min(intact, r.read-head)))
	r.read = head
	for record := range Records(records) {
		slices.Reverse(record)
	}
	slices.Reverse(records)
	return records
}
