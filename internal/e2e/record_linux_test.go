package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/perfpipe/perfpipe/internal/info"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/buildid"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/reader"
)

// These tests record only processes that they start. The rest is in the VM.

// workload returns the command line of a bundled program.
func workload(t testing.TB, line string) []string {
	t.Helper()
	testenv.PerfEvents(t)
	args := strings.Fields(line)
	args[0] = bundled("rootfs/opt/demo/bin", args[0])
	if err := exec.Command(bundled("rootfs/opt/demo/bin/cruncher"), "0").Run(); err != nil {
		testenv.Missing(t, "the bundled x86-64 programs do not run here: "+err.Error())
	}
	return args
}

func recordArgs(out, flags string, command []string) []string {
	return slices.Concat([]string{"--no-bpf-event", "-o", out}, strings.Fields(flags), []string{"--"}, command)
}

// record returns a new recording of command.
func record(t testing.TB, flags string, command []string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "run")
	run(t, "perfrecord", recordArgs(dir, flags, command)...)
	return dir
}

// A session is a recorder that runs in the background, in a process group of its own.
type session struct {
	*exec.Cmd
	dir    string
	stderr string // a file, which a command that outlives the recorder cannot keep us waiting on
}

func startRecording(t *testing.T, flags string, args []string) *session {
	t.Helper()
	s := &session{dir: filepath.Join(t.TempDir(), "run"), stderr: save(t, nil)}
	s.Cmd = command(t, "perfrecord", recordArgs(s.dir, flags, args)...)
	stderr, err := os.OpenFile(s.stderr, os.O_WRONLY, 0)
	must(t, err)
	defer stderr.Close()
	s.Stderr, s.SysProcAttr = stderr, &syscall.SysProcAttr{Setpgid: true}
	must(t, s.Start())
	t.Cleanup(func() { _ = syscall.Kill(-s.Process.Pid, syscall.SIGKILL) })
	return s
}

func (s *session) status() int {
	_ = s.Wait()
	return s.ProcessState.ExitCode()
}

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited a minute for %s", what)
		}
	}
}

func (s *session) awaitSamples(t testing.TB) {
	t.Helper()
	await(t, "samples", func() bool {
		var size int64
		for _, path := range glob(t, s.dir+"/data.*") {
			if stat, err := os.Stat(path); err == nil {
				size += stat.Size()
			}
		}
		return size > 8000
	})
}

func glob(t testing.TB, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	must(t, err)
	return paths
}

func sessionInfo(t testing.TB, dir string) *info.Document {
	t.Helper()
	doc, err := info.Read(bytes.NewReader(load(t, filepath.Join(dir, info.FileName))))
	must(t, err)
	return doc
}

// eachRecord reads a recording, which must be undamaged, stream by stream.
func eachRecord(t testing.TB, path string, use func(perfdata.Timed)) *perfdata.Session {
	t.Helper()
	r, err := reader.Open(path)
	must(t, err)
	defer func() { must(t, r.Close()) }()
	s := r.Session.Clone()
	for _, stream := range r.Streams {
		var batch perfdata.Batch
		for err = stream.ReadBatch(&batch); err == nil; err = stream.ReadBatch(&batch) {
			for _, timed := range batch.Records {
				must(t, s.Apply(timed.Record))
				use(timed)
			}
		}
		if !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
	}
	return s
}

func countRecords(t testing.TB, path string) map[perfdata.Type]int {
	t.Helper()
	counts := map[perfdata.Type]int{}
	eachRecord(t, path, func(r perfdata.Timed) { counts[r.Record.Type()]++ })
	return counts
}

// top returns the n functions with most samples, by name.
func top(counts map[string]int, n int) []string {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
	return slices.Sorted(slices.Values(names[:min(n, len(names))]))
}

func count[T any](items []T, test func(T) bool) (n int) {
	for _, item := range items {
		if test(item) {
			n++
		}
	}
	return n
}

