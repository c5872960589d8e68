package guest

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/inject/combine"
	"github.com/perfpipe/perfpipe/internal/timeconv"
)

// A basis is what relates a guest's clock to its host's.
type basis string

const (
	byWallClock basis = "CLOCK_DATA"
	byCycles    basis = "TIME_CONV"
	byOffset    basis = "offset"
)

// A clock turns a guest's times into its host's.
type clock struct {
	basis       basis
	guest, host timeconv.Conv // with byCycles
	offset      uint64
	scale       Ratio
	// lacksConv names the recording that has no TIME_CONV, if the other has.
	lacksConv string
}

const (
	tscOffsetFile = "/sys/kernel/debug/kvm/PID-*/vcpu0/tsc-offset"
	recordAgain   = "record both sides with perfrecord, or with perf record -k mono"
)

func newClock(spec *Spec, guest, host *combine.Start) (clock, error) {
	c := clock{basis: byOffset, guest: guest.TimeConv(), host: host.TimeConv(), offset: spec.Offset, scale: spec.Scale}
	switch {
	case c.guest.Valid && c.host.Valid:
		c.basis = byCycles
	case c.guest.Valid:
		c.lacksConv = host.Name
	case c.host.Valid:
		c.lacksConv = guest.Name
	}
	if spec.HasOffset {
		return c, nil
	}
	g, inGuest := guest.Header.ClockData()
	h, inHost := host.Header.ClockData()
	if inGuest && inHost {
		return clock{basis: byWallClock, offset: (g.Time - g.Wall) - (h.Time - h.Wall), scale: c.scale}, nil
	}
	lacking := "neither has CLOCK_DATA"
	if inGuest {
		lacking = host.Name + " has no CLOCK_DATA"
	} else if inHost {
		lacking = guest.Name + " has no CLOCK_DATA"
	}
	remedy := "give the guest's perf time minus the host's, in ns"
	if c.basis == byCycles {
		remedy = "both have TIME_CONV, so give KVM's TSC offset (" + tscOffsetFile + " on the host)"
	} else if c.lacksConv != "" {
		lacking += ", and " + c.lacksConv + " has no TIME_CONV for a TSC offset"
	}
	return c, fmt.Errorf("nothing relates the clocks of %s and %s: %s; %s, as in --guest %s,%d,OFFSET, or %s",
		guest.Name, host.Name, lacking, remedy, spec.Path, spec.PID, recordAgain)
}

// isReal is false for the times that stand for none, and those that perf makes up for off-CPU samples.
func isReal(time uint64) bool { return time > flow.Initial && time <= math.MaxInt64 }

// signedTime returns the host's time, which is negative before the host's clock started.
func (c *clock) signedTime(time uint64) int64 {
	if c.basis == byCycles {
		time = c.guest.ToCycles(time)
	}
	count := int64(time - c.offset)
	size := c.unscaled(uint64(max(count, -count)))
	switch {
	case c.basis != byCycles && count < 0:
		return -int64(size)
	case c.basis != byCycles:
		return int64(size)
	case count < 0:
		return int64(c.host.Zero - (c.host.ToTime(size) - c.host.Zero))
	}
	return int64(c.host.ToTime(size))
}

func (c *clock) unscaled(count uint64) uint64 {
	high, low := bits.Mul64(count, c.scale.Den)
	if high >= c.scale.Num {
		return math.MaxInt64
	}
	quotient, _ := bits.Div64(high, low, c.scale.Num)
	return min(quotient, math.MaxInt64)
}

// hostTime keeps the order of times, and puts none among the initial records.
func (c *clock) hostTime(time uint64) uint64 {
	if !isReal(time) {
		return time
	}
	return uint64(max(c.signedTime(time), flow.Initial+1))
}

// String says how the clocks were related.
func (c *clock) String() string {
	switch c.basis {
	case byWallClock:
		return fmt.Sprintf("by the wall clocks (CLOCK_DATA), which give the offset %d ns", int64(c.offset))
	case byCycles:
		return fmt.Sprintf("by TIME_CONV and the offset %d cycles", int64(c.offset))
	default:
		return fmt.Sprintf("by the offset %d ns", int64(c.offset))
	}
}

// suspicion says what is likely to be wrong when the recordings do not line up, and the remedy.
func (c *clock) suspicion() string {
	const nanoseconds = "the guest's perf time minus the host's, in ns"
	switch {
	case c.basis == byWallClock:
		return "the guest's wall clock is probably off: synchronize it with the host's (chrony with ptp_kvm) and record again, or give as OFFSET " + nanoseconds
	case c.basis == byCycles:
		return "check OFFSET and SCALE against " + tscOffsetFile + " and tsc-scaling-ratio on the host"
	case c.lacksConv != "":
		return c.lacksConv + " has no TIME_CONV, so OFFSET cannot be a TSC offset: give " + nanoseconds + ", or " + recordAgain
	}
	return "with no TIME_CONV, OFFSET is not a TSC offset but " + nanoseconds + "; check it, or leave it out if both have CLOCK_DATA"
}
