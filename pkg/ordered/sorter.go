package ordered

import (
	"errors"
	"io"
	"math"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A sorter puts one stream in order. Records wait in the batches they were
// read into, and only references to them are sorted.
//
//	queue:  [ released, being handed out | held back, sorted | newly read ]
//	        0                            out                 sorted
type sorter struct {
	sources []Source // more than one only with OrderNone
	order   perfdata.Order
	limits  limits
	arenas  *arenas

	unread []perfdata.Timed // the rest of the latest batch
	held   []*heldBatch
	free   []*heldBatch
	memory int // held's storage

	queue   []perfdata.Timed
	spare   []perfdata.Timed
	out     int
	sorted  int
	jumbled bool // some newly read record is older than the one before it
	fresh   int  // bytes read since the last release

	newest   uint64 // of all records read
	roundMax uint64 // newest, as of the last marker that counted
	announce bool   // liveRoundEnd is to follow the release
	runs     runs
}

// arenas are shared by a merger's sorters.
type arenas struct {
	data    arena[byte]
	records arena[perfdata.Timed]
}

// typicalRecord is a size in bytes from which to guess how many records a batch holds.
const typicalRecord = 128

// A heldBatch can be reused once every record up to its newest is out.
type heldBatch struct {
	perfdata.Batch
	newest uint64
}

// timedSize is the memory that a queued record takes beside its bytes: a
// reference in its batch, in queue and in spare.
const timedSize = 3 * 32

// liveRoundEnd tells the merger that the next read may wait.
var liveRoundEnd = []perfdata.Timed{{Record: container.FinishedRound}}

// next is the sorter's cursor.
func (s *sorter) next() ([]perfdata.Timed, error) {
	for {
		if s.runs.merging() {
			if records, err := s.runs.next(); len(records) > 0 || err != nil {
				return records, err
			}
		}
		if s.announce {
			s.announce = false
			return liveRoundEnd, nil
		}
		s.recycle()
		if len(s.unread) == 0 {
			if len(s.sources) == 0 {
				return nil, io.EOF
			}
			if err := s.read(); err != nil {
				return nil, err
			}
		}
		s.enqueue()
		if untimed := s.takeUntimed(); len(untimed) > 0 {
			return untimed, nil
		}
		if limit, due := s.due(); due {
			s.announce = s.order == perfdata.OrderLive
			if records := s.release(limit); len(records) > 0 {
				return records, nil
			}
		}
	}
}

// recycle forgets what has been handed out, and frees the batches that only
// such records were in.
func (s *sorter) recycle() {
	if s.out > 0 {
		s.queue = s.queue[:copy(s.queue, s.queue[s.out:])]
		s.sorted, s.out = s.sorted-s.out, 0
	} else if len(s.queue) > 0 {
		return
	}
	kept := s.held[:0]
	for i, b := range s.held {
		if len(s.queue) > 0 && b.newest >= s.queue[0].Time || len(s.unread) > 0 && i == len(s.held)-1 {
			kept = append(kept, b)
		} else {
			s.memory -= cap(b.Data) + timedSize*len(b.Records)
			s.free = append(s.free, b)
		}
	}
	s.held = kept
}

// read takes in the next batch, or drops a source that has ended.
func (s *sorter) read() error {
	if s.memory > s.limits.memory {
		s.sort()
		if err := s.runs.add(s.queue); err != nil {
			return err
		}
		s.out = len(s.queue)
		s.recycle()
	}
	var b *heldBatch
	if n := len(s.free); n > 0 {
		b, s.free = s.free[n-1], s.free[:n-1]
	} else {
		b = &heldBatch{Batch: perfdata.Batch{Data: s.arenas.data.take(s.limits.batch), Records: s.arenas.records.take(s.limits.batch / typicalRecord)}}
	}
	err := s.sources[0].ReadBatch(&b.Batch)
	if errors.Is(err, io.EOF) {
		s.sources, s.free = s.sources[1:], append(s.free, b)
		return nil
	} else if err != nil {
		return err
	}
	b.newest, s.unread = 0, b.Records
	s.held, s.memory = append(s.held, b), s.memory+cap(b.Data)+timedSize*len(b.Records)
	return nil
}

// enqueue queues the timed records that unread starts with.
func (s *sorter) enqueue() {
	var last, newest uint64
	if n := len(s.queue); n > 0 {
		last = s.queue[n-1].Time
	}
	n, size, jumbled := 0, 0, s.jumbled
	for ; n < len(s.unread) && s.unread[n].Time != 0; n++ {
		t := &s.unread[n]
		jumbled = jumbled || t.Time < last
		last, newest, size = t.Time, max(newest, t.Time), size+len(t.Record)
	}
	if n > 0 {
		b := s.held[len(s.held)-1]
		b.newest, s.newest = max(b.newest, newest), max(s.newest, newest)
		s.queue, s.unread = append(s.queue, s.unread[:n]...), s.unread[n:]
		s.fresh, s.jumbled = s.fresh+size, jumbled
	}
}

// takeUntimed takes the untimed records that unread starts with, up to a marker.
func (s *sorter) takeUntimed() []perfdata.Timed {
	n := 0
	for n < len(s.unread) && s.unread[n].Time == 0 && !container.IsMarker(s.unread[n].Record.Type()) {
		n++
	}
	untimed := s.unread[:n]
	s.unread = s.unread[n:]
	return untimed
}

// minWindow is the least number of records in a ring's window, however large they are.
const minWindow = 16

// due takes the marker that unread starts with, if any, and reports up to what
// time records are now safe to release.
func (s *sorter) due() (limit uint64, due bool) {
	round := false
	if len(s.unread) > 0 {
		round, s.unread = s.unread[0].Record.Type() == perfdata.TypeFinishedRound, s.unread[1:]
	}
	switch {
	case len(s.sources) == 0:
		return math.MaxUint64, true
	case s.order == perfdata.OrderRing && len(s.unread) == 0 && s.fresh >= s.limits.batch/2:
		// The window is counted in records rather than time, so that one wild
		// timestamp cannot flush it.
		if n := len(s.queue) - max(len(s.queue)-s.sorted, minWindow); n > 0 {
			s.sort()
			return s.queue[n-1].Time, true
		}
		s.sort()
		s.fresh = 0
	case round && (s.order == perfdata.OrderLive || s.order == perfdata.OrderRounds && s.fresh >= s.limits.round):
		// Ignoring a marker is always safe, and a wider round catches more of
		// the records that perf itself wrote late.
		limit, s.roundMax = s.roundMax, s.newest
		return limit, true
	}
	return 0, false
}

// release returns the queued records up to limit, or leaves them to the merge
// of spilled runs.
func (s *sorter) release(limit uint64) []perfdata.Timed {
	s.sort()
	s.fresh = 0
	s.out = firstAfter(s.queue, limit)
	if s.runs.begin(s.queue[:s.out], limit) {
		return nil
	}
	return s.queue[:s.out]
}

func (s *sorter) sort() {
	if s.jumbled {
		s.spare = sortByTime(s.queue, s.sorted, s.spare)
	}
	s.sorted, s.jumbled = len(s.queue), false
}
