package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// essentials are what combining must not change about each sample, sorted.
func essentials(t testing.TB, flags []string, paths ...string) (lines []string) {
	t.Helper()
	for _, path := range paths {
		for _, r := range convert(t, append(slices.Clone(flags), "--no-inline", path)...) {
			lines = append(lines, fmt.Sprintln(r.Time, r.Event, r.PID, r.TID, r.Period, r.IP, r.Comm, r.Symbol, r.Stack))
		}
	}
	slices.Sort(lines)
	return lines
}

func eventsOf(t testing.TB, path string) (names []string) {
	t.Helper()
	for _, e := range eachRecord(t, path, func(perfdata.Timed) {}).Events {
		names = append(names, e.Name)
	}
	return names
}

func TestCombinedCorpusKeepsEverySample(t *testing.T) {
	for _, c := range []struct {
		names  string
		events int
	}{
		{"threads-6.1 rounds-6.1 threads-z-6.1", 2},
		{"pipe-6.1 group-6.1 tracepoints-6.1 dwarf-z-6.1 buildid-mmap-6.1", 8},
		{"tracepoints-6.12 threads-tracepoints-6.1 tracepoints-pipe-6.12", 6},
		{"bpf-6.12 bpf-pipe-6.12 lost-6.12 page-faults-6.12 group-6.12 group-6.1", 5},
	} {
		t.Run(c.names, func(t *testing.T) {
			t.Parallel()
			var paths, inPerf []string
			var r recording
			flags := []string{"--kallsyms", os.DevNull, "--no-inline", "-G"}
			identify := func(samples []scriptSample) (lines []string) {
				for _, s := range samples {
					lines = append(lines, fmt.Sprintln(s.time, s.event, s.tid, s.period))
				}
				return lines
			}
			for name := range strings.FieldsSeq(c.names) {
				r = corpusRecording(t, name+".data")
				paths, inPerf = append(paths, r.path), append(inPerf, identify(script(t, r.perf, r.path, flags...))...)
			}
			slices.Sort(inPerf)
			// Without a cache, so that no other test's kernel names one side only.
			symbols := append(r.symbolFlags(), "--buildid-dir", t.TempDir())
			want := essentials(t, symbols, paths...)
			for form, out := range map[string]string{
				"file": produce(t, "perfmerge", paths...), "pipe -z": save(t, run(t, "perfmerge", append(paths, "-z")...).stdout),
			} {
				sameLines(t, form, essentials(t, symbols, out), want)
				sameLines(t, form+" in perf", slices.Sorted(slices.Values(identify(script(t, "perf", out, flags...)))), inPerf)
				if events := eventsOf(t, out); len(events) != c.events {
					t.Errorf("%s: %d events, want %d: %+v", form, len(events), c.events, events)
				}
			}
		})
	}
}

func TestCombineTakesStdin(t *testing.T) {
	a, b := bundled("group-6.1.data"), bundled("buildid-mmap-6.1.data")
	flags := []string{"--symfs", bundled("rootfs")}
	r := try(t, bytes.NewReader(run(t, "perfmerge", b).stdout), "perfmerge", a, "-")
	if mustSay(t, r.stderr, "655 samples"); r.status != 0 {
		t.Fatalf("exit status %d", r.status)
	}
	sameLines(t, "rows", essentials(t, flags, save(t, r.stdout)), essentials(t, flags, a, b))
}

func TestCombineRefusesWithTheReason(t *testing.T) {
	for reason, names := range map[string][2]string{
		"host names rig and rig-guest":       {"pair-tsc-6.1/host", "pair-tsc-6.1/guest-samples"},
		"CPU counts":                         {"kaslr-threads-6.12", "rounds-6.12"},
		"different boots (the kernel is at":  {"kaslr-threads-6.12", "pair-tsc-6.1/host"},
		"different clocks (CLOCK_MONOTONIC ": {"pair-clockid-6.1/host", "pair-tsc-6.1/host"},
		"was restarted":                      {"pair-clockid-6.1/host", "pair-clockid-6.12/host"},
		"count twice":                        {"rounds-6.1", "rounds-6.1"},
	} {
		r := try(t, nil, "perfmerge", corpusRecording(t, names[0]+".data").path, corpusRecording(t, names[1]+".data").path)
		if mustSay(t, r.stderr, reason); r.status != 1 || len(r.stdout) > 0 {
			t.Errorf("%v: exit status %d, and %d bytes", names, r.status, len(r.stdout))
		}
	}
}

func TestCombineRotations(t *testing.T) {
	churn := append([]string{"sh", "-c", `while "$@"; do :; done`, "sh"}, workload(t, "cruncher 5")...)
	s := startRecording(t, "-g --switch-output 100ms", churn)
	await(t, "pieces", func() bool { return len(glob(t, s.dir+".2*")) >= 4 })
	must(t, s.Process.Signal(syscall.SIGINT))
	s.status()
	byPerf := filepath.Join(t.TempDir(), "perf.data")
	testenv.Run(t, "perf", append([]string{"record", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-m", "2", "--switch-output=20K", "-o", byPerf}, workload(t, "cruncher 600")...)...)
	for _, pieces := range [][]string{glob(t, s.dir+".2*"), glob(t, byPerf+".2*")} {
		slices.Reverse(pieces) // their order does not matter
		out := produce(t, "perfmerge", pieces...)
		rows, total := convert(t, out), 0
		for _, piece := range pieces {
			total += len(convert(t, piece))
		}
		unnamed := count(rows, func(r row) bool { return r.Mode == "user" && r.DSO == "" })
		if events := len(eventsOf(t, out)); len(pieces) < 2 || len(rows) != total || unnamed > 0 || events != len(eventsOf(t, pieces[0])) {
			t.Errorf("%d pieces of %d samples give %d, of which %d have no mapping, and %d events", len(pieces), total, len(rows), unnamed, events)
		}
		if got, want := reportedSamples(t, "perf", out)["count_primes"], count(rows, func(r row) bool { return r.Symbol == "count_primes" }); got != want || want == 0 {
			t.Errorf("perf has %d samples in count_primes, want %d", got, want)
		}
	}
}
