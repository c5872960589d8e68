// Package ordered merges streams of records by time, in rounds.
//
// The output is the untimed records, one FINISHED_INIT, then the timed records
// by (time, stream, position), with a FINISHED_ROUND about every megabyte. The
// streams' own markers are dropped. An untimed record in the middle of a stream
// that is being released as it is read comes out when it is read, ahead of the
// records that are still held, as in perf.
//
// Each stream is sorted only as far as its [perfdata.Order] requires: a ring
// within a window, a file or pipe within two of its rounds, anything else
// whole. A record that breaks its stream's promise comes out late, and is
// counted; none is dropped.
//
// Memory follows the number of streams, never their length: what does not fit
// is spilled to the temporary directory in sorted runs.
package ordered

import (
	"errors"
	"io"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Source is a stream of records, such as a *reader.Stream.
type Source interface {
	// ReadBatch replaces b's contents with the next records, or returns io.EOF.
	ReadBatch(b *perfdata.Batch) error
	Order() perfdata.Order
}

// limits are sizes in bytes. Tests shrink them.
type limits struct {
	batch  int // one read, and a ring's reorder window
	round  int // the output's rounds, and the least of a file's that counts
	memory int // what one stream may hold before it spills
	fanIn  int // how many runs of one size are merged into a longer one
}

func limitsFor(streams int) limits {
	return limits{batch: min(max(8<<20/max(streams, 1), 16<<10), 256<<10), round: 1 << 20, memory: 24 << 20, fanIn: 64}
}

var (
	finishedInit  = perfdata.NewRecord(perfdata.TypeFinishedInit, 0, nil)
	finishedRound = perfdata.NewRecord(perfdata.TypeFinishedRound, 0, nil)
)

// A Merger is the merged sequence. It is not safe for concurrent use.
type Merger struct {
	tree   tree
	spill  spillFile
	limits limits

	out        []perfdata.Timed
	started    bool // FINISHED_INIT is out
	ended      bool
	sinceRound int
	newest     uint64
	late       uint64
}

// New merges sources. Of records with equal times, an earlier source's come first.
func New[S Source](sources []S) *Merger { return newMerger(sources, limitsFor(len(sources))) }

func newMerger[S Source](sources []S, l limits) *Merger {
	m := &Merger{limits: l, out: make([]perfdata.Timed, 0, 512)}
	var s *sorter
	for _, source := range sources {
		// Streams with no order share a sorter, and so its memory.
		if s != nil && s.order == perfdata.OrderNone && source.Order() == perfdata.OrderNone {
			s.sources = append(s.sources, source)
			continue
		}
		s = &sorter{sources: []Source{source}, order: source.Order(), limits: l, runs: runs{file: &m.spill, fanIn: l.fanIn}}
		m.tree.add(s.next)
	}
	return m
}

// Next returns the next records, at least one, or io.EOF. They are valid until
// the next call. With a live source, all that can be released is returned, and
// closed by a FINISHED_ROUND, before Next waits for more.
func (m *Merger) Next() ([]perfdata.Timed, error) {
	out := m.out[:0]
	for len(out) == 0 {
		if m.ended {
			return nil, io.EOF
		}
		if err := m.tree.prepare(); errors.Is(err, io.EOF) {
			m.ended = true
			out = m.endRound(m.start(out))
		} else if err != nil {
			return nil, err
		} else {
			out = m.take(out)
		}
	}
	return out, nil
}

// take moves records from the tree until out is full or a stream must be read,
// which may reuse the storage of those already taken.
func (m *Merger) take(out []perfdata.Timed) []perfdata.Timed {
	for len(out) < cap(out)-2 && !m.tree.dry() {
		t := m.tree.pop()
		if t.Time != 0 {
			out = m.start(out)
			if t.Time < m.newest {
				m.late++
			}
			m.newest = max(m.newest, t.Time)
		} else if isMarker(t) {
			out = m.endRound(out)
			continue
		}
		out = append(out, t)
		if m.started {
			if m.sinceRound += len(t.Record); m.sinceRound >= m.limits.round {
				out = m.endRound(out)
			}
		}
	}
	return out
}

func (m *Merger) start(out []perfdata.Timed) []perfdata.Timed {
	if m.started {
		return out
	}
	m.started = true
	return append(out, perfdata.Timed{Record: finishedInit})
}

func (m *Merger) endRound(out []perfdata.Timed) []perfdata.Timed {
	if m.sinceRound == 0 {
		return out
	}
	m.sinceRound = 0
	return append(out, perfdata.Timed{Record: finishedRound})
}

// Late returns how many records have come out after a newer one.
func (m *Merger) Late() uint64 { return m.late }

// Close releases the spill file, if there is one. It does not close the sources.
func (m *Merger) Close() error { return m.spill.close() }
