package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/buildid"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

func listedIDs(t testing.TB, path string) map[string]string {
	t.Helper()
	ids := map[string]string{}
	for _, b := range eachRecord(t, path, func(perfdata.Timed) {}).BuildIDs {
		ids[b.Path] = b.ID
	}
	return ids
}

func TestBuildIDsMatchStockPerf(t *testing.T) {
	r := corpusRecording(t, "threads-z-6.1.data") // compressed, and so with no table
	cache := []string{"--buildid-dir", t.TempDir()}
	listed := func(flag string) map[string]string {
		return listedIDs(t, produce(t, "perfinject", append(cache, flag, "--symfs", r.symfs, r.path)...))
	}
	hit, all := listed("-b"), listed("--buildid-all")
	want := map[string]bool{}
	for _, s := range script(t, "perf", r.path, append(r.symbolFlags(), "--no-inline")...) {
		for _, f := range s.frames {
			if _, err := buildid.ReadFile(filepath.Join(r.symfs, f.dso)); err == nil {
				want[f.dso] = true
			}
		}
	}
	sameLines(t, "-b", slices.Sorted(maps.Keys(hit)), slices.Sorted(maps.Keys(want)))
	for path, id := range all {
		if actual, _ := buildid.ReadFile(filepath.Join(r.symfs, path)); id != actual || want[path] && hit[path] != id {
			t.Errorf("%s is listed as %s and %s, and is %s", path, id, hit[path], actual)
		}
	}
	if all["/bin/busybox"] == "" {
		t.Errorf("--buildid-all lists only %v", all)
	}
}

func TestBuildIDsComeJustInTimeInAPipe(t *testing.T) {
	flags := []string{"--symfs", bundled("rootfs"), "-N", bundled("threads-z-6.12.data")}
	firstUse := map[string]int64{}
	for _, r := range convert(t, "--symfs", bundled("rootfs"), bundled("threads-z-6.12.data")) {
		if strings.HasPrefix(r.DSO, "/opt/") && firstUse[r.DSO] == 0 {
			firstUse[r.DSO] = r.Time
		}
	}
	for _, flag := range []string{"-b", "--buildid-all", "--mmap2-buildids"} {
		var started bool
		var now, listed int64
		eachRecord(t, save(t, run(t, "perfinject", append(flags, flag)...).stdout), func(r perfdata.Timed) {
			switch r.Record.Type() {
			case perfdata.TypeFinishedInit:
				started = true
			case perfdata.TypeSample:
				now = int64(r.Time)
			case perfdata.TypeBuildID:
				if path := r.Record.BuildID().Path; !started || firstUse[path] != 0 && now >= firstUse[path] {
					t.Errorf("%s: the id of %s is out of place", flag, path)
				} else if firstUse[path] != 0 {
					listed++
				}
			case perfdata.TypeMmap2:
				if m := r.Record.Mmap(); firstUse[m.Path] != 0 && (m.BuildID != "") != (flag == "--mmap2-buildids") {
					t.Errorf("%s: %+v", flag, m)
				}
			}
		})
		if listed != 4 {
			t.Errorf("%s: %d of the 4 workload files are listed", flag, listed)
		}
	}
}

// A rebuildable is a program whose only busy function has a name of our choice.
type rebuildable struct{ path string }

func (p rebuildable) build(t *testing.T, function string) {
	t.Helper()
	cmd := exec.Command(testenv.Tool(t, "gcc"), "-xc", "-O1", "-Wl,--build-id", "-DNAME="+function, "-o", p.path, "-")
	// The linker may leave symbols out of the build-id, so the name is in the data too.
	cmd.Stdin = strings.NewReader(`__attribute__((noinline)) const char *NAME(void) { for (volatile long i = 0; i < 60000000; i++); return __func__; }
		int main(void) { return !*NAME(); }`)
	testenv.Output(t, cmd)
}

