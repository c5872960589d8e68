package ordered

import (
	"math/bits"
	"sort"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// sortByTime is a stable natural merge sort, in place but for spare, which it
// returns. A round is a few long sorted runs, one per ring, and only the parts
// of them that overlap in time are moved. records[:sorted] is one run.
func sortByTime(records []perfdata.Timed, sorted int, spare []perfdata.Timed) []perfdata.Timed {
	// Where the runs start that are not yet merged. As in Timsort, each is over
	// twice as long as the next, so there are fewer than 64.
	starts := make([]int, 1, 64)
	for end := runEnd(records, max(sorted-1, 0)); ; end = runEnd(records, end) {
		for n := len(starts); n > 1; n-- {
			start, middle := starts[n-2], starts[n-1]
			if end < len(records) && middle-start > 2*(end-middle) {
				break
			}
			spare, starts = mergeRuns(records[start:end], middle-start, spare), starts[:n-1]
		}
		if end == len(records) {
			return spare
		}
		starts = append(starts, end)
	}
}

func runEnd(records []perfdata.Timed, start int) int {
	end := start + 1
	for end < len(records) && records[end].Time >= records[end-1].Time {
		end++
	}
	return min(end, len(records))
}

// firstAfter returns the index of the first of sorted records that is newer than time.
func firstAfter(records []perfdata.Timed, time uint64) int {
	return sort.Search(len(records), func(i int) bool { return records[i].Time > time })
}

// mergeRuns merges records[:middle] and records[middle:].
func mergeRuns(records []perfdata.Timed, middle int, spare []perfdata.Timed) []perfdata.Timed {
	start := firstAfter(records[:middle], records[middle].Time)
	end := middle + firstAfter(records[middle:], records[middle-1].Time)
	spare = append(spare[:0], records[start:end]...)
	dst, a, aEnd := records[start:end], 0, middle-start
	b := aEnd
	for a < aEnd && b < len(spare) { // no branch could predict which run is next
		_, borrow := bits.Sub64(spare[b].Time, spare[a].Time, 0)
		second := int(borrow)
		dst[a+b-aEnd] = spare[a+(b-a)&-second]
		a, b = a+1-second, b+second
	}
	copy(dst[a+b-aEnd:], spare[a:aEnd]) // what is left of the second run is in place
	return spare
}
