package tasks

import (
	"cmp"
	"slices"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Ledger is a State at some time, its horizon, and the sideband since. It can
// describe any moment from the horizon on. It is not safe for concurrent use.
type Ledger struct {
	state   *State
	horizon uint64
	log     []perfdata.Timed // without trailers
	size    int
}

// NewLedger takes over a state that is older than any record to come.
func NewLedger(s *State) *Ledger { return &Ledger{state: s} }

// Add keeps a copy of a record without its trailer. Records may come out of order.
func (l *Ledger) Add(time uint64, r perfdata.Record) {
	l.log = append(l.log, perfdata.Timed{Time: time, Record: slices.Clone(r)})
	l.size += len(r)
}

// Horizon returns the earliest time that the ledger can describe.
func (l *Ledger) Horizon() uint64 { return l.horizon }

// Trim advances the horizon if the log holds more than limit bytes.
func (l *Ledger) Trim(limit int) {
	if l.size > limit {
		l.sort()
		l.advance(l.log[len(l.log)/4].Time + 1)
	}
}

func (l *Ledger) sort() {
	slices.SortStableFunc(l.log, func(a, b perfdata.Timed) int { return cmp.Compare(a.Time, b.Time) })
}

// advance needs a sorted log.
func (l *Ledger) advance(to uint64) {
	n := 0
	for ; n < len(l.log) && l.log[n].Time < to; n++ {
		l.state.Apply(l.log[n].Record)
		l.size -= len(l.log[n].Record)
	}
	l.log, l.horizon = slices.Delete(l.log, 0, n), max(l.horizon, to)
	l.state.forget(l.horizon)
}

// Since advances the horizon to time. It returns the state there, untimed, and
// then what has happened since, in order. The records have no trailers, and are
// not to be changed.
func (l *Ledger) Since(time uint64) []perfdata.Timed {
	l.sort()
	l.advance(time)
	var records []perfdata.Timed
	for _, r := range l.state.Records() {
		records = append(records, perfdata.Timed{Record: r})
	}
	return append(records, l.log...)
}
