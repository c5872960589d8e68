package perfdata

import (
	"fmt"
	"math"
	"slices"
)

// A layout is an attr with what its group adds to its samples.
type layout struct {
	Attr
	branchCounters bool
}

// A Decoder interprets kernel-type records by the attrs of a fixed list of
// events. It is immutable, and so safe for concurrent use.
type Decoder struct {
	layouts      []layout
	sampleID     int // offset of a sample's id; 0 when there is one event
	trailerID    int // distance of a trailer's id from the end; 0 when not needed
	trailerSizes []int

	// The kernel hands out ids in sequence, so that a table usually holds them.
	firstID uint64
	table   []int32
	sparse  map[uint64]int32
}

// Decoder returns a decoder for the session's events as they are now. It fails
// when records could not be told apart: several events must all carry their id
// in the same place.
func (s *Session) Decoder() (*Decoder, error) {
	d, err := newDecoder(s.Events)
	if err != nil {
		return nil, err
	}
	// When one member of a group asks for branch counters, all its samples have them.
	for _, g := range s.Groups() {
		if g.Leader < 0 || g.Members < 0 || g.Leader+g.Members > len(d.layouts) {
			continue
		}
		members, counters := d.layouts[g.Leader:g.Leader+g.Members], false
		for i := range members {
			counters = counters || members[i].branchCounters
		}
		for i := range members {
			members[i].branchCounters = counters
		}
	}
	return d, nil
}

func newDecoder(events []Event) (*Decoder, error) {
	d := &Decoder{}
	for i := range events {
		a := events[i].Attr
		d.layouts = append(d.layouts, layout{Attr: a, branchCounters: a.BranchSampleType&BranchCounters != 0})
		if size := 8 * a.trailerType().count(trailerFields); !slices.Contains(d.trailerSizes, size) {
			d.trailerSizes = append(d.trailerSizes, size)
		}
		if len(events) == 1 {
			break
		}
		inSample, inTrailer := a.IDOffsets()
		if inSample == 0 || i > 0 && (inSample != d.sampleID || inTrailer != d.trailerID) {
			return nil, fmt.Errorf("%w attrs: the records of event %d cannot be told from the others', "+
				"as its id is missing or in another place", ErrMalformed, i)
		}
		d.sampleID, d.trailerID = inSample, inTrailer
	}
	d.indexIDs(events)
	return d, nil
}

// IDOffsets returns where the event's records have their id: how far from the
// start of a sample, and how far from the end of any other. 0 means that they have none.
func (a *Attr) IDOffsets() (inSample, inTrailer int) {
	switch t := a.SampleType; {
	case t.Has(SampleIdentifier):
		inSample, inTrailer = HeaderSize, 8
	case t.Has(SampleID):
		inSample = HeaderSize + 8*t.count(SampleIP|SampleTID|SampleTime|SampleAddr)
		inTrailer = 8 + 8*t.count(SampleStreamID|SampleCPU)
	}
	if !a.Flags.Has(FlagSampleIDAll) {
		inTrailer = 0
	}
	return inSample, inTrailer
}

func (d *Decoder) indexIDs(events []Event) {
	d.sparse = map[uint64]int32{}
	low, high := uint64(math.MaxUint64), uint64(0)
	for i, e := range events {
		for _, id := range e.IDs {
			d.sparse[id] = int32(i)
			low, high = min(low, id), max(high, id)
		}
	}
	if len(d.sparse) == 0 || high-low > uint64(4*len(d.sparse)+1024) {
		return
	}
	d.firstID, d.table = low, slices.Repeat([]int32{-1}, int(high-low+1))
	for id, event := range d.sparse {
		d.table[id-low] = event
	}
	d.sparse = nil
}

// EventByID returns the index of the event that owns id, or -1. Id 0, which
// synthesized records carry, means the first event.
func (d *Decoder) EventByID(id uint64) int {
	if id == 0 && len(d.layouts) > 0 {
		return 0
	}
	if i := id - d.firstID; i < uint64(len(d.table)) {
		return int(d.table[i])
	}
	if event, ok := d.sparse[id]; ok {
		return int(event)
	}
	return -1
}

func (d *Decoder) sampleEvent(r Record) int {
	switch {
	case d.sampleID == 0:
		return len(d.layouts) - 1
	case len(r) < d.sampleID+8:
		return -1
	}
	return d.EventByID(le.Uint64(r[d.sampleID:]))
}

// Sample decodes a SAMPLE record into s without allocating, and returns the
// index of its event, or -1 when the record is malformed or has no event.
// s must be zero or as an earlier call left it.
func (d *Decoder) Sample(r Record, s *Sample) int {
	event := d.sampleEvent(r)
	if event >= 0 && !d.layouts[event].decodeSample(r, s) {
		return -1
	}
	return event
}
