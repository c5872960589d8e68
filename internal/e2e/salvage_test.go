package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

// filters are the ways of reading a recording that differ in more than their output.
var filters = [][]string{
	{"perfmerge"}, {"perfmerge", "--compat", "-z"}, {"perfinject", "-b", "--unwind", "--jit"},
	{"perfconv", "--to", "arrow"}, {"perfconv", "--to", "parquet"}, {"perfconv", "--to", "pprof"},
	{"perfconv", "--to", "folded"}, {"perfconv", "--to", "info"},
}

func eachFilter(t *testing.T, test func(t *testing.T, name string, args []string)) {
	for _, f := range filters {
		t.Run(strings.Join(f, " "), func(t *testing.T) {
			t.Parallel()
			args := f[1:]
			if f[0] != "perfmerge" {
				args = slices.Concat(args, []string{"--symfs", bundled("rootfs")})
			}
			test(t, f[0], slices.Clip(args))
		})
	}
}

// An outcome is a command's result with -o, and its --stats.
type outcome struct {
	result
	path    string
	Samples int
}

func attempt(t testing.TB, name string, args ...string) outcome {
	t.Helper()
	o, stats := outcome{path: filepath.Join(t.TempDir(), "out")}, filepath.Join(t.TempDir(), "stats")
	o.result = try(t, nil, name, append([]string{"-o", o.path, "--stats", stats}, args...)...)
	must(t, json.Unmarshal(load(t, stats), &o))
	if left, _ := os.ReadDir(filepath.Dir(o.path)); len(left) > 1 || (len(left) == 0) != (o.status == cli.ExitFailed) {
		t.Errorf("exit status %d leaves %v", o.status, left)
	}
	return o
}

func (o outcome) want(t testing.TB, status, samples int, message string) {
	t.Helper()
	if o.status != status || o.Samples != samples || !strings.Contains(o.stderr, message) {
		t.Errorf("exit status %d and %d samples, want %d, %d and the message %q:\n%s", o.status, o.Samples, status, samples, message, o.stderr)
	}
}

func perfCount(t testing.TB, path string) int {
	t.Helper()
	return strings.Count(stockPerf(t, "perf", "script", path, "-G", "-F", "tid", "--no-itrace"), "\n")
}

func TestKilledRecordings(t *testing.T) {
	for name, samples := range map[string]int{"killed-6.12.data": 2670, "killed-threads-6.12.data": 1547, "killed-threads-z-6.12.data": 1299} {
		path := testenv.Corpus(t, "recorded", name)
		eachFilter(t, func(t *testing.T, name string, args []string) {
			o := attempt(t, name, append(args, path)...)
			if o.want(t, cli.ExitPartial, samples, fmt.Sprintf("saved %d samples", samples)); name != "perfconv" && perfCount(t, o.path) != samples {
				t.Errorf("perf reads %d samples", perfCount(t, o.path))
			}
		})
	}
}

func TestEveryCommandSalvagesOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	short := filepath.Join(t.TempDir(), "a run, naïve 走")
	must(t, os.CopyFS(short, os.DirFS(bundled("threads-z-6.12.data"))))
	must(t, os.Rename(filepath.Join(short, "data.7"), filepath.Join(short, "data.7.bak")))
	cut, profile := save(t, load(t, bundled("buildid-mmap-6.1.data"))[:30_000]), produce(t, "perfconv", "--to", "pprof", "--symfs", bundled("rootfs"), bundled("group-6.1.data"))
	text, empty := save(t, []byte("mixer 123 5.000001: 250000 cpu-clock:\n")), save(t, nil)
	eachFilter(t, func(t *testing.T, name string, args []string) {
		attempt(t, name, append(args, short)...).want(t, cli.ExitPartial, 1970, "1 of its 8 streams are missing, with all their samples: data.7")
		attempt(t, name, append(args, cut)...).want(t, cli.ExitPartial, 203, "offset 30000: the file is cut off")
		attempt(t, name, append(args, "--allow-partial", cut)...).want(t, cli.ExitOK, 203, "cut off")
		for path, seems := range map[string]string{text: "perf script", profile: "pprof", empty: "empty"} {
			attempt(t, name, append(args, path)...).want(t, cli.ExitFailed, 0, seems)
		}
	})
}

func TestPerfStatOutputIsNamed(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "stat.data")
	testenv.Run(t, "perf", "stat", "record", "-o", file, "-e", "task-clock", "true")
	for _, path := range []string{file, save(t, []byte(testenv.Run(t, "perf", "stat", "record", "-o", "-", "-e", "task-clock", "true")))} {
		attempt(t, "perfmerge", path).want(t, cli.ExitFailed, 0, "perf stat report")
	}
}

