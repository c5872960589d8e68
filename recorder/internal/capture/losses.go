//go:build linux

package capture

import "github.com/perfpipe/perfpipe/pkg/perfdata"

// losses reconciles the kernel's two accounts of what one CPU has dropped, over
// all sinks. LOST records tell of a full ring, but only ahead of the next record
// that fits. Each event's counter has those drops at once, and also the samples
// that the kernel gave up before they reached the ring.
type losses struct {
	told    uint64   // by LOST records
	counted []uint64 // by each counter, at the last cut
	// What earlier tallies have reported.
	lost, overflowed uint64
}

// settleLosses completes the sink's account and the tally's. As in perf, the
// counters go into untimed LOST_SAMPLES records, which readers know not to add
// to the LOST records. After the last cut no record can bring a LOST record
// with it, so one is made up if the ring may have been full.
func (w *worker) settleLosses(last bool) {
	l, stamp := &w.losses, perfdata.Stamp{PID: -1, TID: -1, CPU: int32(w.ring.CPU)}
	var records []byte
	var attr *perfdata.Attr
	var total uint64
	for i := range w.ring.Counters {
		c := &w.ring.Counters[i]
		count := max(c.Lost(), l.counted[i])
		if total += count; count > 0 {
			attr, stamp.ID = &w.group.config.Events[c.Event].Attr, c.ID
		}
		if count > l.counted[i] {
			record := perfdata.NewRecord(perfdata.TypeLostSamples, 0, perfdata.NewWords(count-l.counted[i]))
			records, l.counted[i] = append(records, attr.WithTrailer(record, stamp)...), count
		}
	}
	if last && total > l.told && w.ring.Crowded() {
		stamp.Time = w.group.config.Now()
		record := perfdata.NewRecord(perfdata.TypeLost, 0, perfdata.NewWords(stamp.ID, total-l.told))
		records, l.told = append(records, attr.WithTrailer(record, stamp)...), total
	}
	total = max(total, l.told) // before Linux 6.0 there are no counters
	w.tally.Lost, l.lost = w.tally.Lost+total-l.lost, total
	w.tally.Overflowed, l.overflowed = l.told-l.overflowed, l.told
	if len(records) > 0 && w.sink != nil {
		n, err := w.sink.Append(records)
		w.written.Add(int64(n))
		w.check(err)
	}
}
