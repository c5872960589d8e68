package reader

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// defaultBatchSize is used for a batch that has no storage yet.
const defaultBatchSize = 256 << 10

// A Stream is the records of one file or pipe, in the order they were stored.
// Different streams may be read concurrently.
type Stream struct {
	name  string
	order perfdata.Order
	log   damageLog
	read  *atomic.Int64
	rings atomic.Int64 // how many ring buffers its ID_INDEX records tell of

	wrapped     bool // in gzip or zstd, as a whole
	cutReported bool // so what its early end leaves unfinished needs no message

	layout     layout
	outer      framer
	compressed *compressedStream // from the first COMPRESSED record on
	peeked     perfdata.Batch    // read while opening, and not yet handed out
	ahead      *readAhead
	among      int // how many streams its recording has
}

func (r *Recording) addStream(name string, src io.Reader, byteOrder binary.ByteOrder, order perfdata.Order) (*Stream, error) {
	layout, err := newLayout(r.Session, byteOrder == binary.BigEndian)
	if err != nil {
		return nil, fatal(name, -1, err, remedyIdentifier)
	}
	s := &Stream{name: name, order: order, read: &r.read, layout: layout, wrapped: r.wrapped}
	s.outer = newFramer(s, src)
	r.Streams = append(r.Streams, s)
	return s, nil
}

// sibling returns another stream of the same recording.
func (s *Stream) sibling(name string, src io.Reader, order perfdata.Order) *Stream {
	n := &Stream{name: name, order: order, read: s.read, layout: s.layout}
	n.layout.last, n.layout.events = 0, slices.Clip(n.layout.events)
	n.outer = newFramer(n, src)
	return n
}

// Name returns the path of the stream's file, or the recording's name.
func (s *Stream) Name() string { return s.name }

// Order returns what the stream promises about the times of its records.
func (s *Stream) Order() perfdata.Order { return s.order }

// ReadBatch replaces b's contents with the next records, at least one, or
// returns io.EOF. It reads about cap(b.Data) bytes, but from a live stream no
// further than it must to complete a round. COMPRESSED records are replaced by
// what they hold. The records live until b is filled again.
func (s *Stream) ReadBatch(b *perfdata.Batch) error {
	if len(s.peeked.Records) > 0 {
		*b, s.peeked = s.peeked, perfdata.Batch{}
		return nil
	}
	if s.ahead == nil && s.compressed != nil && s.order != perfdata.OrderLive {
		s.ahead = startReadAhead(s.fill, cap(b.Data), s.among)
	}
	if s.ahead != nil {
		return s.ahead.next(b)
	}
	return s.fill(b)
}

func (s *Stream) fill(b *perfdata.Batch) error {
	if cap(b.Data) == 0 {
		b.Data = make([]byte, 0, defaultBatchSize)
	}
	b.Data, b.Records = b.Data[:0], b.Records[:0]
	var err error
	if s.compressed == nil {
		if err = s.outer.fill(b); errors.Is(err, errCompressed) {
			s.compressed = newCompressedStream(s)
		}
	}
	if s.compressed != nil {
		err = s.compressed.fill(b)
	}
	if len(b.Records) > 0 && errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// inspectStart gives up on the rounds of a file that was written backward or
// has its prologue at the end (--tail-synthesize), so that all untimed
// sideband can be moved to the front.
func (s *Stream) inspectStart() error {
	if err := s.fill(&s.peeked); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	first := slices.IndexFunc(s.peeked.Records, func(t perfdata.Timed) bool {
		return t.Record.Type().FromKernel() || t.Record.Type() == perfdata.TypeFinishedInit
	})
	if first >= 0 && s.peeked.Records[first].Time != 0 || writesBackward(s.layout.events) {
		s.order = perfdata.OrderNone
	}
	return nil
}

func (s *Stream) close() {
	if s.ahead != nil {
		s.ahead.stop()
		s.ahead = nil
	}
	if s.compressed != nil {
		s.compressed.inflater.close()
	}
}
