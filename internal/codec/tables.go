package codec

// MaxEvents is the most events that a recording may have.
const MaxEvents = 1 << 14

// The kinds of EVENT_UPDATE.
const (
	UpdateUnit = iota
	UpdateScale
	UpdateName
	UpdateCPUs
)

// FeatureShape returns the shape of the feature section of that name, or "" if no shape describes it.
func FeatureShape(name string) string { return featureShapes[name] }

var featureShapes = map[string]string{
	"HOSTNAME":        "s",
	"OSRELEASE":       "s",
	"VERSION":         "s",
	"ARCH":            "s",
	"NRCPUS":          "44",
	"CPUDESC":         "s",
	"CPUID":           "s",
	"TOTAL_MEM":       "8",
	"CMDLINE":         "4(s)",
	"CPU_TOPOLOGY":    "4(s)4(s)", // then tables whose length is in NRCPUS
	"NUMA_TOPOLOGY":   "4(488s)",
	"PMU_MAPPINGS":    "4(4s)",
	"GROUP_DESC":      "4(s44)",
	"CACHE":           "44(4444sss)",
	"SAMPLE_TIME":     "88",
	"MEM_TOPOLOGY":    "888(88m)",
	"CLOCKID":         "8",
	"BPF_PROG_INFO":   "4(p)",
	"BPF_BTF":         "4(4s)",
	"CPU_PMU_CAPS":    "4(ss)",
	"CLOCK_DATA":      "4488",
	"HYBRID_TOPOLOGY": "4(ss)",
	"PMU_CAPS":        "4(4(ss)s)",
}
