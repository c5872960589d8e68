package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/testenv"
)

// mergedForms returns perfmerge's output in each of its forms.
func mergedForms(t testing.TB, args ...string) map[string]string {
	t.Helper()
	return map[string]string{
		"file":    produce(t, "perfmerge", args...),
		"pipe":    save(t, run(t, "perfmerge", args...).stdout),
		"file -z": produce(t, "perfmerge", append(args, "-z")...),
		"pipe -z": save(t, run(t, "perfmerge", append(args, "-z")...).stdout),
	}
}

func TestStockPerfReadsMergedCorpus(t *testing.T) {
	eachRecording(t, func(t *testing.T, r recording) {
		// Without a guest option perf script omits guest-mode samples. Names of
		// kernel code cost a third of a second a run, and are checked elsewhere.
		flags := []string{"--symfs", r.symfs, "--kallsyms", os.DevNull, "--guestkallsyms", os.DevNull, "--no-inline"}
		original := script(t, r.perf, r.path, flags...)
		if len(original) != r.samples {
			t.Fatalf("perf prints %d samples of the original, and the README says %d", len(original), r.samples)
		}
		for form, path := range mergedForms(t, "-N", r.path) {
			got := script(t, r.perf, path, flags...)
			if strings.Contains(r.name, "kcore") || strings.Contains(r.name, "kvm-6.1/guest") {
				// perf calls the kernel of a directory by another name.
				sameLines(t, form, printed(withoutNames(got)), printed(withoutNames(original)))
			} else {
				sameLines(t, form, printed(got), printed(original))
			}
			if r.perf != "perf" {
				old := script(t, "perf", path, append(flags, "-G")...)
				sameLines(t, form+" in perf 6.1", printed(withoutNames(old)), printed(withoutNames(original)))
			}
		}
	})
}

func withoutNames(samples []scriptSample) []scriptSample {
	samples = slices.Clone(samples)
	for i := range samples {
		samples[i].frames, samples[i].comm = nil, ""
	}
	return samples
}

func TestPublicRecordings(t *testing.T) {
	dir := testenv.Corpus(t, "public")
	lines := strings.Split(strings.TrimSpace(string(load(t, filepath.Join(dir, "expected.tsv")))), "\n")
	for _, line := range lines[1:] {
		fields := strings.Split(line, "\t")
		t.Run(fields[0], func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(dir, fields[0])
			inputs := mergedForms(t, "--allow-partial", path)
			inputs["directly"] = path
			for form, input := range inputs {
				rows := convert(t, "--allow-partial", "--symfs", t.TempDir(), input)
				var periods int64
				for _, r := range rows {
					periods += r.Period
				}
				if strconv.Itoa(len(rows)) != fields[1] || fields[2] != "-" && strconv.FormatInt(periods, 10) != fields[2] {
					t.Errorf("%s: %d samples with a period sum of %d, want %s and %s", form, len(rows), periods, fields[1], fields[2])
				}
			}
			if fields[2] != "-" {
				for _, form := range []string{"file", "pipe"} {
					// With --no-itrace perf would not step over a trace in a pipe. This makes it add only errors.
					text := stockPerf(t, "perf-6.12", "script", inputs[form], "-G", "-F", "period", "--itrace=e")
					if n := len(regexp.MustCompile(`(?m)^ *\d+ *$`).FindAllString(text, -1)); strconv.Itoa(n) != fields[1] {
						t.Errorf("perf prints %d samples of our %s, want %s", n, form, fields[1])
					}
				}
			}
		})
	}
}

// Decoding a trace needs its payloads, and in a file their index.
func TestAuxtraceSurvives(t *testing.T) {
	original := testenv.Corpus(t, "public", "perf.data.intel_pt-4.14")
	decode := func(path string) []string {
		lines := strings.Split(stockPerf(t, "perf", "script", path, "--itrace=e", "-F", "tid,time"), "\n")
		slices.Sort(lines)
		return lines
	}
	want := decode(original)
	if len(want) < 100 {
		t.Fatalf("perf decodes only %d lines", len(want))
	}
	forms := mergedForms(t, original)
	sameLines(t, "file", decode(forms["file"]), want)
	sameLines(t, "file -z", decode(forms["file -z"]), want)
	sameLines(t, "file from pipe", decode(produce(t, "perfmerge", forms["pipe"])), want)
}

func TestHeadersSurviveAPipe(t *testing.T) {
	for _, name := range []string{"bpf-6.1.data", "tracepoints-6.1.data", "group-6.1.data"} {
		r := corpusRecording(t, name)
		back := produce(t, "perfmerge", save(t, run(t, "perfmerge", "-z", r.path).stdout))
		differs := regexp.MustCompile(`(?m)^# (captured on|data offset|data size|feat offset|missing features|CPU cache info|CACHE info|time of|sample duration).*\n`)
		header := func(path string) []string {
			return strings.Split(differs.ReplaceAllString(stockPerf(t, "perf", "report", path, "--header-only"), ""), "\n")
		}
		sameLines(t, name+" header", header(back), header(r.path))
		ids := func(path string) []string { return strings.Split(stockPerf(t, "perf", "buildid-list", path), "\n") }
		sameLines(t, name+" build-ids", ids(back), ids(r.path))
	}
}

func TestEveryContainerGivesTheSameBytes(t *testing.T) {
	dir := bundled("threads-z-6.12.data")
	file := produce(t, "perfmerge", dir)
	want := load(t, file)
	for name, input := range map[string]string{"the data file": filepath.Join(dir, "data"), "file": file, "-z": produce(t, "perfmerge", "-z", dir)} {
		if !bytes.Equal(load(t, produce(t, "perfmerge", input)), want) {
			t.Errorf("merging %s gives other bytes", name)
		}
	}
	for _, args := range [][]string{{"perfmerge", "-z"}, {"perfconv", "--to", "arrow"}, {"perfconv", "--to", "pprof"}} {
		var outputs []string
		for _, cores := range []string{"1", "8"} {
			cmd := command(t, args[0], append(args[1:], "-q")...)
			cmd.Env, cmd.Stdin = append(os.Environ(), "GOMAXPROCS="+cores), bytes.NewReader(want)
			outputs = append(outputs, testenv.Output(t, cmd))
		}
		if outputs[0] != outputs[1] || outputs[0] == "" {
			t.Errorf("%v depends on the number of cores", args)
		}
	}
}

func TestStatsNeverSpoilTheOutput(t *testing.T) {
	t.Parallel()
	dir, input := t.TempDir(), bundled("group-6.1.data")
	out := filepath.Join(dir, "out")
	for _, c := range []struct {
		stats, output string
		status        int
	}{{out, out, 2}, {dir + "/./out", out, 2}, {"-", "-", 2}, {dir, out, 2}, {filepath.Join(dir, "absent", "stats"), out, 1}} {
		r := try(t, nil, "perfmerge", "--stats", c.stats, "-o", c.output, input)
		if left, _ := os.ReadDir(dir); r.status != c.status || len(left) > 0 {
			t.Errorf("--stats %s -o %s: exit status %d, leaving %v\n%s", c.stats, c.output, r.status, left, r.stderr)
		}
	}
	mustSay(t, string(run(t, "perfmerge", "--stats", "-", "-o", out, input).stdout), `"exit_status": 0`)
}
