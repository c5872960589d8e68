package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

// The bundled pair: a compressed --threads host with tracepoints, and its guest's sideband.
var (
	bundledHost  = bundled("pair-threads-6.12", "host.data")
	bundledGuest = bundled("pair-threads-6.12", "guest-sideband.data")
)

const bundledPair = ",177,-81399440333"

// sampledByHost returns the rows that the host took in guest mode.
func sampledByHost(rows []row) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !strings.HasPrefix(r.Mode, "guest") || strings.HasSuffix(r.Event, ":G") })
}

func byBinary(rows []row) map[string]int {
	counts := map[string]int{}
	for _, r := range rows {
		counts[path.Base(r.DSO)]++
	}
	return counts
}

// rewritten returns a file with the records that edit returns, as it changes the session.
func rewritten(t *testing.T, input string, edit func(*perfdata.Session, []perfdata.Timed) []perfdata.Timed) string {
	t.Helper()
	var records []perfdata.Timed
	s := eachRecord(t, produce(t, "perfmerge", "-N", input), func(r perfdata.Timed) {
		records = append(records, perfdata.Timed{Time: r.Time, Record: slices.Clone(r.Record)})
	})
	return save(t, (&synth.Recording{Header: s, Records: edit(s, records)}).File(writer.Options{}))
}

func without(t *testing.T, input string, types ...perfdata.Type) string {
	t.Helper()
	return rewritten(t, input, func(_ *perfdata.Session, records []perfdata.Timed) []perfdata.Timed {
		return slices.DeleteFunc(records, func(r perfdata.Timed) bool { return slices.Contains(types, r.Record.Type()) })
	})
}

func TestGuestSamplesResolveAsTheCorpusSays(t *testing.T) {
	binaries := []string{"[kernel.kallsyms]", "mixer", "libc.so.6", "libalpha.so", "libbeta.so", "cruncher", "ld-linux-x86-64.so.2", "[vdso]", "busybox"}
	for _, pair := range []struct {
		name, guest, args string
		want              []int
		own               int
	}{
		{"pair-tsc-6.1", "sideband", ",175,-37483757605", []int{214, 408, 114, 73, 92, 83, 52, 3, 0}, 0},
		{"pair-tsc-6.1", "samples", ",175,-37483757605", []int{214, 408, 114, 73, 92, 83, 52, 3, 0}, 2703},
		{"pair-tsc-6.12", "samples", ",177,-81399440333", []int{169, 219, 77, 41, 19, 32, 33, 0, 0}, 2764},
		{"pair-kvm-6.1", "sideband", ",177,-81399440333", []int{321, 459, 167, 52, 107, 104, 57, 1, 0}, 0},
		{"pair-clockid-6.1", "samples", "", []int{175, 356, 136, 78, 68, 65, 41, 0, 1}, 3090},
		{"pair-clockid-6.12", "sideband", ",333,-232599320034", []int{266, 263, 96, 50, 42, 45, 45, 1, 0}, 0},
	} {
		t.Run(pair.name+"/"+pair.guest, func(t *testing.T) {
			t.Parallel()
			host, guest := corpusRecording(t, pair.name+"/host.data"), corpusRecording(t, pair.name+"/guest-"+pair.guest+".data")
			args := []string{"-N", "--guest", guest.path + pair.args, host.path}
			flags := append(host.symbolFlags(), "--guestmount", prepared(t, "guestmount"))
			file, pipe := produce(t, "perfinject", args...), save(t, run(t, "perfinject", append(args, "-z")...).stdout)
			rows := convert(t, append(flags, file)...)
			sameLines(t, "the pipe's rows", rowLines(t, convert(t, append(flags, pipe)...)), rowLines(t, rows))
			placed := sampledByHost(rows)
			counts := byBinary(placed)
			for i, name := range binaries {
				if counts[name] != pair.want[i] {
					t.Errorf("%d samples in %s, want %d", counts[name], name, pair.want[i])
				}
			}
			own := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.Event != "cpu-clock:G" })
			if len(own) != pair.own || len(rows) != pair.own+len(convert(t, "--no-inline", host.path)) {
				t.Errorf("%d rows, of which %d are the guest's own; want %d of those", len(rows), len(own), pair.own)
			}
			cpu, err := profile.ParseData(run(t, "perfconv", "--to", "pprof", "--no-inline", file).stdout)
			if must(t, err); pair.own > 0 && cpu.SampleType[3].Type != "cpu-clock:G" {
				t.Errorf("pprof has the sample types %v; the host's should be the main ones", cpu.SampleType)
			}
			alone := convert(t, append(guest.symbolFlags(), guest.path)...)
			for i, r := range own {
				if !slices.Equal(r.Stack, alone[i].Stack) || r.Comm != alone[i].Comm || *r.VCPU != *alone[i].CPU || r.Mode != "guest-"+alone[i].Mode {
					t.Fatalf("the guest's sample %d is %+v, and was %+v", i, r, alone[i])
				}
			}
			for _, input := range []string{file, pipe} {
				checkPerfNamesGuest(t, input, placed, flags)
			}
		})
	}
}

