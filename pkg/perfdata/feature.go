package perfdata

import (
	"fmt"

	"github.com/perfpipe/perfpipe/internal/codec"
)

// A Feature numbers a header section.
type Feature uint8

// The features of perf 6.1 to 6.16. The sections of others pass through as they are.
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

	featureEnd
)

var featureNames = [featureEnd]string{
	FeatureTracingData:    "TRACING_DATA",
	FeatureBuildID:        "BUILD_ID",
	FeatureHostname:       "HOSTNAME",
	FeatureOSRelease:      "OSRELEASE",
	FeatureVersion:        "VERSION",
	FeatureArch:           "ARCH",
	FeatureNrCPUs:         "NRCPUS",
	FeatureCPUDesc:        "CPUDESC",
	FeatureCPUID:          "CPUID",
	FeatureTotalMem:       "TOTAL_MEM",
	FeatureCmdline:        "CMDLINE",
	FeatureEventDesc:      "EVENT_DESC",
	FeatureCPUTopology:    "CPU_TOPOLOGY",
	FeatureNUMATopology:   "NUMA_TOPOLOGY",
	FeatureBranchStack:    "BRANCH_STACK",
	FeaturePMUMappings:    "PMU_MAPPINGS",
	FeatureGroupDesc:      "GROUP_DESC",
	FeatureAuxtrace:       "AUXTRACE",
	FeatureStat:           "STAT",
	FeatureCache:          "CACHE",
	FeatureSampleTime:     "SAMPLE_TIME",
	FeatureMemTopology:    "MEM_TOPOLOGY",
	FeatureClockID:        "CLOCKID",
	FeatureDirFormat:      "DIR_FORMAT",
	FeatureBPFProgInfo:    "BPF_PROG_INFO",
	FeatureBPFBTF:         "BPF_BTF",
	FeatureCompressed:     "COMPRESSED",
	FeatureCPUPMUCaps:     "CPU_PMU_CAPS",
	FeatureClockData:      "CLOCK_DATA",
	FeatureHybridTopology: "HYBRID_TOPOLOGY",
	FeaturePMUCaps:        "PMU_CAPS",
}

// String returns perf's name for f.
func (f Feature) String() string {
	if f > 0 && f < featureEnd {
		return featureNames[f]
	}
	return fmt.Sprintf("feature %d", uint8(f))
}

func (f Feature) check(section []byte) error {
	if f >= featureEnd || len(section) == 0 { // perf leaves a section empty when it has nothing to say
		return nil
	}
	c := codec.Cursor{Rest: section}
	if c.Walk(codec.FeatureShape(f.String()), false); c.Short {
		return fmt.Errorf("%w %v: a count or length exceeds the section's %d bytes", ErrMalformed, f, len(section))
	}
	return nil
}

// Text returns a feature that is one string, such as FeatureHostname, or "".
func (s *Session) Text(f Feature) string {
	c := codec.Cursor{Rest: s.Features[f]}
	return c.Text()
}

// SetText sets a feature that is one string.
func (s *Session) SetText(f Feature, text string) { s.Set(f, codec.AppendText(nil, text)) }

// Cmdline returns the recorder's arguments.
func (s *Session) Cmdline() []string {
	c := codec.Cursor{Rest: s.Features[FeatureCmdline]}
	var args []string
	for n := c.U32(); n > 0 && !c.Short; n-- {
		args = append(args, c.Text())
	}
	return args
}

// SetCmdline sets the recorder's arguments.
func (s *Session) SetCmdline(args []string) {
	b := le.AppendUint32(nil, uint32(len(args)))
	for _, arg := range args {
		b = codec.AppendText(b, arg)
	}
	s.Set(FeatureCmdline, b)
}

// CPUs returns the machine's CPU counts, or zeros.
func (s *Session) CPUs() (available, online int) {
	c := codec.Cursor{Rest: s.Features[FeatureNrCPUs]}
	return int(c.U32()), int(c.U32())
}

// SetCPUs sets the machine's CPU counts.
func (s *Session) SetCPUs(available, online int) {
	s.Set(FeatureNrCPUs, codec.AppendPair(nil, int32(available), int32(online)))
}

// A Group is a run of consecutive events that the kernel schedules together.
type Group struct {
	Name            string
	Leader, Members int // Members counts the leader too
}

// Groups returns the session's event groups.
func (s *Session) Groups() []Group {
	c := codec.Cursor{Rest: s.Features[FeatureGroupDesc]}
	var groups []Group
	for n := c.U32(); n > 0 && !c.Short; n-- {
		groups = append(groups, Group{Name: c.Text(), Leader: int(c.U32()), Members: int(c.U32())})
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
		b = codec.AppendPair(codec.AppendText(b, g.Name), int32(g.Leader), int32(g.Members))
	}
	s.Set(FeatureGroupDesc, b)
}
