package perfdata

import (
	"fmt"
	"math"
	"slices"
)

// A layout is an attr with the offsets that its samples' hot fields have.
type layout struct {
	Attr
	timeAt         int  // 0 without SampleTime
	fixed          int  // size of the header and the sampleFixed fields
	simple         bool // nothing follows them but, perhaps, a call chain
	chained        bool // simple, and a call chain does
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
		t := a.SampleType
		l := layout{
			Attr:           a,
			fixed:          HeaderSize + 8*t.count(sampleFixed),
			simple:         !t.Has(^(sampleFixed | SampleCallchain)),
			branchCounters: a.BranchSampleType&BranchCounters != 0,
		}
		l.chained = l.simple && t.Has(SampleCallchain)
		if t.Has(SampleTime) {
			l.timeAt = HeaderSize + 8*t.count(SampleIdentifier|SampleIP|SampleTID)
		}
		d.layouts = append(d.layouts, l)
		if size := 8 * a.trailerType().count(trailerFields); !slices.Contains(d.trailerSizes, size) {
			d.trailerSizes = append(d.trailerSizes, size)
		}
		if len(events) == 1 {
			break
		}
		inSample, inTrailer := a.idOffsets()
		if inSample == 0 || i > 0 && (inSample != d.sampleID || inTrailer != d.trailerID) {
			return nil, fmt.Errorf("%w attrs: the records of event %d cannot be told from the others', "+
				"as its id is missing or in another place", ErrMalformed, i)
		}
		d.sampleID, d.trailerID = inSample, inTrailer
	}
	d.indexIDs(events)
	return d, nil
}

func (a *Attr) idOffsets() (inSample, inTrailer int) {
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
	if event >= 0 {
		if _, ok := d.layouts[event].decodeSample(r, s); !ok {
			return -1
		}
	}
	return event
}

// NoTime is what Check returns for a kernel-type record that has no time
// field. Only its place among its neighbours orders it.
const NoTime = math.MaxUint64

// Check reports whether r, whose length must agree with its header, is well
// formed, and returns the time that orders it: 0, NoTime or its own. Records
// of unknown types are well formed.
func (d *Decoder) Check(r Record) (time uint64, ok bool) {
	t := r.Type()
	switch {
	case t == TypeSample:
		return d.checkSample(r)
	case !t.FromKernel():
		return 0, !t.Known() || toolRecordFits(r)
	}
	trailer, ok := d.Trailer(r)
	switch {
	case t.Known() && (!ok || !sidebandFits(r, trailer.Offset)):
		return 0, false
	case !ok || !trailer.Fields.Has(SampleTime):
		return NoTime, true
	case trailer.Time == math.MaxUint64: // perf's other spelling of "untimed"
		return 0, true
	}
	return trailer.Time, true
}

func (d *Decoder) checkSample(r Record) (time uint64, ok bool) {
	event := d.sampleEvent(r)
	if event < 0 {
		return 0, false
	}
	l := &d.layouts[event]
	if !l.exact(r) && !d.plausible(l, r) {
		return 0, false
	}
	if l.timeAt > 0 {
		time = le.Uint64(r[l.timeAt:])
	}
	if time == 0 { // a sample is never part of the prologue
		time = NoTime
	}
	return time, true
}

// AppendSamples frames the run of whole, well-formed, timed samples that data
// starts with, as Check would, and returns its size in bytes.
func (d *Decoder) AppendSamples(dst []Timed, data []byte) (_ []Timed, size int) {
	var l *layout
	var id uint64 // of the sample that l was found for
	for len(data)-size >= HeaderSize {
		header := le.Uint64(data[size:])
		n := int(header >> 48)
		if Type(header) != TypeSample || n < max(HeaderSize, d.sampleID+8) || n > len(data)-size {
			break
		}
		r := Record(data[size : size+n : size+n])
		if l == nil || d.sampleID != 0 && le.Uint64(r[d.sampleID:]) != id {
			event := d.sampleEvent(r)
			if event < 0 || d.layouts[event].timeAt == 0 {
				break
			}
			l, id = &d.layouts[event], le.Uint64(r[d.sampleID:])
		}
		if !l.exact(r) && !d.plausible(l, r) {
			break
		}
		time := le.Uint64(r[l.timeAt:])
		if time == 0 || time == NoTime {
			break
		}
		dst, size = append(dst, Timed{Time: time, Record: r}), size+n
	}
	return dst, size
}

// exact is the quick test for the common layouts.
func (l *layout) exact(r Record) bool {
	rest := len(r) - l.fixed
	if l.chained {
		return rest >= 8 && rest&7 == 0 && le.Uint64(r[l.fixed:]) == uint64(rest)/8-1
	}
	return l.simple && rest == 0
}

// plausible lets a sample be longer than its layout; see nextSize.
func (d *Decoder) plausible(l *layout, r Record) bool {
	var s Sample
	rest, ok := l.decodeSample(r, &s)
	if !ok || len(r)%4 != 0 {
		return false
	}
	next := nextSize(rest)
	return next == 0 || next > len(rest) || s.Fields != l.SampleType || l.SampleType.Has(^sampleKnown)
}
