package ordered

import (
	"slices"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// sortByTime is a stable natural merge sort. A round is a few long sorted runs,
// one per ring, so it takes about log2(rings) passes. It returns the result and
// the other buffer.
func sortByTime(records, spare []perfdata.Timed) (sorted, other []perfdata.Timed) {
	for {
		middle := runEnd(records, 0)
		if middle == len(records) {
			return records, spare
		}
		spare = slices.Grow(spare[:0], len(records))[:len(records)]
		for start := 0; start < len(records); middle = runEnd(records, start) {
			end := runEnd(records, middle)
			mergeRuns(spare[start:end], records[start:middle], records[middle:end])
			start = end
		}
		records, spare = spare, records
	}
}

func runEnd(records []perfdata.Timed, start int) int {
	end := start + 1
	for end < len(records) && records[end].Time >= records[end-1].Time {
		end++
	}
	return min(end, len(records))
}

func mergeRuns(dst, a, b []perfdata.Timed) {
	n := 0
	for ; len(a) > 0 && len(b) > 0; n++ {
		if b[0].Time < a[0].Time {
			dst[n], b = b[0], b[1:]
		} else {
			dst[n], a = a[0], a[1:]
		}
	}
	n += copy(dst[n:], a)
	copy(dst[n:], b)
}
