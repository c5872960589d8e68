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

	"github.com/perfpipe/perfpipe/internal/container"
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

const minBatch = 16 << 10

func limitsFor(streams int) limits {
	return limits{batch: min(max(8<<20/max(streams, 1), minBatch), 256<<10), round: 1 << 20, memory: 24 << 20, fanIn: 64}
}

// popSize is how many records move at once: few enough to stay in the first-level cache.
const popSize = 256

// A Merger is the merged sequence. It is not safe for concurrent use.
type Merger struct {
	tree   tree
	spill  spillFile
	limits limits

	buffer     []perfdata.Timed
	popped     []perfdata.Timed // the part of buffer that is not yet handed out
	marker     [1]perfdata.Timed
	failure    error // or io.EOF
	started    bool  // FINISHED_INIT is out
	sinceRound int
	newest     uint64
	late       uint64
}

// New merges sources. Of records with equal times, an earlier source's come first.
func New[S Source](sources []S) *Merger { return newMerger(sources, limitsFor(len(sources))) }

func newMerger[S Source](sources []S, l limits) *Merger {
	m := &Merger{limits: l, buffer: make([]perfdata.Timed, popSize)}
	shared := &arenas{}
	if len(sources) > manyStreams && l.batch >= minBatch {
		shared.data.chunk, shared.records.chunk = 16<<20, 256<<10
	}
	var s *sorter
	for _, source := range sources {
		// Streams with no order share a sorter, and so its memory.
		if s != nil && s.order == perfdata.OrderNone && source.Order() == perfdata.OrderNone {
			s.sources = append(s.sources, source)
			continue
		}
		s = &sorter{sources: []Source{source}, order: source.Order(), limits: l, arenas: shared, runs: runs{file: &m.spill, fanIn: l.fanIn}}
		s.queue = shared.records.take(2 * l.batch / typicalRecord)
		m.tree.add(s.next)
	}
	return m
}

// Next returns the next records, at least one, or io.EOF. They are valid until
// the next call. With a live source, all that can be released is returned, and
// closed by a FINISHED_ROUND, before Next waits for more.
func (m *Merger) Next() ([]perfdata.Timed, error) {
	for m.failure == nil {
		if m.sinceRound >= m.limits.round {
			return m.endRound(), nil
		}
		if len(m.popped) == 0 {
			if m.failure = m.tree.prepare(); m.failure != nil {
				break
			}
			m.popped = m.buffer[:m.tree.pop(m.buffer)]
		}
		if !m.started && m.popped[0].Time != 0 {
			return m.start(), nil
		}
		if records := m.take(); len(records) > 0 {
			return records, nil
		}
		if m.popped = m.popped[1:]; m.sinceRound > 0 { // a live source's marker
			return m.endRound(), nil
		}
	}
	switch {
	case !errors.Is(m.failure, io.EOF):
	case !m.started:
		return m.start(), nil
	case m.sinceRound > 0:
		return m.endRound(), nil
	}
	return nil, m.failure
}

// take returns the popped records up to where a marker is, or belongs.
func (m *Merger) take() []perfdata.Timed {
	n, size, newest := 0, m.sinceRound, m.newest
	for ; n < len(m.popped) && size < m.limits.round; n++ {
		t := &m.popped[n]
		if t.Time == 0 && container.IsMarker(t.Record.Type()) || t.Time != 0 && !m.started {
			break
		}
		if t.Time < newest && t.Time != 0 {
			m.late++
		}
		newest, size = max(newest, t.Time), size+len(t.Record)
	}
	if m.started {
		m.sinceRound, m.newest = size, newest
	}
	records := m.popped[:n:n]
	m.popped = m.popped[n:]
	return records
}

func (m *Merger) start() []perfdata.Timed {
	m.started, m.marker[0] = true, perfdata.Timed{Record: container.FinishedInit}
	return m.marker[:]
}

func (m *Merger) endRound() []perfdata.Timed {
	m.sinceRound, m.marker[0] = 0, perfdata.Timed{Record: container.FinishedRound}
	return m.marker[:]
}

// Late returns how many records have come out after a newer one.
func (m *Merger) Late() uint64 { return m.late }

// Close releases the spill file, if there is one. It does not close the sources.
func (m *Merger) Close() error { return m.spill.close() }
