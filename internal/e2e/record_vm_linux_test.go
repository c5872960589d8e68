package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A vmRun is what test/vm/recorder.sh left behind. The VM is another machine,
// with another kernel at a random address, so every name comes from the recording.
type vmRun struct{ out, rootfs string }

func bootRecorderVM(t *testing.T) vmRun {
	rig := testenv.VM(t)
	v, extra := vmRun{out: t.TempDir(), rootfs: filepath.Join(rig, "base")}, t.TempDir()
	testenv.Run(t, "cp", filepath.Join(binDir(), "perfrecord"), testenv.Root("test/vm/recorder.sh"), extra)
	must(t, filepath.WalkDir(filepath.Join(rig, "kernels/6.12"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "brd.ko") {
			err = os.WriteFile(filepath.Join(extra, "brd.ko"), []byte(testenv.Run(t, "xz", "-dcf", path)), 0o644)
		}
		return err
	}))
	must(t, os.Chmod(extra, 0o755))
	console, err := exec.CommandContext(t.Context(), testenv.Root("test/vm/boot.sh"),
		"-c", "8", "-s", "2", "-t", "600", "-a", "tsc=reliable maxcpus=1", "-x", extra, "-o", v.out, "sh /x/recorder.sh").CombinedOutput()
	if t.Logf("%s", console); err != nil {
		t.Fatal(err)
	}
	return v
}

// recording checks how a run ended, and returns its output's path.
func (v vmRun) recording(t testing.TB, name string, status int, phrases ...string) string {
	t.Helper()
	stderr := string(load(t, filepath.Join(v.out, "log", name)))
	if got := string(load(t, filepath.Join(v.out, "log", name+".status"))); got != fmt.Sprintln(status) {
		t.Fatalf("%s: exit status %s\n%s", name, got, stderr)
	}
	mustSay(t, stderr, phrases...)
	return filepath.Join(v.out, name)
}

func (v vmRun) rows(t testing.TB, path string) []row { return convert(t, "--symfs", v.rootfs, path) }

// perfNames asserts that both perfs find samples in a function whose name holds each part.
func (v vmRun) perfNames(t testing.TB, path string, parts ...string) {
	t.Helper()
	for _, perf := range []string{"perf", "perf-6.12"} {
		samples := script(t, perf, path, "--symfs", v.rootfs, "--no-inline")
		for _, part := range parts {
			if count(samples, func(s scriptSample) bool {
				return slices.ContainsFunc(s.frames, func(f scriptFrame) bool { return strings.Contains(f.symbol, part) })
			}) == 0 {
				t.Errorf("%s finds no sample in %s among the %d of %s", perf, part, len(samples), path)
			}
		}
	}
}

func ran(comm, symbol string) func(row) bool {
	return func(r row) bool { return r.Comm == comm && r.Symbol == symbol }
}

func mustHave(t testing.TB, rows []row, what string, test func(row) bool) {
	t.Helper()
	if !slices.ContainsFunc(rows, test) {
		t.Errorf("none of the %d samples is %s", len(rows), what)
	}
}

func TestRecorderInVM(t *testing.T) {
	v := bootRecorderVM(t)
	t.Setenv("PERF_BUILDID_DIR", t.TempDir()) // the corpus has the same kernel, at another address
	for name, check := range map[string]func(*testing.T, vmRun){
		"system-wide": checkSystemWide, "tracepoints": checkTracepoints, "bpf": checkBPF, "overwrite": checkOverwrite,
		"rotation": checkRotation, "module": checkModule, "missing CPUs": checkMissingCPUs, "full disk": checkFullDisk,
		"unprivileged": checkUnprivileged,
	} {
		t.Run(name, func(t *testing.T) { check(t, v) })
	}
}

