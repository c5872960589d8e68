package perfdata

import "math/bits"

// TimeConv is a TIME_CONV record: how the CPU's cycle counter maps to perf time.
type TimeConv struct {
	Shift, Mult, Zero uint64
	Cycles, Mask      uint64
	Valid             bool // cap_user_time_zero
	Short             bool // the counter is narrower than 64 bits; see Cycles and Mask
}

// TimeConv decodes a TIME_CONV record, of the old size or the new.
func (r Record) TimeConv() TimeConv {
	c := r.body()
	t := TimeConv{Shift: c.u64(), Mult: c.u64(), Zero: c.u64(), Valid: true}
	if len(c.b) >= 24 {
		t.Cycles, t.Mask = c.u64(), c.u64()
		t.Valid, t.Short = c.b[0] != 0, c.b[1] != 0
	}
	t.Valid = t.Valid && t.Mult != 0 && t.Shift < 64
	return t
}

// Record encodes t.
func (t *TimeConv) Record() Record {
	caps := uint64(bitIf(t.Valid, 1) | bitIf(t.Short, 1<<8))
	return NewRecord(TypeTimeConv, 0, appendWords(nil, t.Shift, t.Mult, t.Zero, t.Cycles, t.Mask, caps))
}

// ToTime converts a counter value to perf time. t must be Valid.
func (t *TimeConv) ToTime(cycles uint64) uint64 {
	if t.Short {
		cycles = t.Cycles + (cycles-t.Cycles)&t.Mask
	}
	high, low := bits.Mul64(cycles, t.Mult)
	return t.Zero + (high<<(64-t.Shift) | low>>t.Shift)
}

// ToCycles converts perf time to a counter value. t must be Valid.
func (t *TimeConv) ToCycles(time uint64) uint64 {
	ns := time - t.Zero
	cycles, _ := bits.Div64((ns>>(64-t.Shift))%t.Mult, ns<<t.Shift, t.Mult)
	return cycles
}

// ClockData is the CLOCK_DATA feature: one moment on two clocks, in ns.
type ClockData struct {
	ClockID    int32
	Wall, Time uint64
}

// ClockData returns the recording's tie to the wall clock, if it has one.
func (s *Session) ClockData() (ClockData, bool) {
	c := cursor{b: s.Features[FeatureClockData]}
	version := c.u32()
	d := ClockData{ClockID: c.i32(), Wall: c.u64(), Time: c.u64()}
	return d, version == 1 && !c.short
}

// SetClockData sets the CLOCK_DATA feature.
func (s *Session) SetClockData(d ClockData) {
	s.Set(FeatureClockData, appendWords(appendPair(nil, 1, d.ClockID), d.Wall, d.Time))
}
