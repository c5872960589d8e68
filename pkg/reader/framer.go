package reader

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/framing"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// maxType is above every tool's record types: simpleperf's start at 32768.
// Text and random bytes nearly always read as a larger one.
const maxType = 1<<16 - 1

var (
	// errStarved means that a source has no bytes now, but may have later.
	errStarved = errors.New("starved")
	// errCompressed means that the next record is a compressed one.
	errCompressed = errors.New("compressed")
	// errGap means that the records so far are to be used before a gap is skipped.
	errGap = errors.New("gap")
)

// A framer cuts a sequence of bytes into records, straight in a batch's storage.
type framer struct {
	stream *Stream
	src    io.Reader
	carry  []byte // read from src, but not yet framed
	offset int64  // of the first byte not yet framed
	end    int64  // where src should end, or -1
	srcEOF bool

	// inner is set for decompressed bytes, whose offsets mean nothing to users.
	inner bool
	// passCompressed hands out COMPRESSED records instead of stopping at one.
	passCompressed bool
	gap            gap   // open while looking for the next plausible record
	skipped        int64 // in all gaps
	// onGap, if set, hears of each skipped range that may have held records.
	onGap   func()
	offsets []int64 // with passCompressed: where each record of the batch began
	// cutRecord is, with passCompressed, the start of a COMPRESSED record that the source ends in.
	cutRecord perfdata.Record
	scratch   []byte
}

func newFramer(s *Stream, src io.Reader) framer { return framer{stream: s, src: src, end: -1} }

// read serves the carry before the source.
func (f *framer) read(p []byte) (int, error) {
	if len(f.carry) > 0 {
		n := copy(p, f.carry)
		f.carry = f.carry[:copy(f.carry, f.carry[n:])]
		return n, nil
	}
	return f.readSource(p)
}

func (f *framer) readSource(p []byte) (int, error) {
	if f.srcEOF {
		return 0, io.EOF
	}
	n, err := f.src.Read(p)
	if !f.inner {
		f.stream.read.Add(int64(n))
	}
	f.srcEOF = errors.Is(err, io.EOF)
	switch {
	case f.srcEOF && n > 0:
		return n, nil
	case err != nil && !f.srcEOF && !errors.Is(err, errStarved):
		return n, fmt.Errorf("%s: offset %d: %w", f.stream.name, f.offset, err)
	}
	return n, err
}

// unread takes back the bytes of b from framed on.
func (f *framer) unread(b *perfdata.Batch, framed int) {
	f.carry = slices.Insert(f.carry, 0, b.Data[framed:]...)
	b.Data = b.Data[:framed]
}

// fill appends records to b. It returns nil when b is full or, in a live
// stream, holds a round; otherwise io.EOF, errStarved, errCompressed or a failure.
// Bytes that are skipped stay in b.Data, between its records.
func (f *framer) fill(b *perfdata.Batch) error {
	framed, first := len(b.Data), len(b.Records)
	for {
		n, readErr := f.read(b.Data[len(b.Data):cap(b.Data)])
		b.Data = b.Data[:len(b.Data)+n]
		ended := errors.Is(readErr, io.EOF)
		var need int
		var err error
		framed, need, err = f.scan(b, framed, ended)
		switch {
		case errors.Is(err, errGap):
			f.unread(b, framed)
			return nil
		case err == nil && ended:
			return f.checkEnd()
		case err == nil:
			err = readErr
		}
		tooBig := framed+need > cap(b.Data)
		if err != nil || tooBig && len(b.Records) > 0 || f.completesRound(b.Records[first:]) {
			f.unread(b, framed)
			return err
		}
		if tooBig && framed > 0 { // all that came before was skipped
			b.Data, framed = b.Data[:copy(b.Data, b.Data[framed:])], 0
		}
		if f.gap.open && len(b.Records) == 0 { // room to skip much between such moves
			b.Data = slices.Grow(b.Data, max(2*lookahead-len(b.Data), 0))
		}
		first = max(first, len(b.Records)-1)
		if len(b.Data) == cap(b.Data) { // grow by what was read, not by what a header claims
			b.Data = slices.Grow(b.Data, min(need-len(b.Data), len(b.Data)))
		}
	}
}

func (f *framer) completesRound(records []perfdata.Timed) bool {
	return f.stream.order == perfdata.OrderLive && slices.ContainsFunc(records, func(t perfdata.Timed) bool {
		// A compressed record may hold the marker.
		return t.Record.Type() == perfdata.TypeFinishedRound || isCompressed(t.Record.Type())
	})
}

func isCompressed(t perfdata.Type) bool {
	return t == perfdata.TypeCompressed || t == perfdata.TypeCompressed2
}

func (f *framer) checkEnd() error {
	if f.offset < f.end {
		f.stream.log.damage(f.stream.name, f.offset, malformed("the file shrank by %d bytes while it was read", f.end-f.offset), remedyCopy)
		f.end = -1
	}
	return io.EOF
}

// bad stands in for a size when the bytes are no record.
const bad = -1

