// Package framing decides whether bytes from an input are well-formed records,
// finds the time that orders each, and converts big-endian ones.
package framing

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/perfpipe/perfpipe/internal/cpulist"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

var le = binary.LittleEndian

const (
	// fixedFields are the 8-byte fields of a sample that precede all variable ones.
	fixedFields = perfdata.SampleIdentifier | perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleAddr |
		perfdata.SampleID | perfdata.SampleStreamID | perfdata.SampleCPU | perfdata.SamplePeriod
	knownFields = perfdata.SampleWeightStruct<<1 - 1
)

// A layout is an attr with the offsets that its samples' hot fields have.
type layout struct {
	perfdata.Attr
	timeAt  int  // 0 without SampleTime
	cpuAt   int  // 0 without SampleCPU, where the type passes for a CPU
	fixed   int  // size of the header and the fixedFields
	simple  bool // nothing follows them but, perhaps, a call chain
	chained bool // simple, and a call chain does
}

// A Checker judges records by the attrs of a fixed list of events. It is
// immutable, and so safe for concurrent use.
type Checker struct {
	*perfdata.Decoder
	layouts             []layout
	sampleID, trailerID int // see perfdata.Attr.IDOffsets; 0 when there is one event
}

// New returns a checker for the events that s has at the time of the call.
func New(s *perfdata.Session) (*Checker, error) {
	decoder, err := s.Decoder()
	if err != nil {
		return nil, err
	}
	d := &Checker{Decoder: decoder}
	for _, e := range s.Events {
		t := e.Attr.SampleType
		l := layout{Attr: e.Attr, fixed: perfdata.HeaderSize + sizeOf(t&fixedFields), simple: !t.Has(^(fixedFields | perfdata.SampleCallchain))}
		l.chained = l.simple && t.Has(perfdata.SampleCallchain)
		if t.Has(perfdata.SampleTime) {
			l.timeAt = perfdata.HeaderSize + sizeOf(t&(perfdata.SampleIdentifier|perfdata.SampleIP|perfdata.SampleTID))
		}
		if t.Has(perfdata.SampleCPU) {
			l.cpuAt = l.fixed - 8 - sizeOf(t&perfdata.SamplePeriod)
		}
		d.layouts = append(d.layouts, l)
	}
	if len(s.Events) > 1 {
		d.sampleID, d.trailerID = s.Events[0].Attr.IDOffsets()
	}
	return d, nil
}

// sizeOf returns the size of fields that take a word each.
func sizeOf(fields perfdata.SampleType) int { return 8 * bits.OnesCount64(uint64(fields)) }

// layoutAt returns the layout of the event whose id is at that offset of b, or nil.
func (d *Checker) layoutAt(b []byte, at int, swapped bool) *layout {
	event := len(d.layouts) - 1
	if event > 0 {
		if at < 0 || at+8 > len(b) {
			return nil
		}
		id := le.Uint64(b[at:])
		if swapped {
			id = bits.ReverseBytes64(id)
		}
		event = d.EventByID(id)
	}
	if event < 0 {
		return nil
	}
	return &d.layouts[event]
}

// NoTime is what Check returns for a kernel-type record that has no time
// field. Only its place among its neighbours orders it.
const NoTime = math.MaxUint64

// Check reports whether r, whose length must agree with its header, is well
// formed, and returns the time that orders it: 0, NoTime or its own. Records
// of unknown types are well formed.
func (d *Checker) Check(r perfdata.Record) (time uint64, ok bool) {
	t := r.Type()
	switch {
	case t == perfdata.TypeSample:
		return d.checkSample(r)
	case !t.FromKernel():
		return 0, !t.Known() || toolRecordFits(r)
	}
	trailer, ok := d.Trailer(r)
	switch {
	case t.Known() && (!ok || !sidebandFits(r, trailer.Offset)):
		return 0, false
	case !ok || !trailer.Fields.Has(perfdata.SampleTime):
		return NoTime, true
	case trailer.Time == math.MaxUint64: // perf's other spelling of "untimed"
		return 0, true
	}
	return trailer.Time, true
}

func (d *Checker) checkSample(r perfdata.Record) (time uint64, ok bool) {
	l := d.layoutAt(r, d.sampleID, false)
	if l == nil || !l.exact(r) && !d.plausible(l, r) || !IsCPU(int32(le.Uint32(r[l.cpuAt:]))) {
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
func (d *Checker) AppendSamples(dst []perfdata.Timed, data []byte) (_ []perfdata.Timed, size int) {
	var l *layout
	var id uint64 // of the sample that l was found for
	for len(data)-size >= perfdata.HeaderSize {
		header := le.Uint64(data[size:])
		n := int(header >> 48)
		if perfdata.Type(header) != perfdata.TypeSample || n < max(perfdata.HeaderSize, d.sampleID+8) || n > len(data)-size {
			break
		}
		r := perfdata.Record(data[size : size+n : size+n])
		if l == nil || d.sampleID != 0 && le.Uint64(r[d.sampleID:]) != id {
			if l = d.layoutAt(r, d.sampleID, false); l == nil || l.timeAt == 0 {
				break
			}
			id = le.Uint64(r[d.sampleID:])
		}
		if !l.exact(r) && !d.plausible(l, r) || !IsCPU(int32(le.Uint32(r[l.cpuAt:]))) {
			break
		}
		time := le.Uint64(r[l.timeAt:])
		if time == 0 || time == NoTime {
			break
		}
		dst, size = append(dst, perfdata.Timed{Time: time, Record: r}), size+n
	}
	return dst, size
}

// Identified reports whether checked records would keep their events if more
// were added. Those of a sole event pass Check whatever id they have.
func (d *Checker) Identified(records []perfdata.Timed) bool {
	if len(d.layouts) != 1 {
		return true
	}
	inSample, inTrailer := d.layouts[0].IDOffsets()
	for i := 0; i < len(records) && inSample > 0; i++ {
		r, at := records[i].Record, inSample
		if r.Type() != perfdata.TypeSample {
			if !r.Type().FromKernel() || inTrailer == 0 {
				continue
			}
			t, ok := d.Trailer(r)
			if !ok {
				continue
			}
			at = t.Offset + sizeOf(t.Fields) - inTrailer
		}
		if d.EventByID(le.Uint64(r[at:])) < 0 {
			return false
		}
	}
	return true
}

// IsCPU reports whether a sample may name that CPU, or -1 for none. perf takes
// the number for an index, and crashes on a wild one.
func IsCPU(cpu int32) bool { return uint32(cpu+1) <= cpulist.Limit }

// exact is the quick test for the common layouts.
func (l *layout) exact(r perfdata.Record) bool {
	rest := len(r) - l.fixed
	if l.chained {
		return rest >= 8 && rest&7 == 0 && le.Uint64(r[l.fixed:]) == uint64(rest)/8-1
	}
	return l.simple && rest == 0
}

// plausible lets a sample be longer than its layout; see nextSize.
func (d *Checker) plausible(l *layout, r perfdata.Record) bool {
	var s perfdata.Sample
	if d.Sample(r, &s) < 0 || len(r)%4 != 0 {
		return false
	}
	const knownABIs = 3
	if s.RegsUser.ABI|s.RegsIntr.ABI > knownABIs { // the kernel writes a new form only for an attr that asks for it
		return l.Tail != "" || l.SampleType.Has(^knownFields)
	}
	next := nextSize(s.Excess)
	return next == 0 || next > len(s.Excess) || l.SampleType.Has(^knownFields)
}