func TestRecordScripts(t *testing.T) {
	testenv.PerfEvents(t)
	runScripts(t, "testdata/record")
}

func TestRecordAgreesWithPerfRecord(t *testing.T) {
	mixer := workload(t, "mixer -t 2 -d 300 -p 0 -f 0")
	theirs := filepath.Join(t.TempDir(), "perf.data")
	testenv.Run(t, "perf", append([]string{"record", "--no-bpf-event", "-N", "-e", "cpu-clock", "-g", "-o", theirs, "--"}, mixer...)...)
	want := top(reportedSamples(t, "perf", theirs), 2)
	sameLines(t, "perf record", want, []string{"descend", "hash_block"})
	for _, flags := range []string{"-g", "-z --call-graph dwarf,4096 -F999"} {
		dir := record(t, flags, mixer)
		pipe := save(t, run(t, "perfrecord", recordArgs("-", flags, mixer)...).stdout)
		for _, perf := range []string{"perf", "perf-6.12"} {
			for form, path := range map[string]string{"directory": dir, "merged": produce(t, "perfmerge", dir), "pipe": pipe} {
				sameLines(t, perf+" on the "+form+" of "+flags, top(reportedSamples(t, perf, path), 2), want)
			}
		}
		callers := count(script(t, "perf", dir, "--no-inline"), func(s scriptSample) bool {
			return slices.ContainsFunc(s.frames, func(f scriptFrame) bool { return f.symbol == "work_recurse" })
		})
		if callers == 0 {
			t.Errorf("%s: perf finds no sample under work_recurse", flags)
		}
	}
}

func TestRecordDescribesItself(t *testing.T) {
	cruncher, stats := workload(t, "cruncher 100"), save(t, nil)
	before := time.Now()
	dir := record(t, "-e cpu-clock/freq=999/,page-faults/period=1/u --switch-events --stats "+stats, append([]string{"sh", "-c", `sleep 0.01; "$@"; true`, "sh"}, cruncher...))
	doc := sessionInfo(t, dir)
	if !*doc.Complete || doc.Clock.Name != "monotonic" || doc.Events[0].Attr.Frequency != 999 || doc.Events[1].Attr.Period != 1 {
		t.Errorf("session.json: %+v", doc)
	}
	for _, s := range doc.Streams {
		if size := len(load(t, filepath.Join(dir, s.File))); s.CPU == nil || s.Bytes != int64(size) {
			t.Errorf("a stream of %d bytes is listed as %+v", size, s)
		}
	}
	id, err := buildid.ReadFile(cruncher[0])
	must(t, err)
	rows := convert(t, dir)
	if count(rows, func(r row) bool { return r.Comm == "cruncher" && r.Symbol == "count_primes" && r.BuildID == id }) == 0 {
		t.Error("the command's child has no sample with its name and build-id")
	}
	for _, r := range rows {
		if wall := doc.Clock.WallTime.Add(time.Duration(r.Time - int64(doc.Clock.TimeNs))); wall.Before(before) || wall.After(time.Now()) {
			t.Fatalf("a sample was taken at %v, outside the test", wall)
		}
		if r.Comm != "sh" && r.Comm != "sleep" && r.Comm != "cruncher" {
			t.Fatalf("a sample is not the command's: %+v", r)
		}
	}
	var summary struct{ Samples int }
	must(t, json.Unmarshal(load(t, stats), &summary))
	if records := countRecords(t, dir); summary.Samples != len(rows) || records[perfdata.TypeSwitch] == 0 || records[perfdata.TypeFinishedInit] != 1 {
		t.Errorf("%d samples were reported and %d read; the records are %v", summary.Samples, len(rows), records)
	}
}

