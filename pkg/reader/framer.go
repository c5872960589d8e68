package reader

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

const (
	// maxType is above every tool's record types: simpleperf's start at 32768.
	// Text and random bytes nearly always read as a larger one.
	maxType = 1<<16 - 1
	// maxPayload is the limit on one AUXTRACE or TRACING_DATA payload.
	maxPayload = 1 << 30
	// maxInnerPayload is that limit inside compressed data, where no known
	// writer puts one and a few bytes could stand for a gigabyte.
	maxInnerPayload = 16 << 20
)

var (
	// errStarved means that a source has no bytes now, but may have later.
	errStarved = errors.New("starved")
	// errCompressed means that the next record is a compressed one.
	errCompressed = errors.New("compressed")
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
	skip           *gap // set while looking for the next plausible record
	// onGap, if set, hears of each skipped range that may have held records.
	onGap   func()
	offsets []int64 // with passCompressed: where each record of the batch began
	scratch []byte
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
func (f *framer) fill(b *perfdata.Batch) error {
	framed, first := len(b.Data), len(b.Records)
	for {
		if f.skip != nil {
			if err := f.resync(); err != nil {
				return err
			}
		}
		n, readErr := f.read(b.Data[len(b.Data):cap(b.Data)])
		b.Data = b.Data[:len(b.Data)+n]
		var need int
		var err error
		framed, need, err = f.scan(b, framed)
		ended := errors.Is(readErr, io.EOF)
		switch {
		case err == nil && (need == bad || ended && framed < len(b.Data)):
			f.unread(b, framed)
			f.startGap(need != bad)
			if f.passCompressed && len(b.Records) > first {
				return nil // the records before a gap are to be used before it is known of
			}
			continue
		case err == nil && ended:
			return f.checkEnd()
		case err == nil:
			err = readErr
		}
		tooBig := framed+need > cap(b.Data)
		if err != nil || tooBig && framed > 0 || f.completesRound(b.Records[first:]) {
			f.unread(b, framed)
			return err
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
// stopped and how many bytes the record there needs, or bad.
func (f *framer) scan(b *perfdata.Batch, at int) (framed, need int, err error) {
	s, l := f.stream, &f.stream.layout
	for {
		if !l.bigEndian && !f.passCompressed && len(l.added) == 0 {
			from := at
			at = l.scanSamples(b, at)
			f.offset += int64(at - from)
		}
		data := b.Data[at:]
		t, size := f.measure(data, f.offset)
		if size == bad || size > len(data) {
			return at, size, nil
		}
		if isCompressed(t) && !f.passCompressed {
			if f.inner {
				return at, bad, nil
			}
			return at, size, errCompressed
		}
		if t.FromKernel() && len(l.added) > 0 {
			if err := s.refreshLayout(f.position()); err != nil {
				return at, size, err
			}
		}
		r := perfdata.Record(data[:size:size])
		native, time, ok := f.check(r)
		if !ok {
			return at, bad, nil
		}
		if l.bigEndian {
			copy(r, native)
		}
		if time == perfdata.NoTime {
			time = l.place(t)
		}
		if time != 0 {
			l.last = time
		}
		if native != nil && (t.FromKernel() || s.admit(r, f.position())) {
			b.Records = append(b.Records, perfdata.Timed{Time: time, Record: r})
			if f.passCompressed {
				f.offsets = append(f.offsets, f.offset)
			}
		}
		at, f.offset = at+size, f.offset+int64(size)
	}
}

// scanSamples is scan's fast way through what nearly all records are.
func (l *layout) scanSamples(b *perfdata.Batch, at int) int {
	var size int
	if b.Records, size = l.decoder.AppendSamples(b.Records, b.Data[at:]); size > 0 {
		l.last = b.Records[len(b.Records)-1].Time
	}
	return at + size
}

// measure returns the type of the record that data starts with, and its length
// as far as data tells: at least what is needed to tell more, or bad.
func (f *framer) measure(data []byte, offset int64) (perfdata.Type, int) {
	if len(data) < perfdata.HeaderSize {
		return 0, perfdata.HeaderSize
	}
	var order binary.ByteOrder = binary.LittleEndian
	if f.stream.layout.bigEndian {
		order = binary.BigEndian
	}
	t, size := perfdata.Type(order.Uint32(data)), int(order.Uint16(data[6:]))
	if t == 0 || t > maxType || size < perfdata.HeaderSize {
		return t, bad
	}
	var payload uint64
	switch {
	case size > len(data):
	case t == perfdata.TypeTracingData && size >= perfdata.HeaderSize+4:
		payload = uint64(order.Uint32(data[perfdata.HeaderSize:]))
	case t == perfdata.TypeAuxtrace && size >= perfdata.HeaderSize+8:
		payload = order.Uint64(data[perfdata.HeaderSize:])
	}
	if payload > maxPayload || f.inner && payload > maxInnerPayload || payload > 0 && f.end >= 0 && int64(payload) > f.end-offset {
		return t, bad
	}
	return t, min(size+int(payload), math.MaxInt32)
}

// check validates a whole record without changing it, and returns it in
// little-endian form: nil if it has none, and so is to be left out.
func (f *framer) check(r perfdata.Record) (native perfdata.Record, time uint64, ok bool) {
	l := &f.stream.layout
	if l.bigEndian {
		f.scratch = append(f.scratch[:0], r...)
		r = f.scratch
		r.SwapHeader()
		if !l.decoder.SwapBody(r[:r.Size()], l.cpus) {
			if r.Type().FromKernel() && r.Type().Known() {
				return nil, 0, false
			}
			if f.skip == nil {
				f.stream.log.warn(f.stream.name, f.position(), fmt.Errorf("%v records that cannot be converted from big-endian are left out", r.Type()), "")
			}
			return nil, 0, true
		}
	}
	time, ok = l.decoder.Check(r)
	return r, time, ok
}

// position is the offset in the file to name in a message.
func (f *framer) position() int64 {
	if f.inner {
		return f.stream.compressed.offset
	}
	return f.offset
}
