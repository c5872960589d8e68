// Package cpulist parses the kernel's lists of numbers, such as "0,2-5".
package cpulist

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Limit is above any kernel's NR_CPUS, and bounds what a list can allocate.
const Limit = 1 << 14

// Parse returns the numbers in text, sorted and without repeats.
func Parse(text string) ([]int, error) {
	var listed [Limit]bool
	for part := range strings.SplitSeq(strings.TrimSpace(text), ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(from, 10, 16)
		last, err2 := strconv.ParseUint(to, 10, 16)
		if err1 != nil || err2 != nil || first > last || last >= Limit {
			return nil, fmt.Errorf("%q is not a list such as 0,2-5", strings.TrimSpace(text))
		}
		for n := first; n <= last; n++ {
			listed[n] = true
		}
	}
	var numbers []int
	for n := range listed {
		if listed[n] {
			numbers = append(numbers, n)
		}
	}
	return numbers, nil
}

// Intersect returns the CPUs that are in both lists, where nil stands for all.
func Intersect(a, b []int) []int {
	if a == nil {
		return b
	}
	return slices.DeleteFunc(slices.Clone(a), func(cpu int) bool { return !Has(b, cpu) })
}

// Has reports whether cpu is in a sorted list, where nil stands for all.
func Has(list []int, cpu int) bool {
	_, found := slices.BinarySearch(list, cpu)
	return found || list == nil
}
