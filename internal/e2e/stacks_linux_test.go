package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// perfRecord records a command's user space with stock perf, in a directory of its own.
func perfRecord(t testing.TB, flags string, command ...string) string {
	t.Helper()
	testenv.PerfEvents(t)
	args := slices.Concat(strings.Fields("record -o perf.data -q -N --no-bpf-event -e cpu-clock:u -F 997 "+flags+" --"), command)
	cmd := exec.Command(testenv.Tool(t, "perf"), args...)
	cmd.Dir = t.TempDir()
	testenv.Output(t, cmd)
	return filepath.Join(cmd.Dir, "perf.data")
}

func testdata(name string) string { return testenv.Root("internal/e2e/testdata/stacks", name) }

// The real kernel's signal frames and vDSO.
func TestUnwindsALiveProgram(t *testing.T) {
	path := perfRecord(t, "--call-graph dwarf,32768", compileCalls(t, "gcc"), "run")
	through := map[string]int{}
	for _, r := range checkUnwinding(t, "perf", path) {
		for _, name := range []string{"in_handler", "reads_clock"} {
			if slices.Contains(r.Stack, name) {
				if through[name]++; !slices.Contains(r.Stack, "count") && !wholeStack(r.Stack) {
					t.Errorf("%#x: %q", r.IP, r.Stack)
				}
			}
		}
	}
	if len(through) < 2 {
		t.Errorf("the samples went only through %v", through)
	}
}

func TestGoInlinesTheHotCall(t *testing.T) {
	program := filepath.Join(t.TempDir(), "program")
	build := func(pgo string) string {
		// Only this package gets the profile, which saves compiling the standard library with it.
		cmd := exec.Command(testenv.Tool(t, "go"), "build", "-o", program, "-gcflags=-m "+pgo, testdata("pgo/main.go"))
		said, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, said)
		}
		return string(said)
	}
	const inlined = "inlining call to mix"
	if strings.Contains(build(""), inlined) {
		t.Fatal("the call is inlined without a profile")
	}
	chained := produce(t, "perfconv", "--to", "pprof", perfRecord(t, "-g", program))
	copied := perfRecord(t, "--call-graph dwarf", program)
	rows := convert(t, copied)
	through := func(name string) int { return count(rows, func(r row) bool { return slices.Contains(r.Stack, name) }) }
	if through("runtime.main")*2 < len(rows) || through("[stack]") > 0 {
		t.Errorf("the stacks should end in the runtime: %q", stacksOf(rows))
	}
	if said := build("-pgoprofile=" + produce(t, "perfconv", "--to", "pprof", copied)); !strings.Contains(said, inlined) {
		t.Errorf("with unwound stacks the compiler says only:\n%s", said)
	}
	said, err := exec.Command("go", "build", "-o", program, "-pgo", chained, "-gcflags=-m", testdata("pgo/main.go")).CombinedOutput()
	if err != nil || !strings.Contains(string(said), inlined) {
		t.Errorf("go build -pgo: %v\n%s", err, said)
	}
}

func isHotLeaf(name string) bool { return strings.Contains(name, "hotLeaf") }

// requireJavaScript checks that Arrow and pprof put most of hot.js's samples in hotLeaf.
func requireJavaScript(t testing.TB, path string) []row {
	t.Helper()
	rows := convert(t, path)
	hot := count(rows, func(r row) bool { return isHotLeaf(r.Symbol) && slices.Contains(r.Stack, r.Symbol) && len(r.Stack) > 5 })
	if hot*4 < len(rows) {
		t.Errorf("hotLeaf has %d of %d rows", hot, len(rows))
	}
	p, err := profile.ParseData(run(t, "perfconv", "--to", "pprof", path).stdout)
	must(t, err)
	must(t, p.CheckValid())
	summed := 0
	for _, s := range p.Sample {
		if lines := s.Location[0].Line; len(lines) > 0 && isHotLeaf(lines[0].Function.Name) {
			summed += int(s.Value[0])
		}
	}
	if summed < hot {
		t.Errorf("hotLeaf has %d samples in pprof, and %d rows", summed, hot)
	}
	return rows
}

func TestNodePerfMap(t *testing.T) {
	path := perfRecord(t, "-g", testenv.Tool(t, "node"), "--no-turbo-inlining", "--perf-basic-prof", testdata("hot.js"))
	rows := requireJavaScript(t, path)
	must(t, os.Remove(fmt.Sprintf("/tmp/perf-%d.map", rows[0].PID)))
	mustSay(t, run(t, "perfconv", "--to", "arrow", path).stderr, "no symbols for //anon", "--perf-prof")
}

func TestNodeJitdump(t *testing.T) {
	for _, c := range []struct{ record, inject string }{{"-g -k CLOCK_MONOTONIC", "--jit"}, {"--call-graph dwarf", "--jit --unwind -b"}} {
		path := perfRecord(t, c.record, testenv.Tool(t, "node"), "--no-turbo-inlining", "--perf-prof", testdata("hot.js"))
		rows := requireJavaScript(t, path)
		args := append(strings.Fields(c.inject), "-N", path)
		file, pipe := produce(t, "perfinject", args...), save(t, run(t, "perfinject", args...).stdout)
		if made := glob(t, filepath.Join(filepath.Dir(path), "*jitted-*")); len(made) != 1 {
			t.Errorf("%s made the files %q", c.inject, made)
		}
		must(t, os.Remove(glob(t, filepath.Join(filepath.Dir(path), "jit-*.dump"))[0]))
		for _, injected := range []string{file, pipe} {
			reported := 0
			for name, n := range reportedSamples(t, "perf", injected) {
				if isHotLeaf(name) {
					reported += n
				}
			}
			if want := count(rows, func(r row) bool { return isHotLeaf(r.Symbol) }); reported != want {
				t.Errorf("%s: perf report gives hotLeaf %d samples, want %d", c.inject, reported, want)
			}
			requireJavaScript(t, injected)
		}
		if got, want := countRecords(t, file), countRecords(t, produce(t, "perfmerge", path)); got[perfdata.TypeSample] != want[perfdata.TypeSample] {
			t.Errorf("%s: the records are %v, from %v", c.inject, got, want)
		}
	}
}