func TestRecordReadsGroups(t *testing.T) {
	dir := record(t, "-e {cpu-clock,task-clock}:S", workload(t, "cruncher 100"))
	samples := script(t, "perf", dir)
	for _, event := range []string{"cpu-clock", "task-clock"} {
		if count(samples, func(s scriptSample) bool {
			return strings.HasPrefix(s.event, event) && s.comm == "cruncher" && s.frames[0].symbol == "count_primes"
		}) == 0 {
			t.Errorf("no sample of %s in count_primes", event)
		}
	}
	mustSay(t, stockPerf(t, "perf", "evlist", dir, "-g"), "{cpu-clock")
}

// The binary is replaced before the recorder attaches, so only the build-id of
// the file that is mapped tells the two apart.
func TestRecordAttaches(t *testing.T) {
	mixer := workload(t, "mixer -t 2 -d 60000 -p 0 -f 0")
	id, err := buildid.ReadFile(mixer[0])
	must(t, err)
	path := filepath.Join(t.TempDir(), "server")
	must(t, os.Symlink(mixer[0], path+".link"))
	testenv.Run(t, "cp", mixer[0], path)
	target := exec.CommandContext(t.Context(), path, mixer[1:]...)
	must(t, target.Start())
	pid := strconv.Itoa(target.Process.Pid)
	var tid string
	await(t, "the threads", func() bool {
		for _, name := range glob(t, "/proc/"+pid+"/task/*/comm") {
			if string(load(t, name)) == "mix-recurse-1\n" {
				tid = filepath.Base(filepath.Dir(name))
			}
		}
		return tid != ""
	})
	must(t, os.Rename(path+".link", path))

	rows := convert(t, record(t, "--duration 200ms -t "+tid, nil))
	if len(rows) == 0 || count(rows, func(r row) bool { return r.Comm != "mix-recurse-1" }) > 0 {
		t.Errorf("-t gave %d samples, not all of its thread", len(rows))
	}
	s := startRecording(t, "-p "+pid, nil)
	s.awaitSamples(t)
	must(t, target.Process.Kill())
	_ = target.Wait()
	if status := s.status(); status != 0 {
		t.Fatalf("exit status %d when the process exited", status)
	}
	rows = convert(t, s.dir)
	for _, comm := range []string{"mix-hash-0", "mix-recurse-1"} {
		if count(rows, func(r row) bool { return r.Comm == comm && r.BuildID == id }) == 0 {
			t.Errorf("-p gave no sample of %s with the build-id of the replaced binary", comm)
		}
	}
}

func TestRecordTellsAReplacedBinaryApart(t *testing.T) {
	cruncher, mixer, path := workload(t, "cruncher")[0], workload(t, "mixer")[0], filepath.Join(t.TempDir(), "server")
	line := `cp "$1" "$0"; "$0" 100; rm "$0"; cp "$2" "$0"; "$0" -t 1 -d 100 -p 0 -f 0`
	rows := convert(t, record(t, "", []string{"sh", "-c", line, path, cruncher, mixer}))
	for program, symbol := range map[string]string{cruncher: "", mixer: "hash_block"} {
		id, err := buildid.ReadFile(program)
		must(t, err)
		if count(rows, func(r row) bool { return r.DSO == path && r.BuildID == id && r.Symbol == symbol }) == 0 {
			t.Errorf("no sample has the build-id of %s and the symbol %q", program, symbol)
		}
	}
}

func TestRecordedStreamsAreAccountedFor(t *testing.T) {
	dir := record(t, "", workload(t, "cruncher 50"))
	stream := slices.MaxFunc(sessionInfo(t, dir).Streams, func(a, b info.Stream) int { return cmp.Compare(a.Bytes, b.Bytes) }).File
	for _, damage := range []func(string) error{func(path string) error { return os.Truncate(path, 0) }, os.Remove} {
		must(t, damage(filepath.Join(dir, stream)))
		if r := try(t, nil, "perfmerge", dir); r.status != 3 || !strings.Contains(r.stderr, stream) {
			t.Errorf("exit status %d without the records of %s\n%s", r.status, stream, r.stderr)
		}
	}
}

