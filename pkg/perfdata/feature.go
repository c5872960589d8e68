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
		return fmt.Errorf("%w %v: a count or a text has no end within the section's %d bytes", ErrMalformed, f, len(section))
	}
	return nil
}
