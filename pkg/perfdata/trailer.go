package perfdata

import (
	"bytes"

	"github.com/perfpipe/perfpipe/internal/codec"
)

const trailerFields = SampleTID | SampleTime | SampleID | SampleStreamID | SampleCPU | SampleIdentifier

func (s *Stamp) task() uint64 { return uint64(uint32(s.PID)) | uint64(uint32(s.TID))<<32 }

func (a *Attr) trailerType() SampleType {
	if !a.Flags.Has(FlagSampleIDAll) {
		return 0
	}
	return a.SampleType & trailerFields
}

// WithTrailer appends to r, a kernel-type record other than a sample that has
// no trailer yet, the trailer that a calls for. It may write to r's storage.
func (a *Attr) WithTrailer(r Record, s Stamp) Record {
	for _, f := range [...]struct {
		field SampleType
		value uint64
	}{
		{SampleTID, s.task()}, {SampleTime, s.Time}, {SampleID, s.ID},
		{SampleStreamID, s.StreamID}, {SampleCPU, uint64(uint32(s.CPU))}, {SampleIdentifier, s.ID},
	} {
		if a.trailerType().Has(f.field) {
			r = le.AppendUint64(r, f.value)
		}
	}
	return r.sized()
}

func decodeTrailer(t SampleType, b []byte) (s Stamp) {
	c := codec.Cursor{Rest: b}
	task := c.U64If(t.Has(SampleTID))
	s.PID, s.TID = int32(task), int32(task>>32)
	s.Time = c.U64If(t.Has(SampleTime))
	s.ID = c.U64If(t.Has(SampleID))
	s.StreamID = c.U64If(t.Has(SampleStreamID))
	s.CPU = int32(c.U64If(t.Has(SampleCPU)))
	if t.Has(SampleIdentifier) {
		s.ID = c.U64()
	}
	return s
}

// trailerFromFront returns where the trailer starts in the three record types
// whose header some kernels overstate, leaving junk at the end; else 0.
func trailerFromFront(r Record) int {
	const bpfEventEnd, nameAt, pokeBytesAt = 24, 24, 20
	switch t := r.Type(); {
	case t == TypeBPFEvent:
		return bpfEventEnd
	case t == TypeKsymbol && len(r) > nameAt:
		return nameAt + codec.Align(bytes.IndexByte(r[nameAt:], 0)+1, 8)
	case t == TypeTextPoke && len(r) >= pokeBytesAt:
		return codec.Align(pokeBytesAt+int(le.Uint16(r[16:]))+int(le.Uint16(r[18:])), 8)
	}
	return 0
}

// A Trailer is the decoded end of a kernel-type record other than a sample.
type Trailer struct {
	Stamp
	Event  int        // index of the event whose attr lays it out
	Fields SampleType // which of Stamp's fields were recorded
	Offset int        // where in the record it starts
}

// Trailer decodes the trailer of r. It reports false when r is too short or
// its id belongs to no event.
func (d *Decoder) Trailer(r Record) (Trailer, bool) {
	if len(d.layouts) == 0 {
		return Trailer{}, false
	}
	last, lastOK := d.trailerAtEnd(r)
	if at := trailerFromFront(r); at > 0 && (!lastOK || last.Offset != at) {
		for _, size := range d.trailerSizes {
			if at+size <= len(r) {
				if t, ok := d.trailerAtEnd(r[:at+size]); ok && t.Offset == at {
					return t, true
				}
			}
		}
		lastOK = lastOK && last.Offset < at // what lies further on is junk, to perf as well
	}
	return last, lastOK
}

func (d *Decoder) trailerAtEnd(r Record) (t Trailer, ok bool) {
	if d.trailerID > 0 {
		if len(r)-d.trailerID < HeaderSize {
			return t, false
		}
		if t.Event = d.EventByID(le.Uint64(r[len(r)-d.trailerID:])); t.Event < 0 {
			return t, false
		}
	}
	t.Fields = d.layouts[t.Event].trailerType()
	t.Offset = len(r) - 8*t.Fields.count(trailerFields)
	if t.Offset < HeaderSize {
		return t, false
	}
	t.Stamp = decodeTrailer(t.Fields, r[t.Offset:])
	return t, true
}
