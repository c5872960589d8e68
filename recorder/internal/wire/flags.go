// Package wire is the part of the perf.data format that only a recorder needs:
// the attr flags that ask for records, and the encoding of BPF programs. The
// rest is in pkg/perfdata.
package wire

import "github.com/perfpipe/perfpipe/pkg/perfdata"

// The bit fields of struct perf_event_attr that bear only on making a recording.
const (
	FlagDisabled               perfdata.Flags = 1 << 0
	FlagPinned                 perfdata.Flags = 1 << 2
	FlagExclusive              perfdata.Flags = 1 << 3
	FlagExcludeIdle            perfdata.Flags = 1 << 7
	FlagMmap                   perfdata.Flags = 1 << 8
	FlagComm                   perfdata.Flags = 1 << 9
	FlagEnableOnExec           perfdata.Flags = 1 << 12
	FlagTask                   perfdata.Flags = 1 << 13
	FlagWatermark              perfdata.Flags = 1 << 14
	FlagMmapData               perfdata.Flags = 1 << 17
	FlagExcludeCallchainKernel perfdata.Flags = 1 << 21
	FlagExcludeCallchainUser   perfdata.Flags = 1 << 22
	FlagMmap2                  perfdata.Flags = 1 << 23
	FlagCommExec               perfdata.Flags = 1 << 24
	FlagKsymbol                perfdata.Flags = 1 << 29
	FlagBPFEvent               perfdata.Flags = 1 << 30
	FlagBuildID                perfdata.Flags = 1 << 34
)

// MaxPrecision is the highest value of an attr's precise_ip.
const MaxPrecision = 3

const precisionShift = 15

// Precision returns precise_ip: how little skid is asked for.
func Precision(f perfdata.Flags) int { return int(f >> precisionShift & MaxPrecision) }

// WithPrecision returns f with precise_ip set to n.
func WithPrecision(f perfdata.Flags, n int) perfdata.Flags {
	return f&^(MaxPrecision<<precisionShift) | perfdata.Flags(n&MaxPrecision)<<precisionShift
}
