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

// The kinds of CPU map.
const (
	CPUList = iota
	CPUMask
	CPURange
)

// FeatureShape returns the shape of the feature section of that name, or "" if no shape describes it.
func FeatureShape(name string) string { return featureShapes[name] }

var featureShapes = map[string]string{
	"HOSTNAME":        "t",
	"OSRELEASE":       "t",
	"VERSION":         "t",
	"ARCH":            "t",
	"NRCPUS":          "44",
	"CPUDESC":         "t",
	"CPUID":           "t",
	"TOTAL_MEM":       "8",
	"CMDLINE":         "4(t)",
	"CPU_TOPOLOGY":    "4(t)4(t)", // then tables whose length is in NRCPUS
	"NUMA_TOPOLOGY":   "4(488t)",
	"PMU_MAPPINGS":    "4(4t)",
	"GROUP_DESC":      "4(t44)",
	"CACHE":           "44(4444ttt)",
	"SAMPLE_TIME":     "88",
	"MEM_TOPOLOGY":    "888(88m)",
	"CLOCKID":         "8",
	"BPF_PROG_INFO":   "4(p)",
	"BPF_BTF":         "4(4s)",
	"CPU_PMU_CAPS":    "4(tt)",
	"CLOCK_DATA":      "4488",
	"HYBRID_TOPOLOGY": "4(tt)",
	"PMU_CAPS":        "4(4(tt)t)",
}
