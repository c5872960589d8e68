package ordered

import (
	"cmp"
	"errors"
	"io"
	"math"
	"math/bits"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A cursor is a position in a sorted sequence that arrives in slices.
type cursor struct {
	ready []perfdata.Timed
	at    int // in ready
	// next returns at least one more record, or io.EOF. It may reuse the
	// storage of the records it returned before.
	next func() ([]perfdata.Timed, error)
}

// A key orders cursors: by time, then by rank.
type key struct {
	time uint64
	rank uint64 // the cursor's index, plus exhausted
}

const exhausted = 1 << 32

// A tree is a heap of cursors in the form of a loser tree: each inner node
// keeps the loser of the match played there, so replacing the winner takes one
// comparison per level, and none of them a branch.
type tree struct {
	cursors []cursor
	losers  []key // node i's children are 2i and 2i+1; cursor c is leaf len+c
	winner  int
	ended   bool
	// warm is a sum of no meaning. Go has no prefetch, so pop loads what will
	// soon be needed, and the cache misses overlap instead of following each other.
	warm uint64
}

// manyStreams is more than the processor's own prefetcher follows.
const manyStreams = 16

func (t *tree) add(next func() ([]perfdata.Timed, error)) {
	t.cursors = append(t.cursors, cursor{next: next})
}

// prepare makes pop possible, or returns io.EOF.
func (t *tree) prepare() (err error) {
	var top key
	switch {
	case t.ended || len(t.cursors) == 0:
		return io.EOF
	case t.losers == nil:
		t.losers = make([]key, len(t.cursors))
		top, err = t.build(1)
	case t.cursors[t.winner].at < len(t.cursors[t.winner].ready):
		return nil
	default:
		top, err = t.refill(t.winner)
		top = replay(t.losers, t.winner, top)
	}
	if t.winner, t.ended = int(uint32(top.rank)), err != nil || top.rank >= exhausted; t.ended {
		return cmp.Or(err, io.EOF)
	}
	return nil
}

func (t *tree) refill(i int) (k key, err error) {
	c := &t.cursors[i]
	c.at = 0
	if c.ready, err = c.next(); errors.Is(err, io.EOF) {
		return key{math.MaxUint64, exhausted + uint64(i)}, nil
	} else if err != nil {
		return k, err
	}
	return key{c.ready[0].Time, uint64(i)}, nil
}

func (t *tree) build(node int) (key, error) {
	if node >= len(t.cursors) {
		return t.refill(node - len(t.cursors))
	}
	a, err := t.build(2 * node)
	if err != nil {
		return a, err
	}
	b, err := t.build(2*node + 1)
	a, t.losers[node] = match(a, b)
	return a, err
}

// match is a compare-and-swap on 128 bits.
func match(a, b key) (winner, loser key) {
	_, borrow := bits.Sub64(b.rank, a.rank, 0)
	_, borrow = bits.Sub64(b.time, a.time, borrow)
	time, rank := (a.time^b.time)&-borrow, (a.rank^b.rank)&-borrow
	return key{a.time ^ time, a.rank ^ rank}, key{b.time ^ time, b.rank ^ rank}
}

// replay gives the winner's cursor the key k, and returns the new winner's.
func replay(losers []key, winner int, k key) key {
	for node := uint(len(losers)+winner) / 2; node > 0; node /= 2 {
		k, losers[node] = match(k, losers[node])
	}
	return k
}

// pop moves the oldest records to dst, until that is full or a cursor runs dry.
// Such a cursor stays the winner until prepare, so that its records outlive this call.
func (t *tree) pop(dst []perfdata.Timed) (n int) {
	cursors, losers, winner, warm := t.cursors, t.losers, t.winner, t.warm
	if c := &cursors[0]; len(cursors) == 1 {
		n = copy(dst, c.ready[c.at:])
		c.at += n
		return n
	}
	for n < len(dst) {
		c := &cursors[winner]
		dst[n] = c.ready[c.at]
		n, c.at = n+1, c.at+1
		if c.at >= len(c.ready) {
			break
		}
		warm += c.ready[min(c.at+2, len(c.ready)-1)].Time
		k := key{c.ready[c.at].Time, uint64(winner)}
		for node := uint(len(losers)+winner) / 2; node > 0; node /= 2 { // replay, without the call
			k, losers[node] = match(k, losers[node])
		}
		winner = int(uint32(k.rank))
	}
	if len(cursors) > manyStreams {
		for i := range dst[:n] {
			r := dst[i].Record
			last := len(r) - 1
			warm += uint64(r[0] + r[min(64, last)] + r[min(128, last)] + r[min(192, last)] + r[last])
		}
	}
	t.winner, t.warm = winner, warm
	return n
}
