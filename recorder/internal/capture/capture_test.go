//go:build linux

package capture

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/host"
	"github.com/perfpipe/perfpipe/recorder/internal/ring"
	"github.com/perfpipe/perfpipe/recorder/internal/wire"
)

type discard struct{}

func (discard) Append(records []byte) (int, error) { return len(records), nil }

func TestRecordingAllocatesNothing(t *testing.T) {
	testenv.PerfEvents(t)
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	runtime.LockOSThread() // this thread is sampled, and ends with the test
	host.Pin(cpu)
	attr := perfdata.Attr{Type: perfdata.PMUSoftware} // cpu-clock
	attr.SamplePeriod, attr.SampleType, attr.Wakeup = 100_000, perfdata.SampleIP|perfdata.SampleTime, 512
	attr.Flags = perfdata.FlagExcludeKernel | wire.FlagWatermark
	for _, kind := range []string{"plain", "compressed", "compressed stacks"} {
		if kind == "compressed stacks" {
			attr.SampleType, attr.SampleStackUser = attr.SampleType|perfdata.SampleStackUser, 1024
		}
		g, err := Open(Config{
			Events: []ring.Event{{Attr: attr}}, CPUs: []int{cpu}, TIDs: []int{unix.Gettid()},
			RingSize: 64 << 10, Compress: kind != "plain", Now: func() uint64 { return 1 },
		})
		if err != nil {
			t.Fatal(err)
		}
		g.Attach([]Sink{discard{}})
		// Each run spans at least one pass of the thread. The count is the whole process's.
		allocations := testing.AllocsPerRun(20, func() {
			for before := g.Written(); g.Written() == before; {
				continue
			}
		})
		tally := g.Cut(nil, 0)[0]
		if g.Close(); allocations > 0 || tally.Samples == 0 {
			t.Errorf("%s: %v allocations for each pass, and %d samples", kind, allocations, tally.Samples)
		}
	}
}
