package reader

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/framing"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// readEvents starts the session from a file's attrs or, if those are damaged, from their copy.
func (r *Recording) readEvents(h *headerReader) (err error) {
	spare, budget, at := *h, h.budget, int64(h.header.Attrs.Offset&math.MaxInt64)
	var mismatch error
	if r.Session, err = h.events(); err == nil {
		_, mismatch = r.Session.Decoder()
	}
	if err != nil || mismatch != nil {
		if copied := spare.copiedEvents(); copied != nil {
			r.log.damage(h.name, at, fmt.Errorf("the attrs are damaged, so their copy in EVENT_DESC is used: %w", cmp.Or(err, mismatch)), remedyCopy)
			r.Session, h.budget, err = copied, budget, nil
		}
	}
	if err != nil {
		return fatal(h.name, at, fmt.Errorf("without its attrs no record can be read: %w", err), remedyCopy)
	}
	for i := range r.Session.Events {
		if fault := mend(&r.Session.Events[i].Attr); fault != nil {
			r.log.damage(h.name, at, fault, remedyCopy)
		}
	}
	return nil
}

func (h *headerReader) events() (*perfdata.Session, error) {
	entrySize, attrs := h.header.AttrEntrySize, h.header.Attrs
	if entrySize <= container.SectionSize || attrs.Size < entrySize || attrs.Size/entrySize > codec.MaxEvents {
		return nil, malformed("%d bytes of attrs, %d bytes each (the limit is %d events)", attrs.Size, entrySize, codec.MaxEvents)
	}
	table, err := h.read(attrs)
	if err != nil {
		return nil, err
	}
	s, idsLeft := &perfdata.Session{}, uint64(maxIDs)
	for ; uint64(len(table)) >= entrySize; table = table[entrySize:] {
		idsAt := entrySize - container.SectionSize
		if h.order == binary.BigEndian {
			framing.SwapAttr(table[:idsAt])
		}
		attr, _, err := perfdata.ParseAttr(table[:idsAt])
		if err != nil {
			return nil, err
		}
		where := h.section(table[idsAt:])
		if where.Size/8 > idsLeft {
			return nil, errTooManyEvents
		}
		idsLeft -= where.Size / 8
		raw, err := h.read(where)
		if err != nil {
			return nil, fmt.Errorf("the ids of event %d: %w", len(s.Events), err)
		}
		ids := make([]uint64, len(raw)/8)
		for i := range ids {
			ids[i] = h.order.Uint64(raw[8*i:])
		}
		s.Events = append(s.Events, perfdata.Event{Attr: attr, IDs: ids})
	}
	return s, nil
}

// copiedEvents returns the attrs and ids in EVENT_DESC, or nil if they are of no use.
func (h *headerReader) copiedEvents() *perfdata.Session {
	entry := container.Section{Offset: h.header.Data.Offset + h.header.Data.Size, Size: container.SectionSize}
	for f := range perfdata.FeatureEventDesc {
		if h.header.Has(f) {
			entry.Offset += container.SectionSize
		}
	}
	b, err := h.read(entry)
	if err == nil {
		b, err = h.read(h.section(b))
	}
	if err != nil || !h.header.Has(perfdata.FeatureEventDesc) {
		return nil
	}
	if h.order == binary.BigEndian {
		framing.SwapFeature(perfdata.FeatureEventDesc, b, 0)
	}
	s, c, ids := &perfdata.Session{}, codec.Cursor{Rest: b}, uint64(0)
	for n, size := c.U32(), uint64(c.U32()); n > 0; n-- {
		attr, _, err := perfdata.ParseAttr(c.Bytes(size))
		count := uint64(c.U32())
		c.Text()
		words := perfdata.Words(c.Array(count, 8))
		if ids += count; err != nil || c.Short || ids > maxIDs || len(s.Events) == codec.MaxEvents {
			return nil
		}
		s.Events = append(s.Events, perfdata.Event{Attr: attr, IDs: words.Values()})
	}
	if _, err := s.Decoder(); err != nil || len(s.Events) == 0 {
		return nil
	}
	return s
}

// mend changes what no recorder writes in an attr, and perf refuses a recording for.
func mend(a *perfdata.Attr) (fault error) {
	if a.SampleType.Has(perfdata.SampleRead) && a.ReadFormat&perfdata.ReadID == 0 {
		a.ReadFormat |= perfdata.ReadID
		fault = malformed("an attr asks for counts in its samples but not for their ids, which perf always records; it is read as if it did")
	}
	if a.Type == perfdata.PMUTracepoint && a.Config > math.MaxInt32 {
		fault = malformed("an attr has the tracepoint number %#x, which no kernel gives out; only its low 16 bits are kept", a.Config)
		a.Config &= math.MaxUint16
	}
	return fault
}