func TestRecordSurvivesSignals(t *testing.T) {
	for _, c := range []struct {
		signal      syscall.Signal
		flags       string
		status, use int
	}{
		{syscall.SIGKILL, "-g", -1, 3}, {syscall.SIGKILL, "-g -z", -1, 3}, {syscall.SIGINT, "-g", 0, 0}, {syscall.SIGTERM, "-g -z", 0, 0},
	} {
		t.Run(c.signal.String()+" "+c.flags, func(t *testing.T) {
			s := startRecording(t, c.flags, workload(t, "cruncher 60000"))
			s.awaitSamples(t)
			must(t, s.Process.Signal(c.signal))
			if status := s.status(); status != c.status {
				t.Errorf("exit status %d, want %d\n%s", status, c.status, load(t, s.stderr))
			}
			if left := syscall.Kill(-s.Process.Pid, syscall.SIGKILL) == nil; left && c.status == 0 {
				t.Error("the command was left running")
			}
			merged := filepath.Join(t.TempDir(), "merged")
			if r := try(t, nil, "perfmerge", "-o", merged, s.dir); r.status != c.use {
				t.Errorf("perfmerge: exit status %d, want %d\n%s", r.status, c.use, r.stderr)
			}
			// Not the directory: a kill may cut a write short, and perf dies on half a record.
			sameLines(t, "perf report", top(reportedSamples(t, "perf", merged), 1), []string{"count_primes"})
		})
	}
}

// This takes the machine's limits as they are. The VM sets each of them.
func TestRecordWithoutPrivilege(t *testing.T) {
	home, err := os.MkdirTemp("", "perfpipe-nobody") // t.TempDir's parent is closed to others
	must(t, err)
	defer os.RemoveAll(home)
	testenv.Run(t, "cp", filepath.Join(binDir(), "perfrecord"), workload(t, "cruncher")[0], home)
	testenv.Run(t, "chmod", "-R", "777", home)
	cmd := exec.CommandContext(t.Context(), "./perfrecord", "-N", "-g", "-o", "run", "./cruncher", "100")
	if cmd.Dir = home; os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	stderr, err := cmd.CombinedOutput()
	paranoid, _ := strconv.Atoi(strings.TrimSpace(string(load(t, "/proc/sys/kernel/perf_event_paranoid"))))
	if paranoid > 2 && err != nil {
		mustSay(t, string(stderr), "kernel.perf_event_paranoid=2")
		return
	} else if err != nil {
		t.Fatalf("%v\n%s", err, stderr)
	}
	rows := convert(t, filepath.Join(home, "run"))
	if count(rows, func(r row) bool { return slices.Contains(r.Stack, "count_primes") }) == 0 {
		t.Errorf("none of the %d samples is in count_primes", len(rows))
	}
	if paranoid == 2 {
		mustSay(t, string(stderr), "only user space", "kernel.perf_event_paranoid=1")
	}
}

// A limit on file size fails writes as a full disk does. The VM fills a real one.
func TestRecordKeepsWhatFitted(t *testing.T) {
	for _, flags := range []string{"--call-graph dwarf", "--call-graph dwarf -z -F 10000"} {
		dir := filepath.Join(t.TempDir(), "run")
		limited := append([]string{"-c", `ulimit -f 200; exec "$0" "$@"`, filepath.Join(binDir(), "perfrecord")}, recordArgs(dir, flags, workload(t, "cruncher 60000"))...)
		cmd := exec.CommandContext(t.Context(), "sh", limited...)
		stderr, _ := cmd.CombinedOutput()
		if mustSay(t, string(stderr), "stopped early", "file too large", "ulimit -f"); cmd.ProcessState.ExitCode() != 1 {
			t.Errorf("%s: %v", flags, cmd.ProcessState)
		}
		r := try(t, nil, "perfconv", "--to", "arrow", dir)
		if rows := arrowRows[row](t, r.stdout); r.status != 3 || len(rows) == 0 || strings.Count(r.stderr, "incomplete: ") != 1 {
			t.Errorf("%s: %d rows and exit status %d, want whole streams that are marked as unfinished\n%s", flags, len(rows), r.status, r.stderr)
		}
	}
}

