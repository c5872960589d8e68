//go:build linux

package recorder

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os/exec"
	"slices"
	"time"
)

// Config says what to record and where to put it. It needs one output and at
// least one target; every other field has a useful zero value.
type Config struct {
	// Dir is the directory to create. A recording or a file that is already
	// there moves to Dir + ".old".
	Dir string
	// Pipe receives the recording in pipe format, in place of Dir.
	Pipe io.Writer

	// Command is started by the recorder, and the recording ends when it exits.
	// Unless another target is given, it is the target, with all that it starts.
	// It is sent SIGTERM if the recording ends first.
	Command *exec.Cmd
	// PIDs are running processes, recorded with all that they start from now on.
	// TIDs are single threads. The recording ends when all have exited.
	PIDs, TIDs []int
	// AllCPUs records everything that runs, guests included.
	AllCPUs bool
	// CPUs is a list such as "0,2-5". It narrows PIDs or TIDs to those CPUs, and
	// otherwise records everything that runs on them.
	CPUs string
	// NoInherit leaves out the threads and processes that a target starts.
	NoInherit bool

	// Events are in perf's syntax, and each may be a comma-separated list. The
	// default is cycles or, on a machine without it, cpu-clock.
	Events []string
	// Frequency is in samples per second, 4,000 by default; tracepoints ignore
	// it. Period takes a sample every so many events instead.
	Frequency, Period uint64
	// CallGraph is "fp[,FRAMES]" to follow frame pointers, or "dwarf[,BYTES]"
	// to copy the stack for unwinding later.
	CallGraph string
	// DataAddresses adds to samples the address that they accessed.
	DataAddresses bool
	// SwitchEvents records context switches.
	SwitchEvents bool
	// Clock is one of perf's names for a clock. The default is CLOCK_MONOTONIC.
	Clock string
	// NoBPF leaves out BPF programs' code and BTF. Those that load are still named.
	NoBPF bool

	// RingSize is each CPU's buffer in bytes, rounded up to a power of two pages.
	// The default follows the call graph, the number of CPUs and the mlock limit.
	RingSize int
	// Compress compresses each stream with zstd.
	Compress bool
	// Duration ends the recording after this long.
	Duration time.Duration

	// Overwrite keeps only what fits in the rings, and writes it at Rotate and at the end.
	Overwrite bool
	// Rotating lets Rotate be called, as RotateSize and RotateEvery also do. Each
	// piece is then renamed, once it is finished, to Dir + "." + a timestamp.
	Rotating bool
	// RotateSize and RotateEvery rotate when a piece has this many bytes, or this age.
	RotateSize  int64
	RotateEvery time.Duration

	// BuildIDCache is perf's build-id cache, or "" for none. It gets the vDSO,
	// which perf looks for nowhere else, and for a Pipe the kernel's symbols.
	BuildIDCache string
	// Version is stored as the version of the program that made the recording.
	Version string
	// Warn is told what the recording will lack, and how to fix that. Note is
	// told of lesser things. Either may be nil, and they are never called at once.
	Warn, Note func(message string)
}

// MaxFrequency is the Frequency that stands for the highest that the kernel allows.
const MaxFrequency = math.MaxUint64

// ErrConfig is wrapped by errors that lie in a Config, and not with the machine.
var ErrConfig = errors.New("invalid configuration")

type configError struct{ error }

func (configError) Is(target error) bool { return target == ErrConfig }

func invalid(format string, args ...any) error { return configError{fmt.Errorf(format, args...)} }

// maxRingSize keeps a ring's watermark within the attr's 32 bits.
const maxRingSize = 1 << 31

func (c *Config) attaches() bool   { return len(c.PIDs)+len(c.TIDs) > 0 }
func (c *Config) systemWide() bool { return c.AllCPUs || c.CPUs != "" && !c.attaches() }
func (c *Config) rotates() bool    { return c.Rotating || c.RotateSize > 0 || c.RotateEvery > 0 }
func (c *Config) inPieces() bool   { return c.rotates() || c.Overwrite }

func (c *Config) check() error {
	badID := func(id int) bool { return id <= 0 || id > math.MaxInt32 }
	switch {
	case (c.Dir == "") == (c.Pipe == nil):
		return invalid("exactly one output is needed: a directory or a pipe")
	case c.Command == nil && !c.attaches() && !c.systemWide():
		return invalid("there is nothing to record: give a command, or -a, -C, -p or -t")
	case c.AllCPUs && c.attaches():
		return invalid("-a records every process, so it cannot go with -p or -t")
	case slices.ContainsFunc(c.PIDs, badID) || slices.ContainsFunc(c.TIDs, badID):
		return invalid("process and thread ids run from 1 to %d", math.MaxInt32)
	case c.Frequency != 0 && c.Period != 0:
		return invalid("give a frequency (-F) or a period (-c), not both")
	case c.Period > math.MaxInt64:
		return invalid("the longest period is %d", int64(math.MaxInt64))
	case c.RingSize < 0 || int64(c.RingSize) > maxRingSize:
		return invalid("a ring buffer holds at most %d MiB", maxRingSize>>20)
	case c.Duration < 0 || c.RotateEvery < 0 || c.RotateSize < 0:
		return invalid("a duration or size cannot be negative")
	case c.Pipe != nil && c.inPieces():
		return invalid("--overwrite and --switch-output need a directory as the output, not a pipe")
	case c.Overwrite && c.RotateSize > 0:
		return invalid("--overwrite writes nothing until it dumps, so it cannot switch output by size")
	}
	return nil
}

func (c *Config) warnf(format string, args ...any) {
	if c.Warn != nil {
		c.Warn(fmt.Sprintf(format, args...))
	}
}

func (c *Config) notef(format string, args ...any) {
	if c.Note != nil {
		c.Note(fmt.Sprintf(format, args...))
	}
}
