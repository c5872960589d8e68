package perfdata_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

func load(t *testing.T, s *perfdata.Session, f perfdata.Feature, section []byte) {
	t.Helper()
	if err := s.Load(f, section); err != nil {
		t.Fatal(err)
	}
}

func TestRealFeaturesLoadAndSurviveAPipe(t *testing.T) {
	s, sections := synth.New(synth.Attr, synth.Attr).Header, realSections(t, "group-6.1.data")
	for _, f := range slices.Sorted(maps.Keys(sections)) {
		load(t, s, f, sections[f])
	}
	load(t, s, perfdata.FeatureTracingData, tracingData(le))
	cpus, _ := s.CPUs()
	same(t, []any{s.Text(perfdata.FeatureArch), cpus, s.Cmdline()[1], s.EventName(0), s.Groups()[0].Members}, []any{"x86_64", 8, "record", "cpu-clock", 2})
	records, omitted, err := container.PipeRecords(s)
	piped := &perfdata.Session{}
	for _, r := range records {
		err = errors.Join(err, piped.Apply(r))
	}
	if err != nil || len(s.BuildIDs) == 0 {
		t.Fatalf("%d build-ids, %v", len(s.BuildIDs), err)
	}
	same(t, piped.Events, s.Events)
	same(t, piped.BuildIDs, s.BuildIDs)
	for f, section := range s.Features {
		listed := slices.ContainsFunc(omitted, func(o container.Omission) bool { return o.What == f.String() })
		if empty := bytes.Count(section, []byte{0}) == len(section); !bytes.HasPrefix(piped.Features[f], section) && !listed && !empty {
			t.Errorf("%v is lost without a word", f)
		}
	}
}

func TestADamagedFeatureIsRefused(t *testing.T) {
	sections := realSections(t, "group-6.1.data")
	sections[perfdata.FeatureTracingData] = tracingData(le)
	for _, f := range []perfdata.Feature{
		perfdata.FeatureTracingData, perfdata.FeatureBuildID, perfdata.FeatureHostname, perfdata.FeatureCmdline, perfdata.FeatureEventDesc,
		perfdata.FeatureNUMATopology, perfdata.FeaturePMUMappings, perfdata.FeatureGroupDesc, perfdata.FeatureCache,
	} {
		huge := slices.Concat(bytes.Repeat([]byte{0xff}, 8), sections[f][8:])
		for _, section := range [][]byte{huge, sections[f][:len(sections[f])-1]} {
			var s perfdata.Session
			if err := s.Load(f, section); !errors.Is(err, perfdata.ErrMalformed) || len(s.Features) > 0 {
				t.Errorf("%v: %v", f, err)
			}
		}
	}
}

func TestGroupsOutOfOrderAreKeptButNotPiped(t *testing.T) {
	s := synth.New(synth.Attr, synth.Attr, synth.Attr).Header
	s.SetGroups([]perfdata.Group{{Leader: 2, Members: 1}, {Members: 2}})
	load(t, s, perfdata.FeatureGroupDesc, s.Features[perfdata.FeatureGroupDesc])
	_, omitted, _ := container.PipeRecords(s)
	same(t, omitted, []container.Omission{container.Unparsable(perfdata.FeatureGroupDesc)})
	s.SetGroups([]perfdata.Group{{Leader: 1, Members: 1}, {Members: 2}})
	if s.Load(perfdata.FeatureGroupDesc, s.Features[perfdata.FeatureGroupDesc]) == nil {
		t.Error("an event is in two groups")
	}
}

func TestWhatAPipeCannotCarryIsListed(t *testing.T) {
	s := synth.New().Header
	load(t, s, 200, []byte("unknown"))
	load(t, s, perfdata.FeatureBPFBTF, btf(1, make([]byte, 1<<16)))
	load(t, s, perfdata.FeatureBPFBTF, btf(2, []byte("fits")))
	load(t, s, perfdata.FeatureBPFBTF, btf(2, []byte("seen")))
	records, omitted, _ := container.PipeRecords(s)
	piped := &perfdata.Session{}
	for _, r := range records {
		_ = piped.Apply(r) // what arrived is checked
	}
	if string(container.Sections(s)[200]) != "unknown" || len(omitted) != 2 || !bytes.Equal(piped.Features[perfdata.FeatureBPFBTF], btf(2, []byte("fits"))) {
		t.Errorf("omitted %v; the BTF arrived as %q", omitted, piped.Features[perfdata.FeatureBPFBTF])
	}
	s = synth.New(synth.Attr, synth.Attr).Header
	s.Events[1].IDs = make([]uint64, 9000)
	if _, _, err := container.PipeRecords(s); err == nil {
		t.Error("ids that tell events apart were left out")
	}
}

func TestACloneIsIndependent(t *testing.T) {
	s := synth.New().Header
	load(t, s, perfdata.FeatureBPFBTF, btf(1, []byte("first")))
	clone, before := s.Clone(), container.Sections(s.Clone())
	load(t, clone, perfdata.FeatureBPFBTF, btf(2, []byte("second")))
	clone.Events[0].Name = "other"
	clone.AddBuildID(perfdata.BuildID{ID: "00", Path: "/a"})
	clone.AddBuildID(perfdata.BuildID{ID: "00", Path: "/a"})
	same(t, container.Sections(s), before)
	same(t, len(clone.BuildIDs), 1)
}

func TestEventsAreNamedFromTheirAttrs(t *testing.T) {
	const host = perfdata.FlagExcludeGuest
	for want, a := range map[string]perfdata.Attr{
		"cycles":                {Flags: host},
		"instructions:u":        {Config: 1, Flags: perfdata.FlagExcludeKernel | perfdata.FlagExcludeHV},
		"cycles:ppH":            {Flags: host | 2<<15},
		"cpu-clock:HG":          {Type: perfdata.PMUSoftware},
		"LLC-store-misses":      {Type: perfdata.PMUCache, Config: 0x010102, Flags: host},
		"raw 0x1c2":             {Type: perfdata.PMURaw, Config: 0x1c2, Flags: host},
		"mem:0x1000:rw":         {Type: perfdata.PMUBreakpoint, Config1: 0x1000, BPType: 3, Flags: host},
		"sched:sched_switch":    {Type: perfdata.PMUTracepoint, Config: 7},
		"tracepoint-8":          {Type: perfdata.PMUTracepoint, Config: 8},
		"pmu11/config=0x300e1/": {Type: 11, Config: 0x300e1, Flags: host},
	} {
		for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
			s := synth.New(a).Header
			load(t, s, perfdata.FeatureTracingData, tracingData(order))
			same(t, s.EventName(0), want)
		}
	}
}