// The command stops the recorder while it works, so records are lost for sure;
// with nothing after that, only the kernel's counters know of the last ones.
func TestRecordReportsLostRecords(t *testing.T) {
	starver := append([]string{"sh", "-c", `kill -STOP $PPID; "$@"; kill -CONT $PPID`, "sh"}, workload(t, "cruncher 200")...)
	for _, flags := range []string{"-q -m 1", "-q -m 1 -z"} {
		dir := filepath.Join(t.TempDir(), "run")
		r := run(t, "perfrecord", recordArgs(dir, flags, starver)...)
		var listed, written uint64
		for _, s := range sessionInfo(t, dir).Streams {
			listed += s.Lost
		}
		eachRecord(t, dir, func(r perfdata.Timed) {
			if r.Record.Type() == perfdata.TypeLost {
				written += r.Record.Lost().Count
			}
		})
		if listed == 0 || listed != written {
			t.Errorf("%s: session.json lists %d lost records, and the streams %d", flags, listed, written)
		}
		mustSay(t, r.stderr, "lost "+strconv.FormatUint(listed, 10)+" records", "raise -m")
		doc, err := info.Read(bytes.NewReader(run(t, "perfconv", "--to", "info", dir).stdout))
		if must(t, err); doc.Totals.Lost != listed {
			t.Errorf("%s: perfconv counts %d of the %d lost records", flags, doc.Totals.Lost, listed)
		}
		mustSay(t, stockPerf(t, "perf", "report", dir, "--stdio"), "Total Lost Samples: "+strconv.FormatUint(listed, 10))
	}
}

// Each loss is in one piece, though the LOST record for it may come after the seam.
func TestRecordCountsLossesAcrossPieces(t *testing.T) {
	line := `for i in 1 2 3; do kill -STOP $PPID; "$@"; kill -USR2 $PPID; kill -CONT $PPID; sleep 0.1; done`
	dir := record(t, "-m 1 --switch-output signal", append([]string{"sh", "-c", line, "sh"}, workload(t, "cruncher 100")...))
	pieces := glob(t, dir+".2*")
	var listed uint64
	for _, piece := range pieces {
		for _, s := range sessionInfo(t, piece).Streams {
			listed += s.Lost
		}
	}
	merged := produce(t, "perfmerge", pieces...)
	doc, err := info.Read(bytes.NewReader(run(t, "perfconv", "--to", "info", merged).stdout))
	if must(t, err); len(pieces) < 2 || listed == 0 || doc.Totals.Lost != listed {
		t.Errorf("%d pieces list %d lost records, and hold %d", len(pieces), listed, doc.Totals.Lost)
	}
}

func TestRecordPipeIsLive(t *testing.T) {
	recorder := command(t, "perfrecord", recordArgs("-", "-q", workload(t, "cruncher 60000"))...)
	stdout, err := recorder.StdoutPipe()
	must(t, err)
	var stderr bytes.Buffer
	recorder.Stderr = &stderr
	must(t, recorder.Start())
	r, err := reader.New("pipe", stdout)
	must(t, err)
	var batch perfdata.Batch
	var newest, floor, nextFloor uint64
	for rounds := 0; rounds < 5; {
		must(t, r.Streams[0].ReadBatch(&batch))
		for _, timed := range batch.Records {
			if timed.Record.Type() == perfdata.TypeFinishedRound {
				rounds, floor, nextFloor = rounds+1, nextFloor, newest
			} else if newest = max(newest, timed.Time); timed.Time != 0 && timed.Time < floor {
				t.Fatalf("a record at %d is two rounds late", timed.Time)
			}
		}
	}
	must(t, errors.Join(r.Close(), stdout.Close()))
	_ = recorder.Wait() // which also waits for the command to let go of stderr
	if status := recorder.ProcessState.ExitCode(); status != 141 || strings.Contains(stderr.String(), "error") {
		t.Errorf("exit status %d after the reader left\n%s", status, stderr.Bytes())
	}
}

