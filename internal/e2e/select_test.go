package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/pprof/profile"

	"github.com/perfpipe/perfpipe/internal/info"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

// foldedStacks returns the value of each line of perfconv --to folded, and their sum.
func foldedStacks(t testing.TB, args ...string) (stacks map[string]int64, total int64) {
	t.Helper()
	stacks = map[string]int64{}
	for line := range strings.Lines(string(run(t, "perfconv", append([]string{"--to", "folded"}, args...)...).stdout)) {
		at := strings.LastIndexByte(line, ' ')
		n, err := strconv.ParseInt(strings.TrimSpace(line[at+1:]), 10, 64)
		if _, twice := stacks[line[:max(at, 0)]]; err != nil || twice || !utf8.ValidString(line) {
			t.Fatalf("the line %q is malformed or repeated", line)
		}
		stacks[line[:at]], total = n, total+n
	}
	return stacks, total
}

func profileOf(t testing.TB, args ...string) *profile.Profile {
	t.Helper()
	p, err := profile.ParseData(run(t, "perfconv", append([]string{"--to", "pprof"}, args...)...).stdout)
	must(t, err)
	return p
}

func TestSelectorsEqualPerfScript(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"rounds-6.1.data", "group-wide-6.12.data"} {
		r := corpusRecording(t, name)
		all := slices.DeleteFunc(tableOf[row](t, r.path), func(r row) bool { return !strings.HasPrefix(r.Comm, "mix-") })
		a, b := all[len(all)/4], all[len(all)/2]
		for _, flags := range [][]string{
			{"--pid", fmt.Sprint(a.PID)}, {"--tid", fmt.Sprint(a.TID, ",", b.TID)}, {"--comms", a.Comm + ",cruncher"}, {"--cpu", "0,2-4"},
			{"--time", inSeconds(a.Time) + "," + inSeconds(b.Time)}, {"--time", "," + inSeconds(a.Time) + " " + inSeconds(b.Time) + ","},
			{"--time", "10%/3,10%/5"}, {"--time", "25%-60%", "--cpu", "1-6", "--pid", fmt.Sprint(b.PID)},
		} {
			want := scriptLines(t, r.perf, r.path, `.+`, append(flags, "-G", "-F", "tid,time,period,event")...)
			sameLines(t, fmt.Sprint(name, flags), spelled(tableOf[row](t, append(flags, r.path)...), func(r row) string {
				return fmt.Sprintf("%d %s: %d %s:", r.TID, inSeconds(r.Time), r.Period, r.Event)
			}), want)
		}
	}
}

func TestEveryFormatSelects(t *testing.T) {
	t.Parallel()
	for path, flags := range map[string][]string{
		bundled("group-6.1.data"):      {"--event", "task-*", "--time", "50%/2"},
		bundled("threads-z-6.12.data"): {"--comm", "mixer,cruncher", "--cpu", "0-5"},
	} {
		args := slices.Concat(flags, []string{path})
		rows, want := tableOf[row](t, args...), [2]int64{}
		for _, r := range rows {
			want[0], want[1] = want[0]+1, want[1]+r.Period
		}
		if len(rows) == 0 || 3*len(rows) > len(tableOf[row](t, path)) {
			t.Fatalf("%q selects %d rows", flags, len(rows))
		}
		var folded, pprof [2]int64
		_, folded[0] = foldedStacks(t, args...)
		_, folded[1] = foldedStacks(t, append(args, "--period")...)
		for _, s := range profileOf(t, args...).Sample {
			pprof[0], pprof[1] = pprof[0]+s.Value[0], pprof[1]+s.Value[1]
		}
		if folded != want || pprof != want {
			t.Errorf("%q: Arrow has %v, folded %v and pprof %v", flags, want, folded, pprof)
		}
	}
	var d info.Document
	args := []string{"--comm", "mixer", bundled("threads-z-6.12.data")}
	must(t, json.Unmarshal(run(t, "perfconv", append(args, "--to", "info")...).stdout, &d))
	if rows := len(tableOf[row](t, args...)); d.Totals.Samples != uint64(rows) {
		t.Errorf("info counts %d samples, and Arrow has %d", d.Totals.Samples, rows)
	}
}

