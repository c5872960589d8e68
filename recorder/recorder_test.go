//go:build linux

package recorder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/event"
	"github.com/perfpipe/perfpipe/recorder/internal/ring"
	"github.com/perfpipe/perfpipe/recorder/internal/wire"
)

func TestAttachToSelf(t *testing.T) {
	testenv.PerfEvents(t)
	descriptors := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	var before int
	for range 2 { // the first run also opens the runtime's poller
		before = descriptors()
		dir := filepath.Join(t.TempDir(), "run")
		r, err := Start(Config{Dir: dir, PIDs: []int{os.Getpid()}, NoBPF: true, Rotating: true, RingSize: 64 << 10})
		if err != nil {
			t.Fatal(err)
		}
		for r.Written() < 4096 {
			runtime.Gosched()
		}
		r.Rotate()
		r.Stop()
		if s, err := r.Wait(); err != nil || s.Samples == 0 || len(s.Dirs) != 2 || s.Command != nil {
			t.Fatalf("%+v, %v", s, err)
		}
	}
	if after := descriptors(); after != before {
		t.Errorf("%d descriptors were open before, and %d after", before, after)
	}
}

// planFor plans for a hybrid CPU of which only the first CPU is a small core.
func planFor(t *testing.T, c Config) *plan {
	t.Helper()
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	c.Dir, c.Command = "unused", exec.Command("unused")
	p, err := newPlan(&c, &event.Catalog{
		PMUs:    fstest.MapFS{"cpu_atom/type": file("8"), "cpu_atom/cpus": file("0"), "cpu_core/type": file("4"), "cpu_core/cpus": file("1-1023")},
		Tracefs: func() (fs.FS, error) { return fstest.MapFS{"events/sched/sched_switch/id": file("300")}, nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	if len(p.online) < 2 || p.online[0] != 0 {
		t.Skip("a hybrid CPU needs two CPUs")
	}
	return p
}

func describe(p *plan) string {
	events, _, _ := p.events()
	var lines []string
	for _, e := range events {
		a, line := e.Attr, e.Name
		for _, trait := range []struct {
			name string
			has  bool
		}{
			{fmt.Sprint(a.SamplePeriod, "Hz"), a.Flags.Has(perfdata.FlagFreq)},
			{fmt.Sprint("every", a.SamplePeriod), !a.Flags.Has(perfdata.FlagFreq) && !a.Dummy()},
			{"weighted", a.SampleType.Has(perfdata.SamplePeriod)},
			{"guests", !a.Flags.Has(perfdata.FlagExcludeGuest) && !a.Dummy()},
			{"sideband", a.Flags.Has(wire.FlagMmap2)},
			{"switches", a.Flags.Has(perfdata.FlagContextSwitch)},
			{strings.Repeat("p", wire.Precision(a.Flags)), wire.Precision(a.Flags) > 0},
		} {
			if trait.has {
				line += " " + trait.name
			}
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

func TestPlan(t *testing.T) {
	for want, c := range map[string]Config{
		"cpu-clock 99Hz weighted sideband switches":                                   {Events: []string{"cpu-clock"}, Frequency: 99, SwitchEvents: true},
		"cpu-clock 99Hz weighted":                                                     {Events: []string{"cpu-clock"}, Frequency: 99, Overwrite: true},
		"faults every100 sideband":                                                    {Events: []string{"faults"}, Period: 100},
		"sched:sched_switch every1 weighted sideband":                                 {Events: []string{"sched:sched_switch"}, Frequency: 99},
		"cs 99Hz weighted sideband; faults every0 weighted":                           {Events: []string{"{cs,faults}:S"}, Frequency: 99},
		"cpu-clock 99Hz weighted guests; dummy:u sideband":                            {Events: []string{"cpu-clock"}, Frequency: 99, AllCPUs: true},
		"cpu_atom/cycles/ every9; cpu_core/cycles/ every9; dummy:u sideband switches": {Period: 9, SwitchEvents: true},
		"cpu_atom/cycles/ every9 guests switches; dummy:u sideband":                   {Period: 9, SwitchEvents: true, CPUs: "0"},
	} {
		if got := describe(planFor(t, c)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

// Hardware's refusals are played here, since test machines rarely have a PMU.
func TestRelax(t *testing.T) {
	for _, c := range []struct {
		events   []string
		refusals []unix.Errno
		want     string // the first event after all but the last refusal, which is final
	}{
		{nil, []unix.Errno{unix.EACCES, unix.ENOENT, unix.EACCES}, "cpu-clock:u every9 sideband"},
		{[]string{"cycles"}, []unix.Errno{unix.ENOENT}, "cpu_atom/cycles/ every9"},
		{[]string{"cycles:P"}, []unix.Errno{unix.EOPNOTSUPP, unix.EINVAL, unix.EMFILE}, "cpu_atom/cycles/P every9 p"},
		{[]string{"r1a8"}, []unix.Errno{unix.EINVAL, unix.EINVAL}, "cpu_atom/r1a8/ every9 guests"},
		{[]string{"cs:k"}, []unix.Errno{unix.EACCES}, "cs:k every9 sideband"},
		{[]string{"sched:sched_switch"}, []unix.Errno{unix.EPERM}, "sched:sched_switch every9 sideband"},
	} {
		p := planFor(t, Config{Events: c.events, Period: 9})
		for i, errno := range c.refusals {
			events, _, _ := p.events()
			refusal := &ring.OpenError{Event: &events[0], Err: errno}
			if relaxed := p.relax(refusal); relaxed == (i == len(c.refusals)-1) {
				t.Errorf("%v: refusal %d: relaxed is %v", c.events, i, relaxed)
			} else if explained := p.explain(refusal); !errors.Is(explained, errno) || explained.Error() == refusal.Error() {
				t.Errorf("%v: no remedy in %v", c.events, explained)
			}
		}
		if got := strings.Split(describe(p), "; "); slices.Index(got, c.want) != 0 {
			t.Errorf("got %q, want %q first", got, c.want)
		}
	}
}