// scan frames the records in b.Data from offset at. It returns where it
// stopped and how many bytes it needs from there. If the source has ended, it
// stops only at the end or for an error.
func (f *framer) scan(b *perfdata.Batch, at int, ended bool) (framed, need int, err error) {
	s, l := f.stream, &f.stream.layout
	for {
		if f.gap.open {
			if f.passCompressed && len(b.Records) > 0 {
				return at, 0, errGap
			}
			n, err := f.resync(b.Data[at:], ended)
			if at += n; err != nil || f.gap.open {
				return at, lookahead, err
			}
		}
		if !l.bigEndian && !f.passCompressed && !l.stale {
			from := at
			at = l.scanSamples(b, at)
			f.offset += int64(at - from)
		}
		data := b.Data[at:]
		t, size := f.measure(data)
		switch {
		case size == bad || isCompressed(t) && f.inner:
			f.startGap(data, false)
			continue
		case isCompressed(t) && !f.passCompressed:
			return at, size, errCompressed
		case size > len(data) && ended && len(data) > 0:
			f.startGap(data, true)
			continue
		case size > len(data):
			return at, size, nil
		case mayHideRecords(t, size) && f.holdsRecords(data[:size]):
			f.startGap(data, false)
			continue
		case !container.InHeader(t):
			l.refresh()
		}
		r := perfdata.Record(data[:size:size])
		native, time, ok := f.check(r)
		if !ok {
			f.startGap(data, false)
			continue
		}
		if l.bigEndian {
			copy(r, native)
		}
		if time == framing.NoTime {
			time = l.place(t)
		}
		if time != 0 {
			l.last = time
		}
		if native == nil {
			r = nil
		} else if !t.FromKernel() {
			if r, err = s.admit(r, f.position()); err != nil {
				return at, size, err
			}
		}
		if r != nil {
			b.Records = append(b.Records, perfdata.Timed{Time: time, Record: r})
			l.noteIDs(b.Records[len(b.Records)-1:])
			if f.passCompressed {
				f.offsets = append(f.offsets, f.offset)
			}
		}
		at, f.offset = at+size, f.offset+int64(size)
	}
}

// scanSamples is scan's fast way through what nearly all records are.
func (l *layout) scanSamples(b *perfdata.Batch, at int) int {
	first, size := len(b.Records), 0
	if b.Records, size = l.checker.AppendSamples(b.Records, b.Data[at:]); size > 0 {
		l.noteIDs(b.Records[first:])
		l.last = b.Records[len(b.Records)-1].Time
	}
	return at + size
}

// header returns the type of the record that data starts with, and the size
// that it states, or bad. Too little for a header is type 0, and needs HeaderSize.
func (f *framer) header(data []byte) (perfdata.Type, int) {
	if len(data) < perfdata.HeaderSize {
		return 0, perfdata.HeaderSize
	}
	t, size := perfdata.Record(data).Type(), perfdata.Record(data).Size()
	if f.stream.layout.bigEndian {
		t, size = perfdata.Type(binary.BigEndian.Uint32(data)), int(binary.BigEndian.Uint16(data[6:]))
	}
	if t == 0 || t > maxType || size < perfdata.HeaderSize {
		return t, bad
	}
	return t, size
}

// measure is header, but counts a payload too as soon as data tells of it.
func (f *framer) measure(data []byte) (perfdata.Type, int) {
	t, size := f.header(data)
	if size > len(data) || t != perfdata.TypeTracingData && t != perfdata.TypeAuxtrace {
		return t, size
	}
	var payload uint64
	switch order := f.stream.layout.byteOrder(); {
	case t == perfdata.TypeTracingData && size >= perfdata.HeaderSize+4:
		payload = uint64(order.Uint32(data[perfdata.HeaderSize:]))
	case t == perfdata.TypeAuxtrace && size >= perfdata.HeaderSize+8:
		payload = order.Uint64(data[perfdata.HeaderSize:])
	}
	limit := uint64(maxPayload)
	if f.inner || f.stream.wrapped {
		limit = maxExpanded
	}
	if payload > limit {
		f.stream.log.warn(f.stream.name, f.position(), fmt.Errorf("a %v record claims more than the limit of %d MiB", t, limit>>20))
		return t, bad
	}
	if f.end >= 0 && int64(payload) > 2*lookahead && int64(payload) > f.end-f.offset && !f.stream.cutReported {
		return t, bad // there is no need to read to the end to know
	}
	return t, size + int(payload)
}

// check validates a whole record without changing it, and returns it in
// little-endian form: nil if it has none, and so is to be left out.
func (f *framer) check(r perfdata.Record) (native perfdata.Record, time uint64, ok bool) {
	l := &f.stream.layout
	if l.bigEndian {
		f.scratch = append(f.scratch[:0], r...)
		r = f.scratch
		framing.SwapHeader(r)
		if !l.checker.SwapBody(r[:r.Size()], l.cpus) {
			if r.Type().FromKernel() && r.Type().Known() {
				return nil, 0, false
			}
			if !f.gap.open {
				f.stream.log.warn(f.stream.name, f.position(), fmt.Errorf("%v records that cannot be converted from big-endian are left out", r.Type()))
			}
			return nil, 0, true
		}
	}
	time, ok = l.checker.Check(r)
	return r, time, ok
}

// position is the offset in the file to name in a message.
func (f *framer) position() int64 {
	if f.inner {
		return f.stream.compressed.offset
	}
	return f.offset
}