func rowLines(t testing.TB, rows []row) (lines []string) {
	for _, r := range rows {
		line, err := json.Marshal(r)
		must(t, err)
		lines = append(lines, string(line))
	}
	return lines
}

// checkPerfNamesGuest compares the guest's kernel and workloads, which have all their symbols.
func checkPerfNamesGuest(t *testing.T, input string, placed []row, flags []string) {
	t.Helper()
	printed := map[[2]int64]scriptSample{}
	for _, s := range script(t, "perf", input, append(flags, "--no-inline")...) {
		printed[[2]int64{s.time, s.tid}] = s
	}
	for _, r := range placed {
		s := printed[[2]int64{r.Time, r.TID}]
		if r.MachinePID == nil || r.VCPU == nil || len(s.frames) != 1 || s.comm != r.Comm {
			t.Fatalf("perf prints %+v for %+v", s, r)
		}
		if named := strings.HasPrefix(r.DSO, "/opt/") && !strings.HasSuffix(r.Symbol, "@plt") || r.Mode == "guest-kernel"; named && s.frames[0].symbol != r.Symbol {
			t.Fatalf("perf names %s what is %+v", s.frames[0].symbol, r)
		}
	}
}

func TestGuestStartsAfterFinishedInit(t *testing.T) {
	hostPrologue := 0
	eachRecord(t, produce(t, "perfmerge", bundledHost), func(r perfdata.Timed) {
		if kind := r.Record.Type(); r.Time == 0 && kind.FromKernel() {
			hostPrologue++
		}
	})
	for name, host := range map[string]string{"directory": bundledHost, "no FINISHED_INIT": without(t, bundledHost, perfdata.TypeFinishedInit)} {
		args := []string{"--guest", bundledGuest + bundledPair, host}
		for want, out := range map[string]string{
			`^(?:h+)IXg+[HG]+$`:    produce(t, "perfinject", args...),
			`^(?:h+)IAXB+g+[HG]+$`: save(t, run(t, "perfinject", args...).stdout),
		} {
			var order []byte
			var last uint64
			eachRecord(t, out, func(r perfdata.Timed) {
				letter := letterOf(r)
				if order = append(order, letter...); r.Time != 0 && r.Time < last {
					t.Errorf("%s: a %v record is out of order", name, r.Record.Type())
				}
				last = max(last, r.Time)
			})
			if !regexp.MustCompile(want).Match(order) || bytes.Count(order, []byte("h")) != hostPrologue || !bytes.Contains(order, []byte("HG")) {
				t.Errorf("%s: the order is not %s:\n%.1500s", name, want, order)
			}
		}
	}
}

// letterOf is h or g for an initial record of the host or the guest, and H or G for a timed one.
func letterOf(r perfdata.Timed) string {
	switch kind := r.Record.Type(); {
	case kind == perfdata.TypeIDIndex && r.Record.IDIndex()[0].MachinePID != 0:
		return "X"
	case !kind.FromKernel():
		return map[perfdata.Type]string{perfdata.TypeFinishedInit: "I", perfdata.TypeAttr: "A", perfdata.TypeBuildID: "B"}[kind]
	case r.Time == 0 && r.Record.Mode().Guest():
		return "g"
	case r.Time == 0:
		return "h"
	case r.Record.Mode().Guest():
		return "G"
	}
	return "H"
}

