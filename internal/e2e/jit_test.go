package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

// jitHistory returns a recording of a runtime, and the root that has its jitdump.
func jitHistory(t testing.TB, attr perfdata.Attr, dump *synth.Jitdump) (path, root string) {
	dump.Lines(20, 0x1000, "old.js", 0, 7, 8, 9)
	dump.Load(20, 0x1000, 0x10, 1, "old")
	dump.Load(20, 0x1100, 0x10, 2, "caller")
	dump.Load(20, 0x5000, 0x10, 3, "doomed")
	dump.Load(40, 0x1000, 0x20, 4, "new")
	dump.Move(60, 0x1100, 0x1200, 0x10, 2)
	root = t.TempDir()
	must(t, os.Mkdir(filepath.Join(root, "run"), 0o700))
	must(t, os.WriteFile(filepath.Join(root, "run/jit-1.dump"), dump.Bytes, 0o600))

	r := synth.New(attr)
	r.Mmap(10, 7, 0x1000, 0x8000, "//anon")
	r.Mmap(11, 7, 0xa000, 0x1000, "/../run/jit-1.dump")
	r.Sample(15, 7, 0x1004)
	r.Sample(25, 7, 0x1008, 0x1110)
	r.Sideband(perfdata.Stamp{Time: 30}, (&perfdata.Task{PID: 8, TID: 8, ParentPID: 7, ParentTID: 7}).Record())
	r.Mmap(35, 7, 0x1000, 0x8000, "//anon")
	r.Sample(36, 7, 0x1004, 0x5004, 0x1804)
	r.Sample(45, 7, 0x1004)
	r.Sample(46, 8, 0x1004)
	r.Mmap(50, 7, 0x5000, 0x1000, "/lib/later.so")
	r.Sample(65, 7, 0x1204, 0x5004)
	return save(t, r.File(writer.Options{})), root
}

var jitStacks = []string{"[[anon]]", "[old caller]", "[old doomed [anon]]", "[new]", "[old]", "[caller [later.so]]"}

func monotonicAttr() perfdata.Attr {
	attr := synth.Attr
	attr.Flags, attr.ClockID = attr.Flags|perfdata.FlagUseClockID, 1
	return attr
}

func TestJITCodeGoesByTime(t *testing.T) {
	path, root := jitHistory(t, monotonicAttr(), synth.NewJitdump(0))
	injected := produce(t, "perfinject", "--jit", "-N", "--symfs", root, path)
	for _, input := range []string{path, injected} {
		sameLines(t, "stacks", printed(stacksOf(convert(t, "--symfs", root, input))), jitStacks)
		type sourced struct{ Frames []struct{ File, Line any } }
		rows := arrowRows[sourced](t, run(t, "perfconv", "--to", "arrow", "--frames", "--symfs", root, input).stdout)
		sameLines(t, "lines", printed(rows[1].Frames), []string{"{File:old.js Line:9}", "{File:<nil> Line:<nil>}"})
	}
	var leaves []string
	for _, s := range script(t, "perf", injected, "--symfs", root) {
		leaves = append(leaves, s.frames[0].symbol)
	}
	sameLines(t, "perf's leaves", leaves, []string{"[unknown]", "old", "old", "new", "old", "caller"})
	if rounds := strings.Count(stockPerf(t, "perf", "report", injected, "--stats"), "FINISHED_ROUND"); rounds == 0 {
		t.Error("the rounds are gone")
	}
}

func TestJITCodeOnAnotherClockIsNamedOnlyIfUnambiguous(t *testing.T) {
	path, root := jitHistory(t, synth.Attr, synth.NewJitdump(0))
	result := run(t, "perfinject", "--jit", "-N", "--symfs", root, path)
	want := []string{"[[anon]]", "[[anon] caller]", "[[anon] doomed [anon]]", "[[anon]]", "[[anon]]", "[caller [later.so]]"}
	sameLines(t, "injected", printed(stacksOf(convert(t, "--symfs", root, save(t, result.stdout)))), want)
	rows, stats := convertWithStats[unwindStats](t, "--symfs", root, path)
	sameLines(t, "direct", printed(stacksOf(rows)), want)
	for _, said := range []string{result.stderr, strings.Join(stats.Warnings, "\n")} {
		if !strings.Contains(said, "-k CLOCK_MONOTONIC") {
			t.Errorf("no remedy in:\n%s", said)
		}
	}
}

func TestABadJitdumpCostsOnlyItsNames(t *testing.T) {
	dump := synth.NewJitdump(0)
	path, root := jitHistory(t, monotonicAttr(), dump)
	file := filepath.Join(root, "run/jit-1.dump")
	outside := save(t, dump.Bytes)
	for _, c := range []struct {
		warning, last string
		spoil         func() error
	}{
		{"ends within", "[[anon] [later.so]]", func() error { return os.Truncate(file, int64(len(dump.Bytes)-1)) }},
		{"damaged", "[caller [later.so]]", func() error { return os.WriteFile(file, append(dump.Bytes, make([]byte, 16)...), 0o600) }},
		{"not a jitdump", "[[anon] [later.so]]", func() error { return os.WriteFile(file, make([]byte, 100), 0o600) }},
		{"not found", "[[anon] [later.so]]", func() error { return os.Remove(file) }},
		{"not found", "[[anon] [later.so]]", func() error { return os.Symlink(outside, file) }},
	} {
		must(t, c.spoil())
		rows, stats := convertWithStats[unwindStats](t, "--symfs", root, path)
		stacks := printed(stacksOf(rows))
		if len(stats.Warnings) != 1 || !strings.Contains(stats.Warnings[0], c.warning) || stacks[len(jitStacks)-1] != c.last {
			t.Errorf("%s: the warnings are %q, and the stacks %q", c.warning, stats.Warnings, stacks)
		}
		if said := run(t, "perfinject", "--jit", "--symfs", root, path).stderr; !strings.Contains(said, c.warning) {
			t.Errorf("%s: perfinject says:\n%s", c.warning, said)
		}
	}
}
