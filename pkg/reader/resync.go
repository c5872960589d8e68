package reader

import (
	"errors"
	"fmt"
	"slices"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/framing"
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
			framing.SwapHeader(f.cutRecord)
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

// resumesAt looks for a run of well-formed records of known types. Right
// behind a bad record whose length is credible, a credible header is enough.
func (f *framer) resumesAt(data []byte, skipped int64, ended bool) verdict {
	if len(data) >= perfdata.HeaderSize && !mayBeKnown(data) || skipped == 0 && !f.gap.reported {
		return no
	}
	if t, size := f.header(data); size != bad && t.Known() && f.gap.first.Known() && skipped == int64(f.gap.claimed) {
		return yes
	}
	// Two records will do, or one before text or the end. What seems to be cut
	// off most likely is, and so its own bytes take more to be believed.
	if f.gap.cut && f.gap.first.Known() {
		return f.startsRun(data, 4, 3, ended)
	}
	return f.startsRun(data, 2, 1, ended)
}

// mayHideRecords picks the records whose size nothing else vouches for.
func mayHideRecords(t perfdata.Type, size int) bool {
	const longestUsual = 256
	switch t {
	case perfdata.TypeSample, perfdata.TypeAuxtrace, perfdata.TypeCompressed, perfdata.TypeCompressed2:
		return false
	case perfdata.TypeKsymbol, perfdata.TypeBPFEvent, perfdata.TypeTextPoke: // may end in stale bytes of the ring
		return false
	}
	return !t.Known() || size > longestUsual && !container.InHeader(t)
}

// holdsRecords reports whether there is a run of records inside what passes for
// one, as a damaged size or a stray byte before a true header makes it.
func (f *framer) holdsRecords(r perfdata.Record) bool {
	enough, beforeEnd := 3, 3
	if f.stream.layout.byteOrder().Uint16(r[4:])&framing.UnusedMisc != 0 { // its header looks like garbage already
		enough, beforeEnd = 2, 1
	}
	for at := 1; at+perfdata.HeaderSize <= len(r); at++ {
		if mayBeKnown(r[at:]) && f.startsRun(r[at:], enough, beforeEnd, true) == yes {
			return true
		}
	}
	return false
}

// mayBeKnown is a quick test of a header in either byte order: known types take one byte.
func mayBeKnown(header []byte) bool { return header[1]|header[2] == 0 && header[0]|header[3] != 0 }

// startsRun asks for enough records in a row, or for beforeEnd of them and then text or the end.
func (f *framer) startsRun(data []byte, enough, beforeEnd int, ended bool) verdict {
	for n := range enough {
		t, size := f.header(data)
		short := size > len(data) && (t == 0 || t.Known())
		switch {
		case short && !ended:
			return undecided
		case n >= beforeEnd && (short || size == bad && isText(data[:perfdata.HeaderSize])):
			return yes
		case short || size == bad || !t.Known() || !f.wellFormed(t, data[:size]):
			return no
		case t == perfdata.TypeAuxtrace && size == 48 || t == perfdata.TypeTracingData && size <= 16:
			return yes // the successor lies behind a payload of any length
		}
		data = data[size:]
	}
	return yes
}

// wellFormed is stricter than check, since it is asked about every byte of a gap.
func (f *framer) wellFormed(t perfdata.Type, r perfdata.Record) bool {
	misc := f.stream.layout.byteOrder().Uint16(r[4:])
	if misc&framing.UnusedMisc != 0 || misc != 0 && !t.FromKernel() && t != perfdata.TypeBuildID || f.inner && isCompressed(t) {
		return false
	}
	if !container.InHeader(t) {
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
	// A gap no longer than a header held no compressed bytes.
	skipped := f.offset - g.start
	if g.binary && !atEnd && f.onGap != nil && skipped > perfdata.HeaderSize {
		defer f.onGap()
	}
	if g.reported || cut && s.cutReported || s.log.overflows() {
		return
	}
	where := ""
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