func TestFoldedEqualsArrow(t *testing.T) {
	t.Parallel()
	for name, prefix := range map[string]func(row) string{
		"threads-z-6.12.data": func(r row) string { return r.Comm },
		"group-6.1.data":      func(r row) string { return r.Event + ";" + r.Comm },
	} {
		args, want := []string{"--symfs", bundled("rootfs"), "--label", "a=b", bundled(name)}, map[string]int64{}
		for _, r := range convert(t, args...) {
			slices.Reverse(r.Stack)
			want["a=b;"+prefix(r)+";"+strings.Join(r.Stack, ";")]++
		}
		if got, _ := foldedStacks(t, args...); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	t.Parallel()
	r := synth.New()
	r.Header.SetText(perfdata.FeatureHostname, "h\xff")
	names, want := []string{"a;b", "a:b", "new\nline\r", "bad\xff\xfe", "worker 12", "\u2028"}, map[string]int64{
		"a:b;a:b": 2, "new line;new line": 1, "bad\uFFFD;bad\uFFFD": 1, "worker_12;worker_12": 1, "[unknown];[unknown]": 1,
	}
	for i, name := range names {
		stamp, addr := perfdata.Stamp{Time: uint64(i + 1), PID: int32(i + 1), TID: int32(i + 1)}, uint64(0xffffffffc0000000)+uint64(i)<<8
		r.Comm(stamp.Time, stamp.PID, name)
		r.Sideband(stamp, (&perfdata.Ksymbol{Addr: addr, Len: 16, Kind: 1, Name: name}).Record())
		r.AddSample(0, perfdata.ModeKernel, &perfdata.Sample{Stamp: stamp, IP: addr})
	}
	path := save(t, r.File(writer.Options{}))
	if got, _ := foldedStacks(t, path); !maps.Equal(got, want) {
		t.Errorf("folded: got %v", got)
	}
	p := profileOf(t, path)
	for i, row := range tableOf[row](t, path) {
		name, s := strings.ToValidUTF8(names[i], "\uFFFD"), p.Sample[i]
		if row.Comm != name || row.Symbol != name || row.Host != "h\uFFFD" || s.Label["comm"][0] != name || s.Location[0].Line[0].Function.Name != name {
			t.Errorf("%q is %+v in Arrow, and %v in pprof", name, row, s)
		}
	}
	sameLines(t, "rows", agreedRows(t, inEveryForm(t, "--frames", path), inEveryForm(t, "--table", "threads", path)), []string{"6", "6"})
}

func TestManyInputs(t *testing.T) {
	t.Parallel()
	type sourced struct {
		row
		Source, Release string
	}
	paths, flags := []string{bundled("group-6.1.data"), bundled("threads-z-6.12.data"), bundled("pipe-z-6.12.data")}, []string{"--symfs", bundled("rootfs")}
	want, counts := []string{}, map[string]int64{}
	spell := func(r sourced) string {
		return fmt.Sprint(r.Source, r.Release, r.Time, r.Event, r.Comm, r.Stack, r.StackHash, r.BuildID)
	}
	for i, path := range paths {
		source := []string{path, path, "stdin"}[i]
		for _, r := range convert(t, append(flags, path)...) {
			want, counts[source] = append(want, spell(sourced{r, source, "v=2"})), counts[source]+1
		}
	}
	args := append([]string{"--label", "release=v=2", paths[0], save(t, []byte("no recording")), paths[1], "-"}, flags...)
	together := func(format string) []byte {
		r := try(t, bytes.NewReader(load(t, paths[2])), "perfconv", append(args, "--to", format)...)
		if r.status != 3 || strings.Count(r.stderr, "not a perf recording") != 1 {
			t.Fatalf("exit status %d\n%s", r.status, r.stderr)
		}
		return r.stdout
	}
	var got []string
	for _, r := range arrowRows[sourced](t, together("arrow")) {
		got = append(got, spell(r))
	}
	sameLines(t, "rows", got, want)

	p, err := profile.ParseData(together("pprof"))
	must(t, err)
	labelled := map[string]int64{}
	for _, s := range p.Sample {
		if s.Label["release"][0] == "v=2" && s.Label["host"][0] == "rig" {
			labelled[s.Label["source"][0]] += s.Value[0] + s.Value[2]
		}
	}
	if !maps.Equal(labelled, counts) {
		t.Errorf("pprof has %v, want %v", labelled, counts)
	}
	if n := len(slices.DeleteFunc(p.Mapping, func(m *profile.Mapping) bool { return m.File != "/opt/demo/bin/mixer" })); n != 1 {
		t.Errorf("the one binary has %d mappings", n)
	}
}

func TestPprofOpensAnEmptySelection(t *testing.T) {
	t.Parallel()
	p := profileOf(t, "--event", "absent", bundled("group-6.1.data"))
	// This is the first thing that pprof does with what it has read.
	if must(t, profile.CompatibilizeSampleTypes([]*profile.Profile{p})); len(p.Sample) > 0 {
		t.Errorf("%d samples", len(p.Sample))
	}
}
