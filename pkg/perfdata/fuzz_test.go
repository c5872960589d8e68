package perfdata_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"testing"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/framing"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/internal/timeconv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

var le = binary.LittleEndian

// FuzzRecord gives one record, under up to three attrs, to every decoder.
func FuzzRecord(f *testing.F) {
	for seed := range 6 {
		r := synth.Random(synth.Seeded(seed), 6)
		var attrs []byte
		for _, e := range r.Header.Events {
			attrs = e.Attr.Append(attrs, e.Attr.Size())
		}
		for _, t := range r.Records {
			f.Add(attrs, uint8(t.Record.Type()), t.Record.Misc(), []byte(t.Record[perfdata.HeaderSize:]))
		}
	}
	for t := range uint8(90) {
		f.Add(synth.Attr.Append(nil, 136), t, uint16(0), make([]byte, 136))
	}
	f.Fuzz(func(t *testing.T, attrs []byte, kind uint8, misc uint16, body []byte) {
		s := sessionOf(t, attrs)
		d, err := framing.New(s)
		if err != nil || len(body) > perfdata.MaxRecordSize-perfdata.HeaderSize {
			return
		}
		r := perfdata.NewRecord(perfdata.Type(kind), misc, body)[:perfdata.HeaderSize+len(body)]
		le.PutUint16(r[6:], uint16(len(r)))
		d.SwapBody(slices.Clone(r), 2)
		decodeAsEveryType(r)
		_ = s.Clone().Apply(r) // only a panic is a fault
		if _, ok := d.Check(r); ok && r.Type() == perfdata.TypeSample {
			checkSampleSurvives(t, s, d.Decoder, r)
		}
	})
}

func sessionOf(t *testing.T, attrs []byte) *perfdata.Session {
	s := &perfdata.Session{}
	for len(s.Events) < 3 {
		framing.SwapAttr(slices.Clone(attrs))
		a, size, err := perfdata.ParseAttr(attrs)
		if err != nil {
			break
		}
		if again, _, err := perfdata.ParseAttr(a.Append(nil, a.Size())); err != nil || again != a {
			t.Fatalf("attr %+v came back as %+v, %v", a, again, err)
		}
		s.Events, attrs = append(s.Events, perfdata.Event{Attr: a, IDs: []uint64{uint64(len(s.Events) + 1)}}), attrs[size:]
		s.EventName(len(s.Events) - 1)
	}
	return s
}

func decodeAsEveryType(r perfdata.Record) {
	r.Mmap()
	r.Comm()
	r.Task()
	r.Ksymbol()
	r.Switch()
	r.Lost()
	r.Cgroup()
	r.DeferredCallchain()
	r.BuildID()
	r.IDIndex()
	if conv := timeconv.Decode(r); conv.Valid {
		conv.ToTime(conv.ToCycles(conv.Cycles))
	}
}

func checkSampleSurvives(t *testing.T, s *perfdata.Session, d *perfdata.Decoder, r perfdata.Record) {
	var sample, again perfdata.Sample
	event := d.Sample(r, &sample)
	if event < 0 {
		t.Fatal("Check accepts a sample that Sample refuses")
	}
	a := &s.Events[event].Attr
	a.Counters(nil, sample.Read)
	if sample.Fields != a.SampleType || a.SampleType.Has(perfdata.SampleID) && a.SampleType.Has(perfdata.SampleIdentifier) {
		return // a Sample does not hold all of these
	}
	first, err := a.AppendSample(nil, r.Misc(), &sample)
	if err != nil {
		return
	}
	if d.Sample(first, &again) != event {
		t.Fatal("the encoded sample cannot be decoded")
	}
	if second, _ := a.AppendSample(nil, r.Misc(), &again); !bytes.Equal(first, second) {
		t.Fatalf("encoded as\n%x, then as\n%x", first, second)
	}
}

// realSections returns the feature sections of a bundled file.
func realSections(t testing.TB, name string) map[perfdata.Feature][]byte {
	data, err := os.ReadFile(testenv.Root("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	h, err := container.ParseFileHeader(data, le)
	if err != nil {
		t.Fatal(err)
	}
	sections, table := map[perfdata.Feature][]byte{}, data[h.Data.Offset+h.Data.Size:]
	for bit := range container.FeatureBits {
		if f := perfdata.Feature(bit); h.Has(f) {
			sections[f], table = data[le.Uint64(table):][:le.Uint64(table[8:])], table[container.SectionSize:]
		}
	}
	return sections
}

// tracingData describes sched:sched_switch, with id 7.
func tracingData(order binary.AppendByteOrder) []byte {
	const format = "name: sched_switch\nID: 7\nformat:\nprint fmt: \"\"\n"
	b := append([]byte("\x17\x08\x44tracing0.6\x00"), order.AppendUint16(nil, 1)[1], 8)
	b = order.AppendUint64(append(order.AppendUint32(b, 4096), "header_page\x00"...), 0)
	b = order.AppendUint32(order.AppendUint64(append(b, "header_event\x00"...), 0), 0)
	b = order.AppendUint32(append(order.AppendUint32(b, 1), "sched\x00"...), 1)
	return append(order.AppendUint64(b, uint64(len(format))), format...)
}

// btf is a BPF_BTF section of one entry.
func btf(id uint32, data []byte) []byte {
	return append(le.AppendUint32(le.AppendUint32(le.AppendUint32(nil, 1), id), uint32(len(data))), data...)
}

// FuzzFeature loads one feature section, in either byte order, and sends what
// was accepted through a file's sections and a pipe's records.
func FuzzFeature(f *testing.F) {
	for feature, section := range realSections(f, "group-6.1.data") {
		f.Add(uint8(feature), section[:min(len(section), 1024)])
	}
	f.Add(uint8(perfdata.FeatureTracingData), tracingData(le))
	f.Add(uint8(perfdata.FeatureBPFBTF), btf(3, []byte("btf")))
	f.Add(uint8(perfdata.FeatureBPFProgInfo), append(btf(8, []byte("code")), make([]byte, 20)...))
	f.Fuzz(func(t *testing.T, number uint8, section []byte) {
		feature := perfdata.Feature(number)
		_, _ = container.ParseFileHeader(section, binary.BigEndian) // only a panic is a fault
		framing.SwapFeature(feature, slices.Clone(section), 2)
		tracepoint := synth.Attr
		tracepoint.Type, tracepoint.Config = perfdata.PMUTracepoint, 7
		s := synth.New(synth.Attr, tracepoint).Header
		s.SetCPUs(8, 8)
		if s.Load(feature, section) != nil {
			return
		}
		s.Text(feature)
		s.Cmdline()
		s.ClockData()
		if _, err := s.Decoder(); err != nil {
			t.Fatal(err)
		}
		fromFile, fromPipe := &perfdata.Session{Events: slices.Clone(s.Events)}, &perfdata.Session{}
		sections := container.Sections(s)
		for bit := range container.FeatureBits {
			if section, ok := sections[perfdata.Feature(bit)]; ok {
				if err := fromFile.Load(perfdata.Feature(bit), section); err != nil {
					t.Fatalf("a section that we wrote is refused: %v", err)
				}
			}
		}
		records, _, err := container.PipeRecords(s)
		for _, r := range records {
			if err == nil {
				err = fromPipe.Apply(r)
			}
		}
		if err != nil {
			t.Fatalf("the pipe form is refused: %v", err)
		}
	})
}
