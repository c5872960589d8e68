package reader

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// outerBatchSize holds any one COMPRESSED record.
const outerBatchSize = 64 << 10

// A compressedStream replaces COMPRESSED records by the records they hold,
// each at the point where its last byte arrives. That keeps them in order with
// the plain records, such as FINISHED_ROUND, that lie between.
type compressedStream struct {
	stream   *Stream
	outer    perfdata.Batch
	next     int // index in outer
	outerErr error
	offset   int64 // of the compressed record being read
	inflater inflater
	inner    framer
	feeding  bool // the inflater may have output
	// broken is set when compressed bytes were lost. What follows refers back
	// to them, so nothing can be trusted before the start of a new frame.
	broken bool
}

func newCompressedStream(s *Stream) *compressedStream {
	c := &compressedStream{stream: s, outer: perfdata.Batch{Data: make([]byte, 0, outerBatchSize)}}
	c.inner = newFramer(s, &c.inflater)
	c.inner.inner = true
	s.outer.passCompressed = true
	s.outer.onGap = func() { c.abandon(malformed("compressed data may have been lost here")) }
	return c
}

// fill appends records to b, like framer.fill.
func (c *compressedStream) fill(b *perfdata.Batch) error {
	for {
		if c.feeding {
			before := len(b.Records)
			err := c.inner.fill(b)
			if err == nil {
				return nil
			}
			c.feeding = false
			if errors.Is(err, errTooMuchGarbage) {
				c.giveUp()
			} else if !errors.Is(err, errStarved) && !errors.Is(err, io.EOF) {
				return err
			}
			if c.inflater.failure != nil {
				c.abandon(malformed("the compressed data is damaged (%v)", c.inflater.failure))
			}
			if c.inner.completesRound(b.Records[before:]) {
				return nil
			}
		}
		if c.next == len(c.outer.Records) {
			if err := c.readOuter(); err != nil {
				return err
			}
			continue
		}
		t := c.outer.Records[c.next]
		if isCompressed(t.Record.Type()) {
			c.offset = c.stream.outer.offsets[c.next]
			c.feed(t.Record)
		} else if !appendCopy(b, t) {
			return nil
		}
		c.next++
		if c.stream.order == perfdata.OrderLive && t.Record.Type() == perfdata.TypeFinishedRound {
			return nil
		}
	}
}

// readOuter returns io.EOF only once the last of the inner records is out.
func (c *compressedStream) readOuter() error {
	switch outer := &c.stream.outer; {
	case c.outerErr == nil:
		c.outer.Data, c.outer.Records, outer.offsets, c.next = c.outer.Data[:0], c.outer.Records[:0], outer.offsets[:0], 0
		c.outerErr = outer.fill(&c.outer)
	case errors.Is(c.outerErr, io.EOF) && outer.cutRecord != nil: // it may hold whole blocks
		c.offset = outer.offset - int64(len(outer.cutRecord))
		c.feed(outer.cutRecord)
		outer.cutRecord = nil
	case errors.Is(c.outerErr, io.EOF) && !c.inflater.ended:
		if !c.inflater.end() && !c.stream.cutReported {
			c.stream.log.damage(c.stream.name, c.offset, malformed("the compressed data is cut off inside a block, whose records are lost"), remedyCopy)
			c.stream.cutReported = true
		}
		c.feeding = true
	default:
		return c.outerErr
	}
	return nil
}

// appendCopy reports false if b has records and no room for t.
func appendCopy(b *perfdata.Batch, t perfdata.Timed) bool {
	at := len(b.Data)
	if at > 0 && at+len(t.Record) > cap(b.Data) {
		return false
	}
	b.Data = append(b.Data, t.Record...)
	b.Records = append(b.Records, perfdata.Timed{Time: t.Time, Record: b.Data[at:len(b.Data):len(b.Data)]})
	return true
}

// feed takes a compressed record, or the start of one.
func (c *compressedStream) feed(r perfdata.Record) {
	payload := r[perfdata.HeaderSize:]
	if r.Type() == perfdata.TypeCompressed2 {
		if len(payload) < 8 {
			return
		}
		size, room := binary.LittleEndian.Uint64(payload), uint64(r.Size()-perfdata.HeaderSize-8)
		if payload = payload[8:]; size <= room && room-size < 8 {
			payload = payload[:min(size, uint64(len(payload)))]
		} else if len(r) == r.Size() {
			c.stream.log.warn(c.stream.name, c.offset, errors.New("a COMPRESSED2 record misstates the size of its data, "+
				"as some versions of perf do; the record's own size is used"))
		}
	}
	if c.broken && !bytes.HasPrefix(payload, []byte(zstdMagic)) {
		return
	}
	c.broken, c.feeding = false, true
	c.inflater.feed(payload)
}

// abandon drops the current frame and the record that it left unfinished.
func (c *compressedStream) abandon(cause error) {
	c.inflater.reset()
	if !c.broken {
		c.stream.log.damage(c.stream.name, c.offset, malformed("%v: the records from here to the next zstd frame are lost, "+
			"and perf record writes one frame per file", cause), remedyCopy)
	}
	c.broken = true
	c.inner.carry, c.inner.srcEOF = c.inner.carry[:0], false
	c.inner.gap = gap{open: true, start: c.inner.offset, reported: true}
}

// giveUp ends a stream that could take any time to skip through.
func (c *compressedStream) giveUp() {
	c.stream.log.damage(c.stream.name, c.offset, malformed("the compressed data holds more than the limit of %d MiB that is no record, "+
		"so the rest is not read", maxExpanded>>20), remedyCopy)
	c.inflater.reset()
	c.inflater.ended, c.next, c.outerErr, c.stream.outer.cutRecord = true, len(c.outer.Records), io.EOF, nil
}
