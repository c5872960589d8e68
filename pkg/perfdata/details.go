package perfdata

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/perfpipe/perfpipe/internal/codec"
)

// Text returns a feature that is one string, such as FeatureHostname, or "".
func (s *Session) Text(f Feature) string {
	c := codec.Cursor{Rest: s.Features[f]}
	return c.Text()
}

// SetText sets a feature that is one string.
func (s *Session) SetText(f Feature, text string) { s.Set(f, codec.AppendText(nil, text)) }

// Cmdline returns the recorder's arguments.
func (s *Session) Cmdline() []string {
	c := codec.Cursor{Rest: s.Features[FeatureCmdline]}
	var args []string
	for n := c.U32(); n > 0 && !c.Short; n-- {
		args = append(args, c.Text())
	}
	return args
}

// SetCmdline sets the recorder's arguments.
func (s *Session) SetCmdline(args []string) {
	b := le.AppendUint32(nil, uint32(len(args)))
	for _, arg := range args {
		b = codec.AppendText(b, arg)
	}
	s.Set(FeatureCmdline, b)
}

// CPUs returns the machine's CPU counts, or zeros.
func (s *Session) CPUs() (available, online int) {
	c := codec.Cursor{Rest: s.Features[FeatureNrCPUs]}
	return int(c.U32()), int(c.U32())
}

// SetCPUs sets the machine's CPU counts.
func (s *Session) SetCPUs(available, online int) {
	s.Set(FeatureNrCPUs, codec.AppendPair(nil, int32(available), int32(online)))
}

// A Group is a run of consecutive events that the kernel schedules together.
type Group struct {
	Name            string
	Leader, Members int // Members counts the leader too
}

// Groups returns the session's event groups.
func (s *Session) Groups() []Group { return parseGroups(s.Features[FeatureGroupDesc]) }

func parseGroups(section []byte) []Group {
	c := codec.Cursor{Rest: section}
	var groups []Group
	for n := c.U32(); n > 0 && !c.Short; n-- {
		groups = append(groups, Group{Name: c.Text(), Leader: int(c.U32()), Members: int(c.U32())})
	}
	return groups
}

// checkGroups asks for groups of the events, with no event in two. It reorders them.
func checkGroups(groups []Group, events int) error {
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Compare(a.Leader, b.Leader) })
	free := 0
	for _, g := range groups {
		if g.Leader < free || g.Members < 1 || g.Members > events-g.Leader {
			return fmt.Errorf("%w groups: %d events from number %d on are no group among %d", ErrMalformed, g.Members, g.Leader, events)
		}
		free = g.Leader + g.Members
	}
	return nil
}

// SetGroups sets the session's event groups.
func (s *Session) SetGroups(groups []Group) {
	delete(s.Features, FeatureGroupDesc)
	if len(groups) == 0 {
		return
	}
	b := le.AppendUint32(nil, uint32(len(groups)))
	for _, g := range groups {
		b = codec.AppendPair(codec.AppendText(b, g.Name), int32(g.Leader), int32(g.Members))
	}
	s.Set(FeatureGroupDesc, b)
}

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
