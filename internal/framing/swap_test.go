package framing_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/perfpipe/perfpipe/internal/framing"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

var le = binary.LittleEndian

// encode lays values out as a C struct of their types, in the given order.
func encode(t *testing.T, order binary.ByteOrder, values ...any) (b []byte) {
	for _, v := range values {
		var err error
		if b, err = binary.Append(b, order, v); err != nil {
			t.Fatal(err)
		}
	}
	return b
}

type (
	u16 = uint16
	u32 = uint32
	u64 = uint64
)

// The real big-endian recordings in testdata have the commoner records.
func TestSwappedRecordsEqualLittleEndianOnes(t *testing.T) {
	name, trailer := []byte("a name\x00\x00"), []any{[]u32{1, 2}, u64(3), []u32{4, 0}, u64(1)}
	d := checkerFor(t, synth.Attr, synth.Attr)
	for kind, fields := range map[perfdata.Type][]any{
		perfdata.TypeLost:              {[]u64{1, 9}},
		perfdata.TypeThrottle:          {[]u64{5, 1, 1}},
		perfdata.TypeRead:              {[]u32{1, 2}, u64(9)},
		perfdata.TypeAux:               {[]u64{5, 6, 7}},
		perfdata.TypeLostSamples:       {u64(9)},
		perfdata.TypeSwitchCPUWide:     {[]u32{1, 2}},
		perfdata.TypeKsymbol:           {u64(5), u32(6), []u16{1, 1}, name},
		perfdata.TypeBPFEvent:          {[]u16{1, 0}, u32(6), name},
		perfdata.TypeCgroup:            {u64(5), name},
		perfdata.TypeTextPoke:          {u64(5), []u16{2, 2}, []byte("olnw")},
		perfdata.TypeCallchainDeferred: {[]u64{5, 1, 0x10}},
		perfdata.TypeAuxtraceInfo:      {[]u32{5, 0}, []u64{6, 7}},
		perfdata.TypeAuxtrace:          {[]u64{0, 6, 7}, []u32{1, 2, 3, 0}},
		perfdata.TypeThreadMap:         {[]u64{2, 5}, name, name, u64(6), name, name},
		perfdata.TypeCPUMap:            {[]u16{1, 1, 8}, u32(0), u64(0xf0), [6]byte{}},
		perfdata.TypeEventUpdate:       {[]u64{1, 1}, 0.5},
		perfdata.TypeTimeConv:          {[]u64{1, 2, 3, 4, 5}, [8]byte{1, 1}},
		perfdata.TypeFeature:           {u64(perfdata.FeatureMemTopology), []u64{1, 4096, 1, 0, 1, 65, 0xf, 1}},
	} {
		if kind.FromKernel() {
			fields = append(fields, trailer...)
		}
		header := []any{u32(kind), u16(2), u16(8 + len(encode(t, le, fields...)))}
		got, want := perfdata.Record(encode(t, binary.BigEndian, append(header, fields...)...)), encode(t, le, append(header, fields...)...)
		framing.SwapHeader(got)
		if _, ok := d.Check(want); !ok || !d.SwapBody(got, 0) || !bytes.Equal(got, want) {
			t.Errorf("%v (well formed: %v) became\n%x, want\n%x", kind, ok, got, want)
		}
	}
}

func TestSwappedSampleTail(t *testing.T) {
	a := perfdata.Attr{
		SampleType:     perfdata.SampleRaw | perfdata.SampleBranchStack | perfdata.SampleRegsUser | perfdata.SampleStackUser | perfdata.SampleAux,
		SampleRegsUser: 1, BranchSampleType: perfdata.BranchHWIndex,
	}
	// The branch was mispredicted, took 0x1234 cycles and is of type 5.
	sample := func(order binary.ByteOrder, flags u64) perfdata.Record {
		return encode(t, order, u32(perfdata.TypeSample), []u16{0, 112}, u32(4), []byte("raw."), []u64{1, 7, 0x10, 0x20, flags},
			[]u64{2, 9, 8}, []byte("stack..."), []u64{5, 8}, []byte("aux data"))
	}
	got, want := sample(binary.BigEndian, 1<<63|0x1234<<44|5<<40), sample(le, 1|0x1234<<4|5<<20)
	if framing.SwapHeader(got); !checkerFor(t, a).SwapBody(got, 0) || !bytes.Equal(got, want) {
		t.Errorf("became\n%x, want\n%x", got, want)
	}
}

func TestSwappedAttrFlags(t *testing.T) {
	// disabled is the top bit; precise_ip, here 1, is the two bits from the 16th down.
	b := encode(t, binary.BigEndian, []u32{1, 64}, []u64{2, 3, 4, 5, 1<<63 | 1<<47 | 1<<45}, []u32{6, 7}, u64(8))
	framing.SwapAttr(b)
	got, _, _ := perfdata.ParseAttr(b)
	want := perfdata.Attr{
		Type: 1, Config: 2, SamplePeriod: 3, SampleType: 4, ReadFormat: 5, Flags: 1 | 1<<15 | perfdata.FlagSampleIDAll, Wakeup: 6, BPType: 7, Config1: 8,
	}
	if got != want {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}
