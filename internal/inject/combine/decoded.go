package combine

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/perfpipe/perfpipe/internal/framing"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

var le = binary.LittleEndian

// fixedFields are the 8-byte fields that a sample starts with, and headFields
// all that come up to the end of its call chain.
const (
	fixedFields = perfdata.SampleIdentifier | perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleAddr |
		perfdata.SampleID | perfdata.SampleStreamID | perfdata.SampleCPU | perfdata.SamplePeriod
	headFields = fixedFields | perfdata.SampleRead | perfdata.SampleCallchain
)

// A Decoded is a kernel-type record that can be changed and encoded again.
// One that is no sample has only the Stamp and the Fields.
type Decoded struct {
	perfdata.Sample
	Record perfdata.Record
	Event  int

	split int // where a sample's head ends, or another record's body
	chain [16]byte
}

// Decode reports false for a record that no event lays out.
func (d *Decoded) Decode(decoder *perfdata.Decoder, r perfdata.Record) bool {
	d.Record, d.Sample = r, perfdata.Sample{}
	switch kind := r.Type(); {
	case !kind.FromKernel():
		return false
	case kind != perfdata.TypeSample:
		t, ok := decoder.Trailer(r)
		d.Stamp, d.Fields, d.Event, d.split = t.Stamp, t.Fields, t.Event, t.Offset
		// Readers judge a record that has slack by its last bytes, which a new trailer changes.
		if slack, fits := framing.Slack(r, t.Offset); fits {
			d.split -= slack
		}
		return ok
	}
	d.Event = decoder.Sample(r, &d.Sample)
	d.split = perfdata.HeaderSize + 8*bits.OnesCount64(uint64(d.Fields&fixedFields)) + len(d.Read)
	if d.Fields.Has(perfdata.SampleCallchain) {
		d.split += 8 + len(d.Callchain)
	}
	return d.Event >= 0
}

// IsSample reports whether the record is a SAMPLE.
func (d *Decoded) IsSample() bool { return d.Record.Type() == perfdata.TypeSample }

// SetLeafChain makes the call chain the ip alone. The marker is a plain one
// even for a guest, since perf discards a chain that has a guest's.
func (d *Decoded) SetLeafChain() {
	marker := uint64(perfdata.ContextUser)
	switch d.Record.Mode() {
	case perfdata.ModeKernel, perfdata.ModeGuestKernel:
		marker = perfdata.ContextKernel
	case perfdata.ModeHypervisor:
		marker = perfdata.ContextHypervisor
	default:
	}
	d.Callchain = le.AppendUint64(le.AppendUint64(d.chain[:0], marker), d.IP)
}

// Append encodes the record in a layout that differs from its own, if at all,
// only up to the call chain.
func (d *Decoded) Append(b []byte, to *perfdata.Attr) ([]byte, error) {
	const longestTrailer = 48
	if !d.IsSample() {
		if d.split+longestTrailer > perfdata.MaxRecordSize {
			return b, fmt.Errorf("a %v record of %d bytes has no room for its id", d.Record.Type(), len(d.Record))
		}
		start := len(b)
		b = slices.Grow(b, d.split+longestTrailer)
		r := to.WithTrailer(append(b, d.Record[:d.split]...)[start:], d.Stamp)
		return b[:start+len(r)], nil
	}
	if d.Fields.Has(perfdata.SampleCgroup) {
		return d.appendWhole(b, to)
	}
	// The rest is copied, so that fields which are not understood survive.
	head := perfdata.Attr{SampleType: to.SampleType & headFields}
	out, err := head.AppendSample(b, d.Record.Misc(), &d.Sample)
	size := len(out) - len(b) + len(d.Record) - d.split
	if err != nil || size > perfdata.MaxRecordSize {
		return d.appendWhole(b, to)
	}
	le.PutUint16(out[len(b)+6:], uint16(size))
	return append(out, d.Record[d.split:]...), nil
}

// appendWhole makes room, if need be, as the kernel does: at the far end of the stack's copy.
func (d *Decoded) appendWhole(b []byte, to *perfdata.Attr) ([]byte, error) {
	for {
		out, err := to.AppendSample(b, d.Record.Misc(), &d.Sample)
		if err == nil || len(d.Stack) < 16 {
			return out, err
		}
		d.Stack = d.Stack[:len(d.Stack)-8]
		d.StackUsed = min(d.StackUsed, uint64(len(d.Stack)))
	}
}