func TestGuestThroughPipesAndOtherStages(t *testing.T) {
	symfs := []string{"--symfs", bundled("rootfs")}
	want := convert(t, append(symfs, produce(t, "perfinject", "--guest", bundledGuest+bundledPair, bundledHost))...)
	if got := byBinary(sampledByHost(want)); got["[kernel.kallsyms]"] != 152 || got["mixer"] != 162 || got["."] != 0 {
		t.Errorf("the guest's samples are in %v", got)
	}
	hostPipe, guestPipe := run(t, "perfmerge", "-z", bundledHost).stdout, run(t, "perfmerge", bundledGuest).stdout
	withComma := filepath.Join(t.TempDir(), "a,1")
	must(t, os.WriteFile(withComma, guestPipe, 0o600))
	cache := []string{"--buildid-dir", t.TempDir()}
	for name, r := range map[string]result{
		"host on stdin":  try(t, bytes.NewReader(hostPipe), "perfinject", "--guest-data="+withComma+",,0xffffffed0c38c033"),
		"guest on stdin": try(t, bytes.NewReader(guestPipe), "perfinject", "--guest", "-"+bundledPair+",1.0", bundledHost),
		"with -b":        run(t, "perfinject", slices.Concat(cache, symfs, []string{"-b", "--guest", bundledGuest + bundledPair, bundledHost})...),
	} {
		if r.status != 0 {
			t.Fatalf("%s: exit status %d\n%s", name, r.status, r.stderr)
		}
		if where := symfs; name == "with -b" {
			rows := convert(t, append(cache, produce(t, "perfmerge", save(t, r.stdout)))...)
			sameLines(t, name, symbolsIn(rows, "/opt/"), symbolsIn(want, "/opt/"))
		} else {
			sameLines(t, name, rowLines(t, convert(t, append(where, save(t, r.stdout))...)), rowLines(t, want))
		}
	}
}

func symbolsIn(rows []row, dir string) (symbols []string) {
	for _, r := range rows {
		if strings.HasPrefix(r.DSO, dir) {
			symbols = append(symbols, r.Symbol)
		}
	}
	return symbols
}

func TestGuestBuildIDsAndKernelSurvive(t *testing.T) {
	host, guest := corpusRecording(t, "pair-kvm-6.1/host.data"), corpusRecording(t, "pair-kvm-6.1/guest-sideband.data")
	cache := []string{"--buildid-dir", t.TempDir()}
	out := produce(t, "perfinject", append(cache, "--guest", guest.path+",177,-81399440333", host.path)...)
	ids := func(path string) []perfdata.BuildID { return eachRecord(t, path, func(perfdata.Timed) {}).BuildIDs }
	got := ids(out)
	for pid, input := range map[int32]string{perfdata.HostPID: host.path, 177: guest.path} {
		for _, want := range ids(input) {
			if !slices.ContainsFunc(got, func(b perfdata.BuildID) bool {
				return b.ID == want.ID && b.Path == want.Path && (want.Mode.Guest() || b.PID == pid && b.Mode.Guest() == (pid > 0))
			}) {
				t.Errorf("%+v is lost", want)
			}
		}
	}
	kernel := func(args ...string) []string {
		return symbolsIn(sampledByHost(convert(t, append(args, "--kallsyms", host.kallsyms, out)...)), "[kernel")
	}
	want := kernel("--buildid-dir", t.TempDir(), "--guestmount", prepared(t, "guestmount"))
	if len(want) != 321 || slices.Contains(want, "") {
		t.Fatalf("--guestmount names %q", want)
	}
	sameLines(t, "from the cache", kernel(cache...), want)
	sameLines(t, "from the host's kernel", kernel("--buildid-dir", t.TempDir()), make([]string, len(want)))
}

// checkGuest returns what perfinject said.
func checkGuest(t *testing.T, host, guest string, status int, phrases ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out")
	r := try(t, nil, "perfinject", "-o", out, "--guest", guest, host)
	mustSay(t, r.stderr, phrases...)
	if _, err := os.Stat(out); r.status != status || (err == nil) != (status == 0 || status == 3) {
		t.Errorf("--guest %s: exit status %d, want %d; the output: %v", guest, r.status, status, err)
	}
	return r.stderr
}

