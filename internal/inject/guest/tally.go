package guest

import (
	"fmt"

	"github.com/perfpipe/perfpipe/internal/flow"
)

// leastShare is the share of user samples, in percent, that must land in a mapping of their task.
const leastShare = 90

// A tally counts what became of one guest's samples. All but Own are the host's, taken in guest mode.
type tally struct {
	Samples  uint64 `json:"samples"`
	Unplaced uint64 `json:"unplaced"`
	Outside  uint64 `json:"outside_guest_recording"`
	User     uint64 `json:"user_samples"`
	Mapped   uint64 `json:"user_samples_in_mapping"`
	Own      uint64 `json:"own_samples"`

	userOutside, userUnplaced, traces, nested uint64
}

func (t *tally) add(user, covered, placed, mapped bool) {
	count := func(n *uint64, when bool) {
		if when {
			*n++
		}
	}
	t.Samples++
	count(&t.Unplaced, !placed)
	count(&t.Outside, !covered)
	count(&t.User, user)
	count(&t.Mapped, mapped)
	count(&t.userOutside, user && !covered)
	count(&t.userUnplaced, user && covered && !placed)
}

// A summary is one guest's entry in --stats.
type summary struct {
	PID    int32    `json:"pid"`
	Path   string   `json:"path"`
	Clock  basis    `json:"clock"`
	Offset int64    `json:"offset"`
	Share  *float64 `json:"share"` // null without user samples
	tally
}

func (v *vm) summarize(report flow.Reporter) summary {
	t := &v.tally
	s := summary{PID: v.PID, Path: v.Path, Clock: v.clock.basis, Offset: int64(v.clock.offset), tally: *t}
	report.Notef("guest %d: aligned %v; %d of the host's %d samples in it are given to their tasks, %d stay unplaced; %d samples of its own are added",
		v.PID, &v.clock, t.Samples-t.Unplaced, t.Samples, t.Unplaced, t.Own)
	if !v.timeline.switches && t.Samples > 0 {
		report.Warnf("guest %d recorded no switch events, so %d of %d samples stay unplaced, and the others' processes are inferred "+
			"from its mappings and other records, which cannot tell threads apart; record it with --switch-events", v.PID, t.Unplaced, t.Samples)
	}
	if t.Outside > 0 {
		report.Notef("guest %d: %d samples lie outside the time of its recording; start that before the host's, and stop it after", v.PID, t.Outside)
	}
	if t.traces > 0 {
		report.Warnf("guest %d: its hardware trace (%d AUXTRACE records) is left out; decode it first, with perf inject --itrace", v.PID, t.traces)
	}
	if t.nested > 0 {
		report.Warnf("guest %d: %d of its samples were taken in a guest of its own, and are left out", v.PID, t.nested)
	}
	if t.User == 0 {
		report.Warnf("guest %d: the alignment cannot be checked, as the host has no sample of its user code; "+
			"record the host with an event that counts in guests, such as cpu-clock:GH", v.PID)
		return s
	}
	share := float64(t.Mapped) / float64(t.User)
	s.Share = &share
	// Rounding down keeps a share that fails from being shown as one that passes.
	verdict := fmt.Sprintf("guest %d: %.1f%% of its user samples (%d of %d) land in a mapping of their task", v.PID, float64(1000*t.Mapped/t.User)/10, t.Mapped, t.User)
	if 100*t.Mapped >= leastShare*t.User {
		report.Notef("%s", verdict)
	} else {
		report.Damagef("%s, under the %d%% of a good alignment, so tasks and names may be wrong; %s%s", verdict, leastShare, v.diagnosis(), v.suggestion())
	}
	return s
}

// diagnosis names the likeliest cause of a low share, and the remedy.
func (v *vm) diagnosis() string {
	t := &v.tally
	clocks := fmt.Sprintf("the clocks were aligned %v; %s", &v.clock, v.clock.suspicion())
	switch missed := t.User - t.Mapped; {
	case 2*t.userOutside > missed:
		return fmt.Sprintf("%d lie outside the time of the guest's recording: start that before the host's, and stop it after. If it was, %s", t.userOutside, clocks)
	case 2*t.userUnplaced > missed:
		return fmt.Sprintf("nothing shows which task ran for %d: record the guest with -a --switch-events. If it was, %s", t.userUnplaced, clocks)
	}
	return clocks
}
