package combine

import (
	"encoding/binary"
	"fmt"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/framing"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Recoder moves one recording's records into the union's layouts.
type Recoder struct {
	// Decoded is the record that Decode was last given.
	Decoded
	From *flow.Header
	// Index is the recording's own ID_INDEX.
	Index map[uint64]perfdata.IDEntry
	// Events has the union's index for each of the recording's events.
	Events []int
	// MapID returns the union's id for an id of one of the recording's events,
	// as the current record uses it. The id is 0 if the record has none.
	MapID func(event int, id uint64) uint64

	union    *Union
	counters []perfdata.Counter
}

// Append adds a recording's events as new ones, which have no ids yet.
func (u *Union) Append(s *Start) (*Recoder, error) { return u.recoder(s, false) }

func (u *Union) recoder(s *Start, share bool) (*Recoder, error) {
	if err := s.CheckTimes(); err != nil {
		return nil, err
	}
	events, err := u.add(s.Session(), share)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Name, err)
	}
	return &Recoder{From: s.Header, Index: s.IDIndex(), Events: events, union: u}, nil
}

// Decode takes a record, and reports whether it is one that Encode can write.
func (r *Recoder) Decode(record perfdata.Record) bool {
	return r.Decoded.Decode(r.From.Decoder, record)
}

// Encode appends the decoded record, which it may change, with its ids mapped.
func (r *Recoder) Encode(b []byte) ([]byte, error) {
	from, to := &r.From.Events[r.Event].Attr, &r.union.Session.Events[r.Events[r.Event]].Attr
	r.mapBody(from)
	if !r.Fields.Has(perfdata.SampleCPU) && to.SampleType.Has(perfdata.SampleCPU) {
		r.CPU = r.CPUOf(r.ID)
	}
	if r.IsSample() {
		r.complete(from, to)
	}
	if r.Fields.Has(perfdata.SampleStreamID) {
		r.StreamID = r.mapOther(r.StreamID)
	}
	r.ID = r.MapID(r.Event, r.ID)
	return r.Append(b, to)
}

// CPUOf returns the CPU on which an id was opened, or -1.
func (r *Recoder) CPUOf(id uint64) int32 {
	if e, ok := r.Index[id]; ok && framing.IsCPU(int32(e.CPU)) {
		return int32(e.CPU)
	}
	return -1
}

// complete fills in what the union's layout has and the sample lacks.
func (r *Recoder) complete(from, to *perfdata.Attr) {
	if !r.Fields.Has(perfdata.SamplePeriod) {
		r.Period = from.SamplePeriod
	}
	if !r.Fields.Has(perfdata.SampleCallchain) && r.Fields.Has(perfdata.SampleIP) {
		r.SetLeafChain()
	}
	// RAW data starts with its tracepoint's number, in its writer's byte order.
	if from.Config != to.Config && len(r.Raw) >= 2 {
		if le.Uint16(r.Raw) == uint16(from.Config) {
			le.PutUint16(r.Raw, uint16(to.Config))
		} else {
			binary.BigEndian.PutUint16(r.Raw, uint16(to.Config))
		}
	}
}

// mapOther maps an id that need not be the record's own event's, or any event's.
func (r *Recoder) mapOther(id uint64) uint64 {
	if event := r.From.Decoder.EventByID(id); event >= 0 {
		return r.MapID(event, id)
	}
	return id
}

// mapBody maps the ids that a record holds beside its own.
func (r *Recoder) mapBody(from *perfdata.Attr) {
	mapAt := func(b []byte) { le.PutUint64(b, r.mapOther(le.Uint64(b))) }
	block, body := r.Read, r.Record[perfdata.HeaderSize:]
	switch r.Record.Type() {
	case perfdata.TypeLost:
		mapAt(body)
	case perfdata.TypeThrottle, perfdata.TypeUnthrottle:
		mapAt(body[8:])
		mapAt(body[16:])
	case perfdata.TypeRead:
		block = perfdata.Words(r.Record[perfdata.HeaderSize+8 : r.split])
	default:
	}
	if len(block) == 0 {
		return
	}
	r.counters = from.Counters(r.counters[:0], block)
	for _, c := range r.counters {
		if c.IDWord >= 0 {
			mapAt(block[8*c.IDWord:])
		}
	}
}

// Kinds of EVENT_UPDATE.
const (
	updateUnit = iota
	updateScale
)

// AppendUpdate appends an EVENT_UPDATE that gives an event's unit or scale.
// Names are in the union already, and the CPUs of one recording are not the event's.
func (r *Recoder) AppendUpdate(b []byte, update perfdata.Record) []byte {
	body := update[perfdata.HeaderSize:]
	event := r.From.Decoder.EventByID(le.Uint64(body[8:]))
	if kind := le.Uint64(body); event < 0 || kind != updateUnit && kind != updateScale {
		return b
	}
	le.PutUint64(body[8:], r.union.Session.Events[r.Events[event]].IDs[0])
	return append(b, update...)
}

// SetTime changes the decoded record's time, and the copy that some bodies have.
func (r *Recoder) SetTime(time uint64) {
	switch r.Time = time; r.Record.Type() {
	case perfdata.TypeFork, perfdata.TypeExit:
		le.PutUint64(r.Record[perfdata.HeaderSize+16:], time)
	case perfdata.TypeThrottle, perfdata.TypeUnthrottle:
		le.PutUint64(r.Record[perfdata.HeaderSize:], time)
	default:
	}
}