func checkSystemWide(t *testing.T, v vmRun) {
	dir := v.recording(t, "system", 0, "cpu-clock is recorded instead", "; 0 lost")
	rows, affinities := v.rows(t, dir), string(load(t, filepath.Join(v.out, "log/affinity")))
	for cpu := range int64(8) {
		mustHave(t, rows, fmt.Sprint("cruncher's on CPU ", cpu), func(r row) bool { return *r.CPU == cpu && ran("cruncher", "count_primes")(r) })
		if n := strings.Count(affinities, fmt.Sprintf("\t%d\n", cpu)); n != 1 {
			t.Errorf("%d threads are pinned to CPU %d", n, cpu)
		}
	}
	mustHave(t, rows, "of the process that already ran", ran("mix-hash-0", "hash_block"))
	mustHave(t, rows, "named in the kernel", func(r row) bool { return slices.Contains(r.Stack, "do_idle") })
	switches := 0
	session := eachRecord(t, dir, func(r perfdata.Timed) {
		if r.Record.Type() == perfdata.TypeSwitchCPUWide {
			switches++
		}
	})
	if flags := session.Events[0].Attr.Flags; switches == 0 || flags.Has(perfdata.FlagExcludeGuest) {
		t.Errorf("%d context switches, and the flags %#x: want some, and guests included", switches, flags)
	}
	cache := t.TempDir()
	merged := produce(t, "perfmerge", "--buildid-dir", cache, dir)
	mustHave(t, convert(t, "--buildid-dir", cache, merged), "named in the kernel after merging", func(r row) bool { return slices.Contains(r.Stack, "do_idle") })
	v.perfNames(t, dir, "count_primes", "hash_block", "do_idle")
	for _, perf := range []string{"perf", "perf-6.12"} {
		if !strings.Contains(testenv.Run(t, perf, "--buildid-dir", cache, "script", "-i", merged, "-F", "ip,sym"), "do_idle") {
			t.Errorf("%s names no kernel frame from the build-id cache", perf)
		}
	}

	rows = v.rows(t, v.recording(t, "system.pipe", 0))
	mustHave(t, rows, "of the process that ran before the pipe", ran("mix-hash-0", "hash_block"))
	mustHave(t, v.rows(t, v.recording(t, "attached", 0)), "of the attached process", ran("mix-hash-0", "hash_block"))
	rows = v.rows(t, v.recording(t, "one-cpu", 0))
	if mustHave(t, rows, "cruncher's", ran("cruncher", "count_primes")); count(rows, func(r row) bool { return *r.CPU != 3 }) > 0 {
		t.Error("-C 3 sampled another CPU")
	}
}

func checkTracepoints(t *testing.T, v vmRun) {
	for _, perf := range []string{"perf", "perf-6.12"} {
		dir := v.recording(t, "tracepoints", 0)
		for _, path := range []string{dir, produce(t, "perfmerge", dir), v.recording(t, "tracepoints.pipe", 0)} {
			if n := strings.Count(stockPerf(t, perf, "script", path), "sched_process_exec: filename=/bin/true"); n != 20 {
				t.Errorf("%s decodes %d of the 20 execs in %s", perf, n, path)
			}
		}
		mustSay(t, stockPerf(t, perf, "evlist", dir), "sched:sched_process_exec", "sched:sched_process_exit", "syscalls:sys_enter_execve")
	}
}

// The first two recordings are of programs that live 50 ms. An emulated CPU can
// stall for longer, so some may be gone in time, if the recorder says so.
func checkBPF(t *testing.T, v vmRun) {
	for name, programs := range map[string]int{"bpf": 3, "bpf.pipe": 3, "bpf-loaded": 1} {
		path := v.recording(t, name, 0)
		merged := produce(t, "perfmerge", path)
		piped := save(t, run(t, "perfmerge", path).stdout)
		header, caught := stockPerf(t, "perf", "report", merged, "--header-only"), 0
		for i := range programs {
			// perf makes this name from the program's info and its BTF.
			if !strings.Contains(header, fmt.Sprintf("_blip%d_spin addr", i)) {
				continue
			}
			caught++
			for _, form := range []string{merged, piped} {
				s := eachRecord(t, form, func(perfdata.Timed) {})
				if !bytes.Contains(s.Features[perfdata.FeatureBPFProgInfo], fmt.Appendf(nil, "blip%d_main", i)) ||
					!bytes.Contains(s.Features[perfdata.FeatureBPFBTF], fmt.Appendf(nil, "blip%d_spin", i)) {
					t.Errorf("%s: program %d or its BTF is missing after merging", name, i)
				}
			}
		}
		if t.Logf("%s: %d of %d programs were caught", name, caught, programs); caught == 0 {
			t.Fail()
		} else if caught < programs {
			v.recording(t, name, 0, fmt.Sprint(programs-caught, " BPF programs were unloaded"))
		}
		v.perfNames(t, path, "_spin")
		mustHave(t, v.rows(t, path), "in a BPF function", func(r row) bool {
			return strings.HasPrefix(r.Symbol, "bpf_prog_") && strings.HasSuffix(r.Symbol, "_spin")
		})
	}
}

// Both programs ran on CPU 2, whose ring holds a fraction of a second, and had
// exited by the time of the dump.
func checkOverwrite(t *testing.T, v vmRun) {
	dir := v.recording(t, "flight", 0)
	pieces := append(glob(t, dir+".2*"), dir)
	if len(pieces) != 2 {
		t.Fatalf("the dumps are %v", pieces)
	}
	rows := checkPieces(t, pieces, "--symfs", v.rootfs)
	mustHave(t, rows[0], "of the newest program", ran("cruncher", "count_primes"))
	if n := count(rows[0], ran("mix-hash-0", "hash_block")); n > 0 {
		t.Errorf("%d old samples were kept", n)
	}
	mustHave(t, rows[1], "from after the dump", ran("mix-hash-0", "hash_block"))
	v.perfNames(t, pieces[0], "count_primes", "do_idle")
	v.perfNames(t, pieces[1], "hash_block")
}