// checkPieces asserts that no sample is in two pieces, and that each piece is
// whole, on the same clock, and knows the name of all it sampled.
func checkPieces(t testing.TB, pieces []string, args ...string) (all [][]row) {
	t.Helper()
	seen := map[[2]int64]bool{}
	for _, piece := range pieces {
		rows := convert(t, append(args, piece)...)
		for _, r := range rows {
			key := [2]int64{r.Time, *r.CPU}
			if seen[key] || strings.HasPrefix(r.Comm, ":") && r.TID != -1 || r.Mode == "user" && r.DSO == "" {
				t.Fatalf("%s: a sample is a repeat, or lacks its name or mapping: %+v", piece, r)
			}
			seen[key] = true
		}
		if n := countRecords(t, piece)[perfdata.TypeFinishedInit]; n != 1 {
			t.Errorf("%s has %d FINISHED_INIT records", piece, n)
		}
		if *sessionInfo(t, piece).Clock != *sessionInfo(t, pieces[0]).Clock {
			t.Errorf("%s is on another clock", piece)
		}
		all = append(all, rows)
	}
	return all
}

func identities(rows []row) (lines []string) {
	for _, r := range rows {
		lines = append(lines, fmt.Sprintln(r.Time, r.TID, r.Comm, r.DSO, r.Symbol))
	}
	return slices.Sorted(slices.Values(lines))
}

func TestRecordRotatesAmidShortProcesses(t *testing.T) {
	churn := append([]string{"sh", "-c", `while "$@"; do :; done`, "sh"}, workload(t, "cruncher 2")...)
	s := startRecording(t, "-z --switch-output 100ms", churn)
	await(t, "pieces", func() bool { return len(glob(t, s.dir+".2*")) >= 5 })
	must(t, s.Process.Signal(syscall.SIGINT))
	if status := s.status(); status != 0 {
		t.Fatalf("exit status %d\n%s", status, load(t, s.stderr))
	}
	pieces := glob(t, s.dir+".2*")
	if all := glob(t, filepath.Dir(s.dir)+"/*"); !slices.Equal(all, pieces) {
		t.Errorf("more than the pieces is left: %v", all)
	}
	rows := checkPieces(t, pieces)
	if len(slices.Concat(rows[1:]...)) == 0 {
		t.Error("the later pieces have no samples")
	}
	sameLines(t, "the merged pieces", identities(convert(t, produce(t, "perfmerge", pieces...))), identities(slices.Concat(rows...)))
}

func TestRecordOverwriteKeepsTheNewest(t *testing.T) {
	// On one CPU, so that the second program's samples push out all of the first's.
	cpu := strconv.Itoa(*sessionInfo(t, record(t, "", workload(t, "cruncher 0"))).Streams[0].CPU)
	line := `"$0" -t 1 -d 50 -p 0 -f 0; "$1" 300; true`
	dir := record(t, "--overwrite -m 1", []string{"taskset", "-c", cpu, "sh", "-c", line, workload(t, "mixer")[0], workload(t, "cruncher")[0]})
	rows := checkPieces(t, []string{dir})[0]
	if n := count(rows, func(r row) bool { return r.Symbol == "hash_block" }); n > 0 {
		t.Errorf("%d old samples were kept", n)
	}
	sameLines(t, "perf report", top(reportedSamples(t, "perf", dir), 1), []string{"count_primes"})
}

func TestRecorderImportsStayLean(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "./cmd/perfrecord")
	list.Dir = testenv.Root()
	for name := range strings.Lines(testenv.Output(t, list)) {
		if strings.Contains(name, "arrow") || strings.Contains(name, "google/pprof") || strings.Contains(name, "dwarf") {
			t.Errorf("perfrecord imports %s", name)
		}
	}
}
