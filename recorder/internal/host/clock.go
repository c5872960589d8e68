//go:build linux

package host

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Clock is a clockid_t that perf events can use.
type Clock int32

var clocks = map[string]Clock{
	"": unix.CLOCK_MONOTONIC, "monotonic": unix.CLOCK_MONOTONIC, "mono": unix.CLOCK_MONOTONIC,
	"monotonic_raw": unix.CLOCK_MONOTONIC_RAW, "raw": unix.CLOCK_MONOTONIC_RAW,
	"realtime": unix.CLOCK_REALTIME, "real": unix.CLOCK_REALTIME,
	"boottime": unix.CLOCK_BOOTTIME, "boot": unix.CLOCK_BOOTTIME, "tai": unix.CLOCK_TAI,
}

// ParseClock takes a clock's number or any of perf's names for it. "" is CLOCK_MONOTONIC.
func ParseClock(text string) (Clock, error) {
	for name, c := range clocks {
		if name == strings.TrimPrefix(strings.ToLower(text), "clock_") || text == strconv.Itoa(int(c)) {
			return c, nil
		}
	}
	return 0, fmt.Errorf("the clock %q is not one of monotonic, monotonic_raw, realtime, boottime and tai", text)
}

// Now returns the time in nanoseconds.
func (c Clock) Now() uint64 {
	var t unix.Timespec
	_ = unix.ClockGettime(int32(c), &t) // every kernel has these clocks
	return uint64(t.Nano())
}

// Describe sets the features that tie the clock to the wall clock. The wall
// clock is read between two readings of c, many times, and the tightest pair is
// kept: an interrupt or a descheduled vCPU would skew a single one.
func (c Clock) Describe(s *perfdata.Session) {
	best, width := perfdata.ClockData{ClockID: int32(c)}, uint64(math.MaxUint64)
	for range 64 {
		before, wall, after := c.Now(), Clock(unix.CLOCK_REALTIME).Now(), c.Now()
		if after-before < width {
			width = after - before
			best.Wall, best.Time = wall, before+width/2
		}
	}
	if c == unix.CLOCK_REALTIME {
		best.Time = best.Wall
	}
	s.SetClockData(best)
	var resolution unix.Timespec
	if unix.ClockGetres(int32(c), &resolution) == nil {
		s.Set(perfdata.FeatureClockID, perfdata.NewWords(uint64(resolution.Nano())))
	}
}
