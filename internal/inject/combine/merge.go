// Package combine makes one recording of several: those of one machine, or a
// host's and its guests'.
//
// A [Union] is the combined header. Its events all carry their id first in a
// sample and last in any other record, so that any layouts can stand side by
// side. A [Recoder] moves one recording's records into those layouts, and
// [Merge] puts the results in order. Memory follows the number of recordings
// that overlap in time: each is opened only when its turn comes.
package combine

import (
	"errors"
	"fmt"
	"io"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/pkg/ordered"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Part is one recording's share of a merge.
type Part struct {
	// From is the time at which the part is opened and its prologue comes. With
	// 0 that is part of the result's prologue.
	From uint64
	Open func() (*Start, error)
	// Prologue and Record append to b what stands for a record, if anything.
	// Record may change t's time, keeping the order. Prologue may be nil.
	Prologue func(b []byte, r perfdata.Record) ([]byte, error)
	Record   func(b []byte, t *perfdata.Timed) ([]byte, error)
}

// A Merged is the records of all parts, as a flow.Source. It must be closed.
type Merged struct {
	*ordered.Merger
	session *perfdata.Session
	feeds   []*feed
}

// Merge merges parts. Of records with equal times, an earlier part's come first.
func Merge(session *perfdata.Session, parts []Part) *Merged {
	m := &Merged{session: session}
	for _, p := range parts {
		m.feeds = append(m.feeds, &feed{Part: p})
	}
	m.Merger = ordered.New(m.feeds)
	return m
}

// Session returns the combined header.
func (m *Merged) Session() *perfdata.Session { return m.session }

// Close closes the parts that are still open.
func (m *Merged) Close() {
	for _, f := range m.feeds {
		f.close()
	}
	_ = m.Merger.Close() // its spill file was only scratch
}

var _ flow.Source = (*Merged)(nil)

// batchSize is about how many bytes a feed hands over at a time.
const batchSize = 256 << 10

// A feed is a part as an ordered.Source. Its records are in order already, so
// it ends each batch with the two markers that release all of it.
type feed struct {
	Part
	start     *Start
	unread    []perfdata.Timed
	now       uint64
	announced bool
	ended     bool
}

func (*feed) Order() perfdata.Order { return perfdata.OrderLive }

func (f *feed) ReadBatch(b *perfdata.Batch) (err error) {
	b.Data, b.Records = b.Data[:0], b.Records[:0]
	switch {
	case f.ended:
		*b = perfdata.Batch{}
		return io.EOF
	case !f.announced && f.From > 0:
		// A marker with a time waits its turn like any record.
		f.announced, b.Records = true, append(b.Records, perfdata.Timed{Time: f.From, Record: container.FinishedRound})
	case f.start == nil:
		err = f.open(b)
	default:
		err = f.fill(b)
	}
	b.Records = append(b.Records, perfdata.Timed{Record: container.FinishedRound}, perfdata.Timed{Record: container.FinishedRound})
	return err
}

func (f *feed) open(b *perfdata.Batch) (err error) {
	if f.start, err = f.Open(); err != nil {
		return err
	}
	f.now = f.From
	for i := 0; f.Prologue != nil && i < len(f.start.Prologue); i++ {
		data, err := f.Prologue(b.Data, f.start.Prologue[i])
		if err != nil {
			return fmt.Errorf("%s: %w", f.start.Name, err)
		}
		f.add(b, data)
	}
	f.start.Prologue = nil
	return nil
}

func (f *feed) add(b *perfdata.Batch, data []byte) {
	if len(data) > len(b.Data) {
		b.Records = append(b.Records, perfdata.Timed{Time: f.now, Record: data[len(b.Data):len(data):len(data)]})
	}
	b.Data = data
}

// fill stops at the end of a round, after which a live recording may make it wait.
func (f *feed) fill(b *perfdata.Batch) (err error) {
	for len(b.Data) < batchSize {
		if len(f.unread) == 0 {
			if f.unread, err = f.start.Next(); errors.Is(err, io.EOF) {
				f.close()
				return nil
			} else if err != nil {
				return err
			}
		}
		t := &f.unread[0]
		if f.unread = f.unread[1:]; container.IsMarker(t.Record.Type()) {
			break
		}
		data, err := f.Record(b.Data, t)
		if err != nil {
			return fmt.Errorf("%s: %w", f.start.Name, err)
		}
		if t.Time != 0 { // one without keeps its place
			f.now = t.Time
		}
		f.add(b, data)
	}
	return nil
}

func (f *feed) close() {
	if f.start != nil {
		f.start.Close()
	}
	f.start, f.unread, f.ended = nil, nil, true
}