func checkRotation(t *testing.T, v vmRun) {
	const writes = 150000
	for _, name := range []string{"by-time", "by-size"} {
		pieces, total := glob(t, v.recording(t, name, 0, "; 0 lost")+".2*"), 0
		for _, piece := range pieces {
			total += strings.Count(stockPerf(t, "perf", "script", piece, "-F", "comm"), " dd ")
		}
		if len(pieces) < 2 || total != writes {
			t.Errorf("%s: %d pieces hold %d of dd's %d writes", name, len(pieces), total, writes)
		}
		if n := strings.Count(stockPerf(t, "perf", "script", produce(t, "perfmerge", pieces...), "-F", "comm"), " dd "); n != writes {
			t.Errorf("%s: the merged pieces hold %d of dd's %d writes", name, n, writes)
		}
	}
	pieces := glob(t, v.recording(t, "by-signal", 0)+".2*")
	if len(pieces) != 2 {
		t.Fatalf("the pieces are %v", pieces)
	}
	for i, rows := range checkPieces(t, pieces, "--symfs", v.rootfs) {
		mustHave(t, rows, "of the process that spans the seam", ran("mix-hash-0", "hash_block"))
		v.perfNames(t, pieces[i], "hash_block", "safe_halt")
	}
}

// The module is loaded after the recording has begun.
func checkModule(t *testing.T, v vmRun) {
	dir := v.recording(t, "module", 0)
	v.perfNames(t, dir, "brd_submit_bio")
	cache := t.TempDir()
	for _, path := range []string{dir, produce(t, "perfmerge", "--buildid-dir", cache, dir)} {
		mustHave(t, convert(t, "--buildid-dir", cache, path), "in the module", func(r row) bool { return slices.Contains(r.Stack, "brd_submit_bio") })
		mustSay(t, stockPerf(t, "perf", "buildid-list", path), "[kernel.kallsyms]", "[vdso]", "brd")
	}
}

func checkMissingCPUs(t *testing.T, v vmRun) {
	dir := v.recording(t, "confined", 0)
	var cpus []int
	for _, s := range sessionInfo(t, dir).Streams {
		if s.CPU != nil {
			cpus = append(cpus, *s.CPU)
		}
	}
	sameLines(t, "CPUs", printed(cpus), strings.Fields("0 1 2 3 4 6 7"))
	mustHave(t, v.rows(t, dir), "from outside the cpuset", func(r row) bool { return *r.CPU == 6 && r.Comm == "cruncher" })
	v.recording(t, "offline", 1, "CPU 5 is offline")
}

func checkFullDisk(t *testing.T, v vmRun) {
	dir := v.recording(t, "full", 1, "stopped early", "no space left on device", "is kept in")
	r := try(t, nil, "perfconv", "--to", "arrow", "--symfs", v.rootfs, dir)
	if r.status != 3 || strings.Count(r.stderr, "incomplete: ") != 1 {
		t.Errorf("exit status %d, want whole streams that are marked as unfinished\n%s", r.status, r.stderr)
	}
	mustHave(t, arrowRows[row](t, r.stdout), "cruncher's", ran("cruncher", "count_primes"))
	v.perfNames(t, dir, "count_primes")
	for _, s := range sessionInfo(t, dir).Streams {
		if size := len(load(t, filepath.Join(dir, s.File))); s.Bytes != int64(size) {
			t.Errorf("a stream of %d bytes is listed as %+v", size, s)
		}
	}
}

func checkUnprivileged(t *testing.T, v vmRun) {
	rows := v.rows(t, v.recording(t, "user", 0, "only user space", "kernel.perf_event_paranoid=1", "mlock limit"))
	mustHave(t, rows, "cruncher's", func(r row) bool { return r.Event == "cpu-clock:u" && slices.Contains(r.Stack, "count_primes") })
	for name, remedy := range map[string]string{
		"user-all": "kernel.perf_event_paranoid=0", "user-forbidden": "kernel.perf_event_paranoid=2",
		"user-other": "run as its owner", "user-mlock": "ulimit -l", "user-files": "ulimit -n",
	} {
		if _, err := os.Stat(v.recording(t, name, 1, remedy)); err == nil {
			t.Errorf("%s failed, but left an output", name)
		}
	}
	if hz := sessionInfo(t, v.recording(t, "rate", 0, "kernel.perf_event_max_sample_rate")).Events[0].Attr.Frequency; hz != 500 {
		t.Errorf("sampled at %d Hz under a limit of 500", hz)
	}
}
