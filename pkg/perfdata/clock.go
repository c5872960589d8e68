package perfdata

import "github.com/perfpipe/perfpipe/internal/codec"

// ClockData is the CLOCK_DATA feature: one moment on two clocks, in ns.
type ClockData struct {
	ClockID    int32
	Wall, Time uint64
}

// ClockData returns the recording's tie to the wall clock, if it has one.
func (s *Session) ClockData() (ClockData, bool) {
	c := codec.Cursor{Rest: s.Features[FeatureClockData]}
	version := c.U32()
	d := ClockData{ClockID: c.I32(), Wall: c.U64(), Time: c.U64()}
	return d, version == 1 && !c.Short
}

// SetClockData sets the CLOCK_DATA feature.
func (s *Session) SetClockData(d ClockData) {
	s.Set(FeatureClockData, codec.AppendWords(codec.AppendPair(nil, 1, d.ClockID), d.Wall, d.Time))
}