func TestBigEndianRecordingsEqualTheirOwnPerfScript(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"file", "tp", "pipe-z", "dir"} {
		path, want := bundled("big-endian", name+".data"), strings.Split(strings.TrimSpace(string(load(t, bundled("big-endian", name+".txt")))), "\n")
		o := attempt(t, "perfconv", "-q", "--to", "arrow", "--symfs", t.TempDir(), path)
		if o.want(t, cli.ExitOK, len(want), ""); strings.Contains(o.stderr, "endian") {
			t.Error(o.stderr)
		}
		for _, form := range []string{"-z", "--stream"} {
			var got []string
			for line := range strings.Lines(stockPerf(t, "perf", "script", produce(t, "perfmerge", form, path), "-G", "-F", "comm,tid,time,event,period,ip")) {
				got = append(got, strings.Join(strings.Fields(line), " "))
			}
			sameLines(t, name, got, want)
		}
	}
}

func TestPerf61ReadsThePublicRecordingsAfterCompat(t *testing.T) {
	t.Parallel()
	for line := range strings.Lines(string(load(t, testenv.Corpus(t, "public", "expected.tsv")))) {
		var name string
		var samples int
		if _, err := fmt.Sscan(line, &name, &samples); err == nil {
			if n := perfCount(t, produce(t, "perfmerge", "--compat", "--allow-partial", testenv.Corpus(t, "public", name))); n != samples {
				t.Errorf("%s: %d samples, want %d", name, n, samples)
			}
		}
	}
}

func TestPerfReadsAPipeThatCannotCarryEveryID(t *testing.T) {
	t.Parallel()
	r := synth.New()
	var index []perfdata.IDEntry
	for id := uint64(2); id < 9000; id++ {
		r.Header.Events[0].IDs, index = append(r.Header.Events[0].IDs, id), append(index, perfdata.IDEntry{ID: id})
	}
	for _, record := range perfdata.IDIndexRecords(index) {
		r.Add(0, record)
	}
	r.AddSample(0, perfdata.ModeUser, &perfdata.Sample{Stamp: perfdata.Stamp{Time: 1, ID: 8999}})
	if n := perfCount(t, produce(t, "perfmerge", "--stream", save(t, r.File(writer.Options{})))); n != 1 {
		t.Errorf("perf reads %d samples", n)
	}
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	t.Parallel()
	const evil = "\x1b]0;x\x07\x7f\u009b2J\x9b\b"
	r := synth.New()
	r.Header.Events[0].Name = evil
	r.Header.Events[0].Attr.Tail = "newer"
	r.Header.SetText(perfdata.FeatureHostname, evil)
	r.Comm(0, 1, evil)
	r.Mmap(0, 1, 0x1000, 0x1000, "/lib/"+evil)
	r.Sample(1, 1, 0x1010)
	path := save(t, r.File(writer.Options{}))
	eachFilter(t, func(t *testing.T, name string, args []string) {
		o := attempt(t, name, append(args, path)...)
		shown := o.stderr
		if slices.Contains(args, "folded") || slices.Contains(args, "info") {
			shown += string(load(t, o.path))
		}
		if o.status != 0 || bytes.Contains([]byte(shown), []byte{0x9b}) || strings.ContainsFunc(shown, func(c rune) bool { return unicode.IsControl(c) && c != '\n' }) {
			t.Errorf("exit status %d: %q", o.status, shown)
		}
	})
}

func TestKallsymsInOtherSpellings(t *testing.T) {
	t.Parallel()
	r := synth.New()
	r.Sideband(perfdata.Stamp{}, (&perfdata.Mmap{
		Mode: perfdata.ModeKernel, PID: -1, Start: 0xffffffffa1000000, Len: 0x1000, Pgoff: 0xffffffffa1000000, Path: "[kernel.kallsyms]_text",
	}).Record())
	r.AddSample(0, perfdata.ModeKernel, &perfdata.Sample{Stamp: perfdata.Stamp{Time: 1}, IP: 0xffffffffa10000b0})
	path := save(t, r.File(writer.Options{}))
	convert := func(kallsyms string) result {
		return run(t, "perfconv", "-q", "--to", "folded", "--kallsyms", save(t, []byte(kallsyms)), path)
	}
	if got := convert("\r\nFFFFFFFFA1000000 T _text\r\n\r\nFFFFFFFFA10000A0 t hot\r\nFFFFFFFFA1000F00 T _etext"); !bytes.Contains(got.stdout, []byte("hot 1\n")) || got.stderr != "" {
		t.Errorf("%q, %q", got.stdout, got.stderr)
	}
	if got := convert("0000000000000000 T _text\n0000000000000000 t hot\n"); bytes.Contains(got.stdout, []byte("hot")) || !strings.Contains(got.stderr, "kptr_restrict") {
		t.Errorf("%q, %q", got.stdout, got.stderr)
	}
}
