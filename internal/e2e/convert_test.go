package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"hash/fnv"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/google/pprof/profile"

	"github.com/perfpipe/perfpipe/internal/info"
	"github.com/perfpipe/perfpipe/internal/testenv"
)

// inScriptOrder checks that rows are in time order, and breaks their ties as script does.
func inScriptOrder(t testing.TB, rows []row) []row {
	t.Helper()
	if !slices.IsSortedFunc(rows, func(a, b row) int { return cmp.Compare(a.Time, b.Time) }) {
		t.Error("the rows are not in time order")
	}
	slices.SortStableFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.TID, b.TID), cmp.Compare(a.Event, b.Event))
	})
	return rows
}

// An agreement counts how often our name is perf's, where perf has one.
type agreement struct {
	same, named int
	example     string
}

func (a *agreement) add(ours, perfs string) {
	if perfs == "[unknown]" || strings.HasSuffix(perfs, "@plt") {
		return
	}
	if a.named++; ours == perfs {
		a.same++
	} else {
		a.example = ours + " for perf's " + perfs
	}
}

func (a *agreement) require(t testing.TB, what string) {
	t.Helper()
	t.Logf("%s: %d of %d agree", what, a.same, a.named)
	if a.same*100 < a.named*99 {
		t.Errorf("%s: only %d of %d agree, as in %s", what, a.same, a.named, a.example)
	}
}

func TestArrowEqualsPerfScript(t *testing.T) {
	eachRecording(t, func(t *testing.T, r recording) {
		flags := append(r.symbolFlags(), "--no-inline")
		rows := pyarrowRows(t, append(flags, r.path)...)
		if len(rows) != r.samples {
			t.Fatalf("%d rows, want %d", len(rows), r.samples)
		}
		rows = slices.DeleteFunc(inScriptOrder(t, rows), func(r row) bool { return strings.HasPrefix(r.Mode, "guest") })
		leaves := script(t, r.perf, r.path, append(flags, "-G")...)
		if len(leaves) != len(rows) {
			t.Fatalf("%d host rows, and perf has %d", len(rows), len(leaves))
		}
		var symbols, comms, frames agreement
		for i, want := range leaves {
			got, leaf := rows[i], want.frames[0]
			if got.Time != want.time || got.PID != want.pid || got.TID != want.tid || got.Period != want.period || got.IP != leaf.ip || got.Event != want.event {
				t.Fatalf("row %d is %+v, and perf has %+v", i, got, want)
			}
			if !strings.HasPrefix(want.comm, ":") { // perf 6.12 forgets a thread at its EXIT
				comms.add(got.Comm, want.comm)
			}
			symbols.add(got.Symbol, leaf.symbol)
			exact := strings.HasPrefix(leaf.symbol, "bpf_prog_") || strings.Contains(leaf.dso, "/opt/demo/")
			if exact && got.Symbol != leaf.symbol && leaf.symbol != "[unknown]" && !strings.HasSuffix(leaf.symbol, "@plt") {
				t.Errorf("row %d is in %s, and perf has %s", i, got.Symbol, leaf.symbol)
			}
		}
		if !strings.HasPrefix(r.name, "dwarf") {
			for i, want := range script(t, r.perf, r.path, flags...) {
				for j, frame := range want.frames[:min(len(want.frames), len(rows[i].Stack))] {
					frames.add(rows[i].Stack[j], frame.symbol)
				}
				if len(want.frames) > 0 && len(want.frames) != len(rows[i].Stack) {
					t.Fatalf("row %d has the stack %q, and perf has %v", i, rows[i].Stack, want.frames)
				}
			}
		}
		symbols.require(t, "symbols")
		comms.require(t, "thread names")
		frames.require(t, "frames")
	})
}

// The two libraries are loaded at one address in turn, and children run on
// inherited mappings before they exec.
func TestBundledRecordingIsNamed(t *testing.T) {
	rows := convert(t, "--no-inline", "--symfs", bundled("rootfs"), bundled("threads-z-6.12.data"))
	if len(rows) != 2190 {
		t.Fatalf("%d rows, want 2190", len(rows))
	}
	prefixes := map[string]string{"/opt/demo/lib/libalpha.so": "alpha_", "/opt/demo/lib/libbeta.so": "beta", "/opt/demo/bin/cruncher": ""}
	named := map[string]int{}
	for _, r := range rows {
		if prefix, ok := prefixes[r.DSO]; ok && r.Symbol != "" && strings.Contains(r.Symbol, prefix) {
			named[r.DSO]++
		}
		if r.Mode == "kernel" && r.Symbol != "" {
			t.Fatalf("%s was named from the wrong kernel", r.Symbol)
		}
		var h uint64
		for _, name := range r.Stack {
			n := fnv.New64a()
			n.Write([]byte(name))
			h = (h ^ n.Sum64()) * 0x9e3779b97f4a7c15
			h ^= h >> 32
		}
		if int64(h) != r.StackHash {
			t.Fatalf("the hash of %q is %d, and the documented one %d", r.Stack, r.StackHash, int64(h))
		}
	}
	for dso := range prefixes {
		if named[dso] < 10 {
			t.Errorf("only %d samples are named in %s", named[dso], dso)
		}
	}
}

