package selection

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A span is the times from first to last, both included.
type span struct{ first, last uint64 }

// A timeRange is a span, or if relative, fractions of the time from a
// recording's first sample to its last.
type timeRange struct {
	span
	relative bool
	from, to float64
}

// parseTimes takes "START,STOP" ranges apart by spaces, and "N%/I" or "A%-B%"
// ranges apart by commas.
func parseTimes(lists []string) ([]timeRange, error) {
	var ranges []timeRange
	for _, list := range lists {
		parts, parse := strings.Fields(list), parseSeconds
		if strings.Contains(list, "%") {
			parts, parse = strings.Split(list, ","), parsePercents
		}
		if len(parts) == 0 {
			parts = []string{list}
		}
		for _, part := range parts {
			r, ok := parse(strings.TrimSpace(part))
			if !ok {
				return nil, fmt.Errorf("%q is not a range such as 12.5,13 (seconds; either may be left out), 10%%/2 or 0%%-10%%", part)
			}
			ranges = append(ranges, r)
		}
	}
	return ranges, nil
}

func parseSeconds(text string) (timeRange, bool) {
	start, stop, _ := strings.Cut(text, ",")
	first, firstOK := nanoseconds(start)
	last, lastOK := nanoseconds(stop)
	if last == 0 {
		last = math.MaxUint64
	}
	return timeRange{span: span{first, last}}, text != "" && firstOK && lastOK && first <= last
}

func nanoseconds(seconds string) (uint64, bool) {
	const digits = 9
	whole, fraction, _ := strings.Cut(seconds, ".")
	if len(fraction) > digits {
		return 0, false
	}
	ns, err := strconv.ParseUint(whole+fraction+strings.Repeat("0", digits-len(fraction)), 10, 64)
	return ns, err == nil
}

func parsePercents(text string) (timeRange, bool) {
	r := timeRange{relative: true}
	if size, index, ok := strings.Cut(text, "/"); ok {
		i, err := strconv.Atoi(index)
		if err != nil {
			return r, false
		}
		r.from, r.to = fraction(size)*float64(i-1), fraction(size)*float64(i)
	} else {
		from, to, _ := strings.Cut(text, "-")
		r.from, r.to = fraction(from), fraction(to)
	}
	return r, 0 <= r.from && r.from < r.to && r.to <= 1
}

// fraction returns NaN, which fails every comparison, for anything but a percentage.
func fraction(percent string) float64 {
	number, ok := strings.CutSuffix(percent, "%")
	if v, err := strconv.ParseFloat(number, 64); ok && err == nil {
		return v / 100
	}
	return math.NaN()
}

// in places the range in a recording. Neighbouring percentages do not overlap.
func (r timeRange) in(session *perfdata.Session) (span, error) {
	if !r.relative {
		return r.span, nil
	}
	times := perfdata.Words(session.Features[perfdata.FeatureSampleTime])
	if times.Len() < 2 || times.At(1) == 0 || times.At(1) < times.At(0) {
		return span{}, errors.New("--time in percent needs the times of the first and last sample, which this recording's header lacks; " +
			"give seconds, or add them with perfmerge -o FILE")
	}
	first, last := times.At(0), times.At(1)
	at := func(f float64) uint64 { return first + uint64(math.Round(f*float64(last-first))) }
	s := span{at(r.from), at(r.to)}
	if s.last > s.first && s.last != last {
		s.last--
	}
	return s, nil
}
