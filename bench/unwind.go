//go:build linux

package main

import (
	"fmt"
	"os"
)

// compareUnwound reports how much smaller perfinject --unwind makes a DWARF recording.
func compareUnwound(selected func(string) bool) (bool, error) {
	const job, bar = "--unwind", 20
	if !selected(job) {
		return true, nil
	}
	var best cost
	for range *runs {
		c, err := measure("perfinject --unwind -o out dwarf.data")
		if err != nil {
			return false, err
		}
		best = best.best(c)
	}
	var megabytes [2]float64
	for i, name := range [...]string{"dwarf.data", "out"} {
		info, err := os.Stat(name)
		if err != nil {
			return false, err
		}
		megabytes[i] = float64(info.Size()) / 1e6
	}
	ratio := megabytes[0] / megabytes[1]
	return ratio >= bar, printTable([]string{"job", "s", "MB", "input MB", "output MB", "ratio", "bar", ""}, [][]string{{
		job, seconds(best), fmt.Sprintf("%.0f", best.peakMB), fmt.Sprintf("%.0f", megabytes[0]), fmt.Sprintf("%.1f", megabytes[1]),
		fmt.Sprintf("%.0fx smaller", ratio), fmt.Sprintf(">= %dx", bar), verdict(ratio >= bar),
	}})
}