func TestGuestProblemsNameTheirCause(t *testing.T) {
	checkGuest(t, bundledHost, bundledGuest, 1, "nothing relates the clocks", "tsc-offset")
	checkGuest(t, bundledHost, bundledGuest+",177,0", 1, "do not overlap", "tsc-offset")
	checkGuest(t, bundledHost, bundledGuest+",178,0", 1, "no VM has the pid 178", "177")
	checkGuest(t, bundledHost, bundledGuest+",177,1.5", 2, "not a whole number")
	checkGuest(t, bundledHost, bundledGuest+",177,0,0", 2, "not a positive number")
	checkGuest(t, bundled("group-6.1.data"), bundledGuest, 1, "shows no VM")
	checkGuest(t, produce(t, "perfinject", "--guest", bundledGuest+bundledPair, bundledHost), bundledGuest+bundledPair, 1, "has guest 177 already")
	said := checkGuest(t, bundledHost, bundledGuest+",177,-82399440333", 3, "under the 90%", "try --guest")
	checkGuest(t, bundledHost, regexp.MustCompile(`try --guest (.*)`).FindStringSubmatch(said)[1], 0, "100.0%")

	t.Run("corpus", func(t *testing.T) {
		in := func(name string) string { return corpusRecording(t, name+".data").path }
		checkGuest(t, in("pair-clockid-6.12/host"), in("pair-clockid-6.12/guest-sideband"), 3, "(342 of 542)", "wall clock is probably off", "+333.")
		checkGuest(t, in("pair-plain-6.12/host"), in("pair-plain-6.12/guest-samples"), 1, "nothing relates the clocks", "neither has CLOCK_DATA")
		checkGuest(t, in("pair-plain-6.12/host"), in("pair-plain-6.12/guest-samples")+",333,-481968672936", 1, "do not overlap", "has no TIME_CONV")
		checkGuest(t, in("pair-tsc-6.1/host"), in("pair-tsc-6.1/guest-sideband")+",175,-37239216305", 3, "(648 of 825)") // 100 ms off
		checkGuest(t, in("pair-threads-6.1/host"), in("pair-threads-6.1/guest-sideband")+",175,-37483757605", 0, "(649 of 649)")
	})
}

// The same recording with its switch events says what is right.
func TestGuestWithoutSwitchEventsIsInferred(t *testing.T) {
	host := corpusRecording(t, "pair-tsc-6.1/host.data")
	for _, kind := range []string{"samples", "sideband"} {
		guest := corpusRecording(t, "pair-tsc-6.1/guest-"+kind+".data").path
		inject := func(guest string) ([]row, string) {
			stats := filepath.Join(t.TempDir(), "stats")
			out := produce(t, "perfinject", "--allow-partial", "--stats", stats, "--guest", guest+",175,-37483757605", host.path)
			return sampledByHost(convert(t, "--symfs", host.symfs, out)), string(load(t, stats))
		}
		want, _ := inject(guest)
		got, stats := inject(without(t, guest, perfdata.TypeSwitchCPUWide))
		tally := map[string]int{}
		for i, r := range got {
			switch {
			case r.TID == -1:
				tally["unplaced"]++
			case r.DSO != want[i].DSO || r.Symbol != want[i].Symbol:
				t.Errorf("%s: %+v should be %+v", kind, r, want[i])
			case r.PID != want[i].PID:
				tally["a sibling process"]++
			}
		}
		mustSay(t, stats, "no switch events", fmt.Sprintf(`"unplaced": %d,`, tally["unplaced"]))
		if 100*tally["a sibling process"] > 3*len(got) || 3*tally["unplaced"] > len(got) {
			t.Errorf("%s: %v", kind, tally)
		}
	}
}

func TestGuestTracepointsKeepTheirFields(t *testing.T) {
	// A recording of other tracepoints stands in for the guest's, with its times moved into the host's.
	guest := corpusRecording(t, "tracepoints-6.1.data").path
	first := func(path string) int64 { return convert(t, "--no-inline", path)[0].Time }
	args := []string{"--allow-partial", "--guest", fmt.Sprintf("%s,177,%d", without(t, guest, perfdata.TypeTimeConv), first(guest)-first(bundledHost)), bundledHost}
	fields := func(path string) []string {
		lines := strings.Split(strings.ReplaceAll(stockPerf(t, "perf", "script", path, "-F", "trace:event,trace", "-F", "sw:event", "--guestkallsyms", os.DevNull), ":G:", ":"), "\n")
		for i := range lines {
			lines[i] = strings.TrimSpace(lines[i])
		}
		return slices.DeleteFunc(slices.Sorted(slices.Values(lines)), func(line string) bool { return line == "" })
	}
	want := slices.Sorted(slices.Values(append(fields(guest), fields(produce(t, "perfmerge", bundledHost))...)))
	sameLines(t, "file", fields(produce(t, "perfinject", args...)), want)
	sameLines(t, "pipe", fields(save(t, run(t, "perfinject", args...).stdout)), want)
}
