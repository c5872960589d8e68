package ordered

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A label says where a generated record came from. It is the record's body.
type label struct{ time, stream, position uint64 }

func (l label) timed(padding int) perfdata.Timed {
	body := append(perfdata.NewWords(l.time, l.stream, l.position), make([]byte, padding)...)
	kind := perfdata.TypeSample
	if l.time == 0 {
		kind = perfdata.TypeComm
	}
	return perfdata.Timed{Time: l.time, Record: perfdata.NewRecord(kind, 0, body)}
}

func labelOf(r perfdata.Record) label {
	le := binary.LittleEndian
	return label{le.Uint64(r[8:]), le.Uint64(r[16:]), le.Uint64(r[24:])}
}

func compareLabels(a, b label) int {
	return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.stream, b.stream), cmp.Compare(a.position, b.position))
}

// A stream is a Source that, like a reader, overwrites the batch it is given.
type stream struct {
	order   perfdata.Order
	records []perfdata.Timed
	failure error // instead of io.EOF
	reads   int
}

func (s *stream) Order() perfdata.Order { return s.order }

func (s *stream) ReadBatch(b *perfdata.Batch) error {
	if s.reads++; len(s.records) == 0 {
		return cmp.Or(s.failure, io.EOF)
	}
	b.Data, b.Records = b.Data[:0], b.Records[:0]
	for len(s.records) > 0 {
		t, at := s.records[0], len(b.Data)
		if at > 0 && at+len(t.Record) > cap(b.Data) {
			break
		}
		b.Data, s.records = append(b.Data, t.Record...), s.records[1:]
		b.Records = append(b.Records, perfdata.Timed{Time: t.Time, Record: b.Data[at:]})
		if s.order == perfdata.OrderLive && t.Record.Type() == perfdata.TypeFinishedRound {
			break
		}
	}
	return nil
}

// streamOf labels the given times. roundEnd stands for a FINISHED_ROUND.
func streamOf(index int, order perfdata.Order, times ...uint64) *stream {
	s := &stream{order: order}
	for i, time := range times {
		t := perfdata.Timed{Record: container.FinishedRound}
		if time != roundEnd {
			t = label{time, uint64(index), uint64(i)}.timed(8 * (i % 5))
		}
		s.records = append(s.records, t)
	}
	return s
}

const roundEnd = 1<<64 - 1

// generate returns a stream that keeps its order's promise. Times are dense, so that ties are common.
func generate(r *rand.Rand, index int, order perfdata.Order, n int) *stream {
	times, now := make([]uint64, n), 1+r.Uint64N(50)
	for i := range times {
		now += r.Uint64N(3)
		times[i] = now
	}
	switch order {
	case perfdata.OrderRing: // an interrupt overtakes a few records
		for i := r.IntN(20); i+4 < n; i += 4 + r.IntN(20) {
			j := i + 1 + r.IntN(3)
			times[i], times[j] = times[j], times[i]
		}
	case perfdata.OrderNone:
		r.Shuffle(n, func(i, j int) { times[i], times[j] = times[j], times[i] })
	default:
		times = inRounds(r, times)
	}
	return streamOf(index, order, append(make([]uint64, r.IntN(3)), times...)...)
}

// inRounds shuffles sorted times within rounds, and delays some by one round.
func inRounds(r *rand.Rand, times []uint64) (out []uint64) {
	var delayed []uint64
	for len(times)+len(delayed) > 0 {
		round, n := delayed, min(len(times), r.IntN(60))
		delayed = nil
		for _, time := range times[:n] {
			if r.IntN(4) == 0 {
				delayed = append(delayed, time)
			} else {
				round = append(round, time)
			}
		}
		r.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		out, times = append(append(out, round...), roundEnd), times[n:]
	}
	return out
}

func labelsIn(streams []*stream) (labels []label) {
	for _, s := range streams {
		for _, t := range s.records {
			if !container.IsMarker(t.Record.Type()) {
				labels = append(labels, labelOf(t.Record))
			}
		}
	}
	return labels
}

// drain returns all of m's records but the markers, and checks those: one
// FINISHED_INIT before the first timed record, and a FINISHED_ROUND whenever
// one is due.
func drain(t *testing.T, m *Merger) (labels []label) {
	t.Helper()
	inits, sinceRound := 0, 0
	for {
		records, err := m.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil || len(records) == 0 {
			t.Fatalf("Next gave %d records and %v", len(records), err)
		}
		for _, r := range records {
			switch r.Record.Type() {
			case perfdata.TypeFinishedInit:
				inits, sinceRound = inits+1, 0
			case perfdata.TypeFinishedRound:
				sinceRound = 0
			default:
				l := labelOf(r.Record)
				if l.time != r.Time || l.time != 0 && inits == 0 || inits > 0 && sinceRound >= m.limits.round {
					t.Fatalf("%+v came with time %d, after %d FINISHED_INIT and %d bytes into a round", l, r.Time, inits, sinceRound)
				}
				labels, sinceRound = append(labels, l), sinceRound+len(r.Record)
			}
		}
	}
	if err := m.Close(); err != nil || inits != 1 || sinceRound != 0 {
		t.Fatalf("ended with %v, %d FINISHED_INIT and an open round of %d bytes", err, inits, sinceRound)
	}
	return labels
}

func sorted(labels []label) []label { return slices.SortedFunc(slices.Values(labels), compareLabels) }
