// Package timeconv converts between perf time and the CPU's cycle counter.
package timeconv

import (
	"math/bits"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Conv is what a TIME_CONV record says.
type Conv struct {
	Shift, Mult, Zero uint64
	Cycles, Mask      uint64
	Valid             bool // cap_user_time_zero
	Short             bool // the counter is narrower than 64 bits; see Cycles and Mask
}

// Decode decodes a TIME_CONV record, of the old size or the new.
func Decode(r perfdata.Record) Conv {
	c := codec.Cursor{Rest: r[perfdata.HeaderSize:]}
	t := Conv{Shift: c.U64(), Mult: c.U64(), Zero: c.U64(), Valid: true}
	if len(c.Rest) >= 24 {
		t.Cycles, t.Mask = c.U64(), c.U64()
		t.Valid, t.Short = c.Rest[0] != 0, c.Rest[1] != 0
	}
	t.Valid = t.Valid && t.Mult != 0 && t.Shift < 64
	return t
}

// ToTime converts a counter value to perf time. t must be Valid.
func (t *Conv) ToTime(cycles uint64) uint64 {
	if t.Short {
		cycles = t.Cycles + (cycles-t.Cycles)&t.Mask
	}
	high, low := bits.Mul64(cycles, t.Mult)
	return t.Zero + (high<<(64-t.Shift) | low>>t.Shift)
}

// ToCycles converts perf time to a counter value. t must be Valid.
func (t *Conv) ToCycles(time uint64) uint64 {
	ns := time - t.Zero
	cycles, _ := bits.Div64((ns>>(64-t.Shift))%t.Mult, ns<<t.Shift, t.Mult)
	return cycles
}
