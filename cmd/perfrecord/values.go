//go:build linux

package main

import (
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/perfpipe/perfpipe/recorder"
)

// values are the flags whose text is parsed here, in perf's spellings.
var values = []struct {
	flag, wants string
	set         func(c *recorder.Config, text string) bool
}{
	{"freq", "a number above 0, or max", func(c *recorder.Config, text string) bool {
		if c.Frequency = uint64(positive(text)); text == "max" {
			c.Frequency = recorder.MaxFrequency
		}
		return c.Frequency > 0
	}},
	{"count", "a number above 0", func(c *recorder.Config, text string) bool {
		c.Period = uint64(positive(text))
		return c.Period > 0
	}},
	{"cpu", "a list such as 0,2-5", func(_ *recorder.Config, text string) bool { return text != "" }},
	{"pid", "a list of process ids", func(c *recorder.Config, text string) bool { return appendIDs(&c.PIDs, text) }},
	{"tid", "a list of thread ids", func(c *recorder.Config, text string) bool { return appendIDs(&c.TIDs, text) }},
	{"mmap-pages", "a number of pages, or a size such as 512K", func(c *recorder.Config, text string) bool {
		c.RingSize = int(max(times(positive(text), int64(os.Getpagesize())), size(strings.ToUpper(text))))
		return c.RingSize > 0
	}},
	{"duration", "a time such as 30s, 500ms or 2m", func(c *recorder.Config, text string) bool {
		if strings.Trim(text, "0123456789.") == "" {
			text += "s"
		}
		c.Duration = duration(text)
		return c.Duration > 0
	}},
	{"switch-output", "signal, a size such as 100M, or a time such as 10m", func(c *recorder.Config, text string) bool {
		c.Rotating, c.RotateSize, c.RotateEvery = text == "signal", size(text), duration(text)
		return c.Rotating || c.RotateSize > 0 || c.RotateEvery > 0
	}},
}

// These return 0 for text that is not a positive value of their kind.

func positive(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0
	}
	return max(n, 0)
}

func times(n, unit int64) int64 {
	if n > math.MaxInt64/unit {
		return 0
	}
	return n * unit
}

// size takes a unit in upper case, since 10m is a time.
func size(text string) int64 {
	digits := strings.TrimRight(text, "BKMGik")
	shift, ok := map[string]int{
		"B": 0, "K": 10, "k": 10, "KB": 10, "kB": 10, "KiB": 10, "M": 20, "MB": 20, "MiB": 20, "G": 30, "GB": 30, "GiB": 30,
	}[text[len(digits):]]
	if !ok {
		return 0
	}
	return times(positive(digits), 1<<shift)
}

func duration(text string) time.Duration {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		return time.Duration(times(positive(days), int64(24*time.Hour)))
	}
	d, _ := time.ParseDuration(text)
	return max(d, 0)
}

func appendIDs(ids *[]int, list string) bool {
	for text := range strings.SplitSeq(list, ",") {
		id := positive(strings.TrimSpace(text))
		if id == 0 {
			return false
		}
		*ids = append(*ids, int(id))
	}
	return true
}
