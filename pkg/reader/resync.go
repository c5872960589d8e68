package reader

import (
	"errors"
	"fmt"
	"slices"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// lookahead holds any two records, so that a candidate and its successor can be judged.
const lookahead = 2 << 16

// A gap is a range of bytes that is being skipped.
type gap struct {
	open     bool
	position int64 // for the message
	start    int64 // in the framer's bytes
	first    perfdata.Type
	claimed  int  // the length that the first bytes claim, if they look like a header
	cut      bool // they claim more than the source has
	binary   bool // some byte is not text
	reported bool // the cause is in the log already
}

// A verdict says whether records start again at some byte.
type verdict uint8

const (
	no verdict = iota
	yes
	undecided // until more has been read
)

var errTooMuchGarbage = errors.New("too much garbage")

// startGap gives up on the record that data starts with.
func (f *framer) startGap(data []byte, cut bool) {
	t, size := f.measure(data)
	f.gap = gap{open: true, position: f.position(), start: f.offset, first: t, claimed: size, cut: cut}
	if cut && f.passCompressed && isCompressed(t) {
		f.cutRecord = slices.Clone(data)
		if f.stream.layout.bigEndian {
			f.cutRecord.SwapHeader()
		}
	}
}

// resync returns how many bytes of data to skip. It closes the gap if a
// plausible record follows them, or nothing does.
func (f *framer) resync(data []byte, ended bool) (int, error) {
	at, found := 0, no
	for ; at < len(data); at++ {
		if found = f.resumesAt(data[at:], f.offset+int64(at)-f.gap.start, ended); found != no {
			break
		}
	}
	f.gap.binary = f.gap.binary || !isText(data[:at])
	f.offset, f.skipped = f.offset+int64(at), f.skipped+int64(at)
	if f.inner && f.skipped > maxExpanded {
		return at, errTooMuchGarbage
	}
	if found == yes || ended {
		f.endGap(found != yes)
	}
	return at, nil
}

// resumesAt looks for a well-formed record of a known type that is followed by
// another, by text or by the end. Right behind a bad record whose length is
// credible, a credible header is enough.
func (f *framer) resumesAt(data []byte, skipped int64, ended bool) verdict {
	wait := undecided
	if ended {
		wait = no
	}
	if len(data) < perfdata.HeaderSize {
		return wait
	}
	if data[1]|data[2] != 0 || data[0]|data[3] == 0 || skipped == 0 && !f.gap.reported { // known types take one byte
		return no
	}
	t, size := f.header(data)
	switch {
	case size == bad || !t.Known():
		return no
	case f.gap.first.Known() && skipped == int64(f.gap.claimed):
		return yes
	case size > len(data):
		return wait
	case !f.wellFormed(t, data[:size]):
		return no
	case t == perfdata.TypeAuxtrace && size == 48 || t == perfdata.TypeTracingData && size <= 16:
		return yes // the successor lies behind a payload of any length
	}
	next := data[size:]
	t, size = f.header(next)
	switch {
	case size > len(next) && (t == 0 || t.Known()) && !ended:
		return undecided
	case size > len(next) && (t == 0 || t.Known()), // the end, or a record that is cut off by it
		size == bad && isText(next[:perfdata.HeaderSize]),
		size != bad && t.Known() && f.wellFormed(t, next[:size]):
		return yes
	}
	return no
}

func (f *framer) wellFormed(t perfdata.Type, r perfdata.Record) bool {
	if f.inner && isCompressed(t) {
		return false
	}
	if !t.InHeader() {
		f.stream.layout.refresh()
	}
	_, _, ok := f.check(r)
	return ok
}

func (f *framer) endGap(atEnd bool) {
	g, s := f.gap, f.stream
	f.gap = gap{}
	cut := g.cut && atEnd
	if !cut {
		f.cutRecord = nil
	}
	if g.binary && !atEnd && f.onGap != nil {
		defer f.onGap()
	}
	if g.reported || cut && s.cutReported || s.log.overflows() {
		return
	}
	skipped, where := f.offset-g.start, ""
	if f.inner {
		where = " in the compressed data"
	}
	what, remedy := fmt.Sprintf("%d bytes%s are not valid records and were skipped", skipped, where), remedyCopy
	switch {
	case !g.binary && skipped >= perfdata.HeaderSize:
		what, remedy = fmt.Sprintf("%d bytes of text%s stand where a record should", skipped, where), remedyStderr
	case cut:
		what = fmt.Sprintf("it is cut off %d bytes into a record%s; that record and any after it are missing", skipped, where)
		s.cutReported = true
	case g.first.Known() && skipped == int64(g.claimed):
		what = fmt.Sprintf("a %v record of %d bytes%s is malformed, or belongs to no event, and was skipped", g.first, skipped, where)
	}
	s.log.damage(s.name, g.position, malformedError(what), remedy)
}