func TestRebuildsNeverGiveWrongNames(t *testing.T) {
	testenv.PerfEvents(t)
	for name, recorder := range map[string]func(*testing.T, string) string{
		"perfrecord": func(t *testing.T, program string) string { return record(t, "", []string{program}) },
		"perf -B": func(t *testing.T, program string) string {
			out := filepath.Join(t.TempDir(), "perf.data")
			testenv.Run(t, "perf", "record", "-B", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-o", out, program)
			return out
		},
	} {
		t.Run(name, func(t *testing.T) {
			program := rebuildable{filepath.Join(t.TempDir(), "program")}
			program.build(t, "before")
			recording, cache := recorder(t, program.path), t.TempDir()
			early := produce(t, "perfinject", "-b", "--buildid-dir", cache, recording)
			program.build(t, "after")
			names := func(path, cache string) []string {
				return slices.Compact(slices.Sorted(slices.Values(symbolsIn(convert(t, "--buildid-dir", cache, path), program.path))))
			}
			if got := names(early, cache); !slices.Contains(got, "before") || slices.Contains(got, "after") {
				t.Errorf("injected before the rebuild, the names are %q", got)
			}
			if text := testenv.Run(t, "perf", "--buildid-dir", cache, "script", "-f", "-i", early, "-F", "ip,sym"); !strings.Contains(text, "before") {
				t.Errorf("perf does not use the cache:\n%.300s", text)
			}

			mustSay(t, run(t, "perfinject", "-b", "--buildid-dir", cache, early).stderr, "has been replaced since", "names come from the copy "+cache)

			if name != "perfrecord" && !keepsInodes(t, program.path) {
				return
			}
			cache = t.TempDir()
			late := run(t, "perfinject", "-b", "--buildid-dir", cache, recording)
			mustSay(t, late.stderr, "warning: "+program.path, "not the one that was recorded")
			out := save(t, late.stdout)
			if sameLines(t, "injected after the rebuild", names(out, cache), []string{""}); listedIDs(t, out)[program.path] != "" {
				t.Error("the rebuilt file's id is listed")
			}
		})
	}
}

// keepsInodes reports whether a replaced file can be told by its inode here.
func keepsInodes(t *testing.T, path string) bool {
	return slices.Contains([]string{"ext2/ext3", "xfs", "btrfs", "tmpfs"}, strings.TrimSpace(testenv.Run(t, "stat", "-fc", "%T", path)))
}

func TestArchiveServesPerfconvAndPerf(t *testing.T) {
	r := corpusRecording(t, "no-buildid-6.12.data")
	stacks := func(args ...string) (lines []string) {
		for _, r := range convert(t, args...) {
			// This machine may have debug files that name more of libc.
			if !strings.HasPrefix(r.DSO, "/lib") {
				lines = append(lines, r.Stack[0]+" in "+r.Symbol)
			}
		}
		return lines
	}
	want := stacks(append(r.symbolFlags(), r.path)...)
	for _, name := range []string{"a.tar", "a.tar.gz", "a.tar.zst", "a.tar.xz", "a.tar.bz2"} {
		archive, dir := filepath.Join(t.TempDir(), name), t.TempDir()
		out := produce(t, "perfinject", append(r.symbolFlags(), "-N", "--archive", archive, r.path)...)
		testenv.Run(t, "tar", "-xf", archive, "-C", dir)
		sameLines(t, name, stacks("--buildid-dir", dir, out), want)
		if name != "a.tar" {
			continue
		}
		text := testenv.Run(t, "perf", "--buildid-dir", dir, "script", "-f", "-i", out, "-F", "ip,sym")
		mustSay(t, text, "hash_block", "alpha_spin", "do_syscall_64")
		again := filepath.Join(t.TempDir(), name)
		produce(t, "perfinject", append(r.symbolFlags(), "-N", "--archive", again, r.path)...)
		if !slices.Equal(load(t, again), load(t, archive)) {
			t.Error("a second archive differs")
		}
	}
}

func TestKernelFilesOutliveTheirDirectory(t *testing.T) {
	r := corpusRecording(t, "threads-kcore-6.1.data")
	kernel := func(cache, path string) []string {
		return symbolsIn(convert(t, "--buildid-dir", cache, path), "[kernel")
	}
	want := kernel(t.TempDir(), r.path)
	if len(want) == 0 || slices.Contains(want, "") {
		t.Fatalf("the directory's own kallsyms names %q", want)
	}
	// The same directory, with no build-id for its kernel.
	anonymous := filepath.Join(t.TempDir(), "run")
	must(t, os.CopyFS(filepath.Join(anonymous, "kcore_dir"), os.DirFS(filepath.Join(r.path, "kcore_dir"))))
	must(t, os.Rename(rewritten(t, r.path, func(s *perfdata.Session, records []perfdata.Timed) []perfdata.Timed {
		s.BuildIDs = nil
		return records
	}), filepath.Join(anonymous, "data")))
	for _, name := range []string{"perfmerge", "perfinject"} {
		for _, dir := range []string{r.path, anonymous} {
			cache := t.TempDir()
			run(t, name, "-N", "--buildid-dir", cache, dir)
			if entries, _ := os.ReadDir(cache); len(entries) > 0 {
				t.Errorf("%s -N stores %v", name, entries)
			}
			sameLines(t, name, kernel(cache, save(t, run(t, name, "--buildid-dir", cache, dir).stdout)), want)
		}
	}
}

func TestOwnRecordingsVDSOIsKept(t *testing.T) {
	dir, cache := record(t, "-N", workload(t, "cruncher 0")), t.TempDir()
	id := listedIDs(t, produce(t, "perfmerge", "--buildid-dir", cache, dir))["[vdso]"]
	kept, ok := buildid.Cache{Dir: cache}.Find(id, buildid.VDSO)
	if !ok || !slices.Equal(load(t, kept), load(t, filepath.Join(dir, "kcore_dir", "vdso"))) {
		t.Errorf("the cache lacks the vDSO %q", id)
	}
}

func TestBinaryOverwrittenInPlace(t *testing.T) {
	testenv.PerfEvents(t)
	dir := t.TempDir()
	program, other, recording := rebuildable{filepath.Join(dir, "program")}, rebuildable{filepath.Join(dir, "other")}, filepath.Join(dir, "perf.data")
	program.build(t, "before")
	if !keepsInodes(t, program.path) {
		t.Skip("inode numbers prove nothing on the temporary directory's file system")
	}
	testenv.Run(t, "perf", "record", "-B", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-o", recording, program.path)
	other.build(t, "after")

	// None of this changes what the program holds.
	must(t, os.Link(program.path, filepath.Join(dir, "link")))
	must(t, os.Chtimes(program.path, time.Time{}, time.Now().Add(time.Hour)))
	old := save(t, load(t, recording))
	must(t, os.Chtimes(old, time.Time{}, time.Unix(1, 0)))
	for _, path := range []string{recording, old} {
		if got := symbolsIn(convert(t, path), program.path); !slices.Contains(got, "before") {
			t.Errorf("unchanged, the program has the names %q in %s", got, path)
		}
	}

	must(t, os.WriteFile(program.path, load(t, other.path), 0o700))
	if got := symbolsIn(convert(t, recording), program.path); slices.Contains(got, "after") {
		t.Error("the names are the new program's")
	}
	injected := filepath.Join(dir, "injected.data")
	mustSay(t, run(t, "perfinject", "-b", "-N", "-o", injected, recording).stderr, "warning", "written to since")
	if id := listedIDs(t, injected)[program.path]; id != "" {
		t.Errorf("it is listed as %s", id)
	}
	if got := symbolsIn(convert(t, injected), program.path); slices.Contains(got, "after") {
		t.Error("after perfinject, the names are the new program's")
	}
}

func TestRebuildDuringStockRecordingIsReported(t *testing.T) {
	testenv.PerfEvents(t)
	dir := t.TempDir()
	program, other, recording := rebuildable{filepath.Join(dir, "program")}, rebuildable{filepath.Join(dir, "other")}, filepath.Join(dir, "perf.data")
	program.build(t, "before")
	other.build(t, "after")
	testenv.Run(t, "perf", "record", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-o", recording,
		"sh", "-c", `"$0"; mv "$1" "$0"; "$0"`, program.path, other.path)
	mustSay(t, run(t, "perfconv", "--to", "folded", recording).stderr, "warning: "+program.path+" was replaced during")
}
