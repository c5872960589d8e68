package ordered

import (
	"errors"
	"io"
	"math"
	"math/bits"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A cursor is a position in a sorted sequence that arrives in slices.
type cursor struct {
	ready []perfdata.Timed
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
	top     key
	winner  int
	built   bool
}

func (t *tree) add(next func() ([]perfdata.Timed, error)) {
	t.cursors = append(t.cursors, cursor{next: next})
}

// dry reports whether prepare must be called before pop.
func (t *tree) dry() bool { return !t.built || len(t.cursors[t.winner].ready) == 0 }

// prepare makes pop possible, or returns io.EOF.
func (t *tree) prepare() error {
	switch {
	case len(t.cursors) == 0:
		return io.EOF
	case !t.built:
		t.losers = make([]key, len(t.cursors))
		top, err := t.build(1)
		if err != nil {
			return err
		}
		t.top, t.winner, t.built = top, int(uint32(top.rank)), true
	case t.dry() && t.top.rank < exhausted:
		k, err := t.refill(t.winner)
		if err != nil {
			return err
		}
		t.replay(k)
	}
	if t.top.rank >= exhausted {
		return io.EOF
	}
	return nil
}

func (t *tree) refill(i int) (k key, err error) {
	c := &t.cursors[i]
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

// replay gives the winner's cursor the key k, and finds the new winner.
func (t *tree) replay(k key) {
	for node := (len(t.losers) + t.winner) / 2; node > 0; node /= 2 {
		k, t.losers[node] = match(k, t.losers[node])
	}
	t.top, t.winner = k, int(uint32(k.rank))
}

// pop takes the oldest record. A cursor that runs dry stays the winner until
// prepare, so that the record outlives this call.
func (t *tree) pop() perfdata.Timed {
	c := &t.cursors[t.winner]
	oldest := c.ready[0]
	if c.ready = c.ready[1:]; len(c.ready) > 0 {
		t.replay(key{c.ready[0].Time, uint64(t.winner)})
	}
	return oldest
}
