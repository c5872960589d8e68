package perfdata

import "fmt"

// A Feature numbers a header section.
type Feature uint8

// The features of perf 6.1 to 6.16.
const (
	FeatureTracingData Feature = iota + 1
	FeatureBuildID
	FeatureHostname
	FeatureOSRelease
	FeatureVersion
	FeatureArch
	FeatureNrCPUs
	FeatureCPUDesc
	FeatureCPUID
	FeatureTotalMem
	FeatureCmdline
	FeatureEventDesc
	FeatureCPUTopology
	FeatureNUMATopology
	FeatureBranchStack
	FeaturePMUMappings
	FeatureGroupDesc
	FeatureAuxtrace
	FeatureStat
	FeatureCache
	FeatureSampleTime
	FeatureMemTopology
	FeatureClockID
	FeatureDirFormat
	FeatureBPFProgInfo
	FeatureBPFBTF
	FeatureCompressed
	FeatureCPUPMUCaps
	FeatureClockData
	FeatureHybridTopology
	FeaturePMUCaps
	// FeatureFirstNew is the first number that perf 6.1 does not know.
	FeatureFirstNew

	// FeatureBits is the size of a file's feature bitmap.
	FeatureBits = 256
)

// features has each feature's name and its shape; see walkShape.
var features = [FeatureFirstNew]struct{ name, shape string }{
	FeatureTracingData:    {"TRACING_DATA", ""},
	FeatureBuildID:        {"BUILD_ID", ""},
	FeatureHostname:       {"HOSTNAME", "s"},
	FeatureOSRelease:      {"OSRELEASE", "s"},
	FeatureVersion:        {"VERSION", "s"},
	FeatureArch:           {"ARCH", "s"},
	FeatureNrCPUs:         {"NRCPUS", "44"},
	FeatureCPUDesc:        {"CPUDESC", "s"},
	FeatureCPUID:          {"CPUID", "s"},
	FeatureTotalMem:       {"TOTAL_MEM", "8"},
	FeatureCmdline:        {"CMDLINE", "4(s)"},
	FeatureEventDesc:      {"EVENT_DESC", ""},
	FeatureCPUTopology:    {"CPU_TOPOLOGY", "4(s)4(s)"}, // then tables whose length is in NRCPUS
	FeatureNUMATopology:   {"NUMA_TOPOLOGY", "4(488s)"},
	FeatureBranchStack:    {"BRANCH_STACK", ""},
	FeaturePMUMappings:    {"PMU_MAPPINGS", "4(4s)"},
	FeatureGroupDesc:      {"GROUP_DESC", "4(s44)"},
	FeatureAuxtrace:       {"AUXTRACE", ""},
	FeatureStat:           {"STAT", ""},
	FeatureCache:          {"CACHE", "44(4444sss)"},
	FeatureSampleTime:     {"SAMPLE_TIME", "88"},
	FeatureMemTopology:    {"MEM_TOPOLOGY", "888(88m)"},
	FeatureClockID:        {"CLOCKID", "8"},
	FeatureDirFormat:      {"DIR_FORMAT", ""},
	FeatureBPFProgInfo:    {"BPF_PROG_INFO", "4(p)"},
	FeatureBPFBTF:         {"BPF_BTF", "4(4s)"},
	FeatureCompressed:     {"COMPRESSED", ""},
	FeatureCPUPMUCaps:     {"CPU_PMU_CAPS", "4(ss)"},
	FeatureClockData:      {"CLOCK_DATA", "4488"},
	FeatureHybridTopology: {"HYBRID_TOPOLOGY", "4(ss)"},
	FeaturePMUCaps:        {"PMU_CAPS", "4(4(ss)s)"},
}

func (f Feature) String() string {
	if f > 0 && f < FeatureFirstNew {
		return features[f].name
	}
	return fmt.Sprintf("feature %d", uint8(f))
}

func (f Feature) check(section []byte) error {
	if f >= FeatureFirstNew || len(section) == 0 { // perf leaves a section empty when it has nothing to say
		return nil
	}
	c := cursor{b: section}
	if c.walkShape(features[f].shape, false); c.short {
		return fmt.Errorf("%w %v: a count or length exceeds the section's %d bytes", ErrMalformed, f, len(section))
	}
	return nil
}

// Text returns a feature that is one string, such as FeatureHostname, or "".
func (s *Session) Text(f Feature) string {
	c := cursor{b: s.Features[f]}
	return c.text()
}

// SetText sets a feature that is one string.
func (s *Session) SetText(f Feature, text string) { s.Set(f, appendText(nil, text)) }

// Cmdline returns the recorder's arguments.
func (s *Session) Cmdline() []string {
	c := cursor{b: s.Features[FeatureCmdline]}
	var args []string
	for n := c.u32(); n > 0 && !c.short; n-- {
		args = append(args, c.text())
	}
	return args
}

// SetCmdline sets the recorder's arguments.
func (s *Session) SetCmdline(args []string) {
	b := le.AppendUint32(nil, uint32(len(args)))
	for _, arg := range args {
		b = appendText(b, arg)
	}
	s.Set(FeatureCmdline, b)
}

// CPUs returns the machine's CPU counts, or zeros.
func (s *Session) CPUs() (available, online int) {
	c := cursor{b: s.Features[FeatureNrCPUs]}
	return int(c.u32()), int(c.u32())
}

// SetCPUs sets the machine's CPU counts.
func (s *Session) SetCPUs(available, online int) {
	s.Set(FeatureNrCPUs, appendPair(nil, int32(available), int32(online)))
}

// A Group is a run of consecutive events that the kernel schedules together.
type Group struct {
	Name            string
	Leader, Members int // Members counts the leader too
}

// Groups returns the session's event groups.
func (s *Session) Groups() []Group {
	c := cursor{b: s.Features[FeatureGroupDesc]}
	var groups []Group
	for n := c.u32(); n > 0 && !c.short; n-- {
		groups = append(groups, Group{Name: c.text(), Leader: int(c.u32()), Members: int(c.u32())})
	}
	return groups
}

// SetGroups sets the session's event groups.
func (s *Session) SetGroups(groups []Group) {
	delete(s.Features, FeatureGroupDesc)
	if len(groups) == 0 {
		return
	}
	b := le.AppendUint32(nil, uint32(len(groups)))
	for _, g := range groups {
		b = appendPair(appendText(b, g.Name), int32(g.Leader), int32(g.Members))
	}
	s.Set(FeatureGroupDesc, b)
}
