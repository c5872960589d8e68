package reader

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// lookahead holds any two records, so that a candidate and its successor can be judged.
const lookahead = 2 << 16

// A gap is a range of bytes that is being skipped.
type gap struct {
	position int64 // for the message
	start    int64 // in the framer's bytes
	first    perfdata.Type
	claimed  int  // the length that the first bytes claim, if they look like a header
	cut      bool // they claim more than the source has
	binary   bool // some byte is not text
	reported bool // the cause is in the log already
}

// startGap gives up on the bytes that the carry starts with.
func (f *framer) startGap(cut bool) {
	t, size := f.measure(f.carry, f.offset)
	f.skip = &gap{position: f.position(), start: f.offset, first: t, claimed: size, cut: cut}
}

// resync drops bytes up to the next plausible record. It returns nil at such a
// record and at the end of the source.
func (f *framer) resync() error {
	for {
		err := f.readAheadForResync()
		starved := errors.Is(err, errStarved)
		if err != nil && !starved && !errors.Is(err, io.EOF) {
			return err
		}
		limit := len(f.carry)
		if !f.srcEOF {
			limit = max(limit-lookahead, 0)
		}
		at := 0
		for at < limit && !f.resumesAt(at) {
			at++
		}
		f.skip.binary = f.skip.binary || !isText(f.carry[:at])
		f.carry, f.offset = f.carry[:copy(f.carry, f.carry[at:])], f.offset+int64(at)
		if at < limit || f.srcEOF {
			f.endGap()
			return nil
		}
		if starved {
			return err
		}
	}
}

func (f *framer) readAheadForResync() error {
	for len(f.carry) < 2*lookahead {
		f.carry = slices.Grow(f.carry, 2*lookahead-len(f.carry))
		n, err := f.readSource(f.carry[len(f.carry) : 2*lookahead])
		if f.carry = f.carry[:len(f.carry)+n]; err != nil {
			return err
		}
	}
	return nil
}

// resumesAt reports whether records start again at carry[at]: a well-formed
// record of a known type that is followed by another, or by the end. Right
// behind a bad record whose length is credible, a credible header is enough.
func (f *framer) resumesAt(at int) bool {
	skipped := f.offset + int64(at) - f.skip.start
	if skipped == 0 && !f.skip.reported {
		return false
	}
	t, size := f.measure(f.carry[at:], f.offset+int64(at))
	if size == bad || !t.Known() {
		return false
	}
	if f.skip.first.Known() && skipped == int64(f.skip.claimed) {
		return true
	}
	if !f.wellFormed(at, t, size) {
		return false
	}
	at += size
	t, size = f.measure(f.carry[at:], f.offset+int64(at))
	if size > len(f.carry)-at { // the end, or a record that is cut off by it
		return t == 0 || t.Known()
	}
	return size != bad && t.Known() && f.wellFormed(at, t, size)
}

func (f *framer) wellFormed(at int, t perfdata.Type, size int) bool {
	if size > len(f.carry)-at || f.inner && isCompressed(t) {
		return false
	}
	if t.FromKernel() && len(f.stream.layout.added) > 0 && f.stream.refreshLayout(f.position()) != nil {
		return false
	}
	_, _, ok := f.check(f.carry[at : at+size])
	return ok
}

func (f *framer) endGap() {
	g, atEnd := f.skip, len(f.carry) == 0
	f.skip = nil
	skipped, where := f.offset-g.start, ""
	if f.inner {
		where = " in the compressed data"
	}
	if g.binary && f.onGap != nil {
		f.onGap()
	}
	what, remedy := fmt.Sprintf("%d bytes%s are not valid records and were skipped", skipped, where), remedyCopy
	switch {
	case g.reported:
		return
	case !g.binary && skipped >= perfdata.HeaderSize:
		what, remedy = fmt.Sprintf("%d bytes of text%s stand where a record should", skipped, where), remedyStderr
	case g.cut && atEnd:
		what = fmt.Sprintf("it is cut off %d bytes into a record%s; that record and any after it are missing", skipped, where)
	case g.first.Known() && skipped == int64(g.claimed):
		what = fmt.Sprintf("a %v record of %d bytes%s is malformed, or belongs to no event, and was skipped", g.first, skipped, where)
	}
	f.stream.log.damage(f.stream.name, g.position, malformedError(what), remedy)
}
