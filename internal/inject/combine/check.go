package combine

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/timeconv"
	"github.com/perfpipe/perfpipe/pkg/buildid"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// traits are what tells a recording's machine, boot and clock. What a
// recording does not say is zero, and contradicts nothing.
type traits struct {
	name                       string
	host, release, arch, cpus  string
	kernelID, reference, clock string
	kernelAt                   uint64 // the address of reference
	wall                       perfdata.ClockData
	conv                       timeconv.Conv
	first                      uint64
	firstSample                string
	aux                        bool
}

func traitsOf(s *Start) (traits, error) {
	h := s.Header
	t := traits{
		name: s.Name, first: s.First, conv: s.TimeConv(), clock: clockName(&h.Events[0].Attr),
		host: h.Text(perfdata.FeatureHostname), release: h.Text(perfdata.FeatureOSRelease), arch: h.Text(perfdata.FeatureArch),
	}
	if n, _ := h.CPUs(); n > 0 {
		t.cpus = strconv.Itoa(n)
	}
	if wall, ok := h.ClockData(); ok {
		t.wall = wall
	}
	if i := slices.IndexFunc(s.unread, func(t perfdata.Timed) bool { return t.Record.Type() == perfdata.TypeSample }); i >= 0 {
		t.firstSample = string(s.unread[i].Record)
	}
	model, err := machine.New(h.Session)
	for i := 0; err == nil && i < len(s.Prologue); i++ {
		r := s.Prologue[i]
		if t.aux = t.aux || r.Type() == perfdata.TypeAuxtraceInfo; r.Type().FromKernel() && r.Mode() == perfdata.ModeKernel {
			err = model.Apply(perfdata.Timed{Record: r})
		}
	}
	if err != nil {
		return t, fmt.Errorf("%s: %w", s.Name, err)
	}
	core := model.Host.Kernel.Core.File
	t.kernelID, t.reference, t.kernelAt = model.BuildID(core), core.Reference, core.Pgoff
	return t, nil
}

const perfClock = "perf's own clock"

func clockName(a *perfdata.Attr) string {
	if !a.Flags.Has(perfdata.FlagUseClockID) {
		return perfClock
	}
	names := map[int32]string{0: "REALTIME", 1: "MONOTONIC", 4: "MONOTONIC_RAW", 7: "BOOTTIME", 11: "TAI"}
	if name, ok := names[a.ClockID]; ok {
		return "CLOCK_" + name
	}
	return fmt.Sprintf("clock %d", a.ClockID)
}

// differ reports whether two build-ids are known and not the same.
func differ(a, b string) bool {
	return a != "" && b != "" && !buildid.Match(a, b) && !buildid.Match(b, a)
}

func checkAll(pieces []*piece, report flow.Reporter) error {
	var drifted bool
	for i, p := range pieces {
		for _, q := range pieces[:i] {
			if reason := q.conflict(&p.traits); reason != "" {
				return fmt.Errorf("%s and %s cannot be combined: %s", q.name, p.name, reason)
			}
			if gap := q.counterGap(&p.traits); gap > time.Second && !drifted {
				drifted = true
				report.Warnf("%s and %s relate their times to the CPU's counter differently, by %v: unless the machine was suspended "+
					"in between, they are of different boots, and their times and pids mean nothing to each other", q.name, p.name, gap.Round(time.Millisecond))
			}
		}
	}
	return nil
}

// conflict returns why two recordings cannot be combined, and the remedy, or "".
func (a *traits) conflict(b *traits) string {
	const remedy = "; perfconv takes recordings of any machines together, and perfinject --guest adds a guest's to its host's"
	for _, trait := range [...][3]string{
		{"host names", a.host, b.host}, {"architectures", a.arch, b.arch}, {"kernel releases", a.release, b.release}, {"CPU counts", a.cpus, b.cpus},
	} {
		if trait[1] != "" && trait[2] != "" && trait[1] != trait[2] {
			return fmt.Sprintf("they are of different machines (%s %s and %s)%s", trait[0], trait[1], trait[2], remedy)
		}
	}
	switch {
	case differ(a.kernelID, b.kernelID):
		return fmt.Sprintf("they are of different kernels (build-ids %s and %s)%s", a.kernelID, b.kernelID, remedy)
	case a.reference == b.reference && a.kernelAt != 0 && b.kernelAt != 0 && a.kernelAt != b.kernelAt:
		return fmt.Sprintf("they are of different boots (the kernel is at %#x and at %#x)%s", a.kernelAt, b.kernelAt, remedy)
	case a.clock != b.clock:
		return fmt.Sprintf("they use different clocks (%s and %s); record both with the same -k, such as -k mono, which is perfrecord's default", a.clock, b.clock)
	case a.wallGap(b) > 0:
		return fmt.Sprintf("their clocks started %v apart, so the machine was restarted, suspended or set to another time in between%s", a.wallGap(b).Round(time.Second), remedy)
	case a.aux && b.aux:
		return "both hold a hardware trace (AUX data), and perf can decode only one in a recording; record the events in one run"
	case a.firstSample != "" && a.firstSample == b.firstSample:
		return "they hold the same samples, which would count twice; give each recording once"
	}
	return ""
}

// wallGap returns how far apart two recordings put their clock's zero on the
// wall clock, or 0 if a step of 10 s and the greatest rate of slewing explain it.
func (a *traits) wallGap(b *traits) time.Duration {
	gap := time.Duration((a.wall.Wall - a.wall.Time) - (b.wall.Wall - b.wall.Time)).Abs()
	if a.wall.Wall == 0 || b.wall.Wall == 0 || gap <= 10*time.Second+time.Duration(a.wall.Time-b.wall.Time).Abs()/2000 {
		return 0
	}
	return gap
}

// counterGap returns how much the two disagree on the time of one counter value.
func (a *traits) counterGap(b *traits) time.Duration {
	if !a.conv.Valid || !b.conv.Valid || a.conv.Short || b.conv.Short {
		return 0
	}
	return time.Duration(b.conv.ToTime(a.conv.ToCycles(a.first)) - a.first).Abs()
}