func TestAnotherBuildIsNeverUsed(t *testing.T) {
	root := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(root, "opt/demo/bin"), 0o700))
	must(t, os.WriteFile(filepath.Join(root, "opt/demo/bin/mixer"), load(t, bundled("rootfs/opt/demo/bin/cruncher")), 0o600))
	r := run(t, "perfconv", "-q", "--to", "arrow", "--symfs", root, bundled("buildid-mmap-6.1.data"))
	for _, row := range arrowRows[row](t, r.stdout) {
		if row.Symbol != "" {
			t.Fatalf("%s in %s was named from another binary", row.Symbol, row.DSO)
		}
	}
	if !strings.Contains(r.stderr, "warning") || !strings.Contains(r.stderr, "mixer") {
		t.Errorf("no warning of the mismatch in %q", r.stderr)
	}
}

func TestPprofAgreesWithPerfReport(t *testing.T) {
	for _, name := range []string{"threads-6.1.data", "bpf-6.1.data", "kaslr-threads-6.12.data"} {
		r := corpusRecording(t, name)
		want := reportedSamples(t, r.perf, r.path, r.symbolFlags()...)
		root := filepath.Join(t.TempDir(), "root")
		must(t, os.CopyFS(root, os.DirFS(r.symfs)))
		out := produce(t, "perfconv", "--to", "pprof", "--no-inline", "--symfs", root, "--kallsyms", r.kallsyms, r.path)
		must(t, os.RemoveAll(root))
		top := testenv.Run(t, "go", "tool", "pprof", "-top", "-sample_index=samples", "-nodefraction=0", out)
		got := map[string]int{}
		for _, m := range regexp.MustCompile(`(?m)^ *(\d+) +\S+% +\S+% +\d+ +\S+%  (.*)$`).FindAllStringSubmatch(top, -1) {
			got[m[2]], _ = strconv.Atoi(m[1])
		}
		if len(want) < 20 {
			t.Fatalf("%s: perf report has only %d symbols", name, len(want))
		}
		for symbol, n := range want {
			// perf 6.12 leaves samples unnamed after their thread's EXIT.
			if got[symbol] != n && !strings.HasSuffix(symbol, "@plt") && (r.perf == "perf" || got[symbol] < n) {
				t.Errorf("%s: pprof has %d samples in %s, and perf report %d", name, got[symbol], symbol, n)
			}
		}
	}
}

func TestPprofShape(t *testing.T) {
	input := []string{"--symfs", bundled("rootfs"), bundled("group-6.1.data")}
	p, err := profile.ParseData(run(t, "perfconv", append(input, "--to", "pprof")...).stdout)
	must(t, err)
	must(t, p.CheckValid())
	var types []string
	for _, v := range p.SampleType {
		types = append(types, v.Type+"/"+v.Unit)
	}
	sameLines(t, "sample types", types, []string{"samples/count", "cpu/nanoseconds", "task-clock_samples/count", "task-clock/nanoseconds"})
	got, want := make([]int64, 4), make([]int64, 4)
	for _, s := range p.Sample {
		for i, v := range s.Value {
			got[i] += v
		}
		if len(s.Label["comm"]) != 1 || len(s.NumLabel["pid"]) != 1 || len(s.NumLabel["tid"]) != 1 {
			t.Fatalf("a sample has the labels %v and %v", s.Label, s.NumLabel)
		}
	}
	for _, r := range convert(t, input...) {
		column := map[string]int{"cpu-clock": 0, "task-clock": 2}[r.Event]
		want[column], want[column+1] = want[column]+1, want[column+1]+r.Period
	}
	if !slices.Equal(got, want) || want[0]+want[2] != 340 {
		t.Errorf("the values sum to %v, and the Arrow rows to %v", got, want)
	}
	if m := p.Mapping[0]; m.File != "/opt/demo/bin/mixer" || len(m.BuildID) != 40 || !m.HasFunctions {
		t.Errorf("the first mapping is %+v", m)
	}
	for _, l := range p.Location {
		if m := l.Mapping; m == nil || l.Address < m.Start || l.Address >= m.Limit {
			t.Fatalf("location %#x is outside its mapping %+v", l.Address, m)
		}
	}
}

func TestInfo(t *testing.T) {
	var d info.Document
	must(t, json.Unmarshal(run(t, "perfconv", "--to", "info", bundled("threads-task-6.12.data")).stdout, &d))
	if d.Version != 1 || d.Format != "directory" || !*d.Complete || d.Machine.Arch != "x86_64" || d.Machine.CPUsOnline != 8 ||
		len(d.Streams) != 8 || d.Totals.Samples != 488 || d.Events[0].Name != "cpu-clock" || d.Events[0].Attr.Frequency != 299 {
		t.Errorf("got %+v", d)
	}
}

// The input stays open until the first rows have come out of the pipeline.
func TestResultsFlowBeforeTheInputEnds(t *testing.T) {
	merge, conv := command(t, "perfmerge", "-q"), command(t, "perfconv", "-q", "--to", "arrow")
	in, err := merge.StdinPipe()
	must(t, err)
	conv.Stdin, err = merge.StdoutPipe()
	must(t, err)
	out, err := conv.StdoutPipe()
	must(t, err)
	must(t, merge.Start())
	must(t, conv.Start())
	_, err = io.Copy(in, bytes.NewReader(load(t, bundled("pipe-z-6.12.data"))))
	must(t, err)
	r, err := ipc.NewReader(out)
	must(t, err)
	if !r.Next() {
		t.Fatalf("no batch: %v", r.Err())
	}
	rows := r.Record().NumRows()
	must(t, in.Close())
	for r.Next() {
		rows += r.Record().NumRows()
	}
	must(t, conv.Wait())
	must(t, merge.Wait())
	if rows != 675 {
		t.Errorf("%d rows, want 675", rows)
	}
}
