package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

func pythonFile(name string) string {
	return testenv.Root("internal", "e2e", "testdata", "python", name)
}

// tableOf returns the rows of perfconv --to arrow.
func tableOf[Row any](t testing.TB, args ...string) []Row {
	t.Helper()
	return arrowRows[Row](t, run(t, "perfconv", append([]string{"--to", "arrow", "--no-inline"}, args...)...).stdout)
}

// inEveryForm writes a table as an Arrow file, a compressed Arrow stream and
// Parquet, and returns their path less the extension.
func inEveryForm(t testing.TB, args ...string) string {
	t.Helper()
	base := filepath.Join(t.TempDir(), "table")
	for _, form := range [][]string{{"-o", base + ".arrow"}, {"-o", base + ".arrows", "--compress"}, {"-o", base + ".parquet"}} {
		run(t, "perfconv", slices.Concat(form, []string{"--allow-partial"}, args)...)
	}
	return base
}

// agreedRows checks that pyarrow and DuckDB read the same from every form, and returns how many rows.
func agreedRows(t testing.TB, bases ...string) []string {
	t.Helper()
	return strings.Fields(testenv.Run(t, testenv.Python(t, "pyarrow", "duckdb"), append([]string{pythonFile("same_rows.py")}, bases...)...))
}

// duckRows returns the rows of a query, each as its values with spaces between.
func duckRows(t testing.TB, query string) []string {
	t.Helper()
	const script = `import duckdb, json, sys; json.dump([" ".join(map(str, row)) for row in duckdb.sql(sys.argv[1]).fetchall()], sys.stdout)`
	var rows []string
	must(t, json.Unmarshal([]byte(testenv.Run(t, testenv.Python(t, "duckdb"), "-c", script, query)), &rows))
	return rows
}

// wholeCorpus lists every recording, the unfinished ones too.
func wholeCorpus(t testing.TB) (paths []string) {
	for _, pattern := range []string{"recorded/*.data", "recorded/pair-*/*.data", "public/*.data", "public/perf.data.*"} {
		some, err := filepath.Glob(filepath.Join(testenv.Corpus(t), pattern))
		must(t, err)
		paths = append(paths, some...)
	}
	return paths
}

func TestParquetEqualsArrow(t *testing.T) {
	t.Parallel()
	paths, symfs := wholeCorpus(t), []string{"--symfs", testenv.Corpus(t, "recorded", "rootfs")}
	bases := []string{inEveryForm(t, slices.Concat(symfs, []string{"--frames", "--label", "run=1"}, paths)...)}
	for _, table := range []string{"threads", "mappings", "switches", "lost"} {
		bases = append(bases, inEveryForm(t, append([]string{"--table", table}, paths...)...))
	}
	bases = append(bases, inEveryForm(t, "--table", "switches", bundled("group-6.1.data")), inEveryForm(t, "--pid", "1", "--frames", bundled("group-6.1.data")))
	counts := agreedRows(t, bases...)
	if slices.Index(counts, "0") != 5 || counts[6] != "0" {
		t.Errorf("the tables have %v rows, of which only the last two should be 0", counts)
	}
	got := duckRows(t, "SELECT source, count(*) FROM '"+bases[0]+".parquet' GROUP BY source")
	for _, listed := range corpusRow.FindAllStringSubmatch(string(load(t, testenv.Corpus(t, "recorded", "README.md"))), -1) {
		path := filepath.Join(testenv.Corpus(t, "recorded"), listed[1])
		if slices.Contains(paths, path) && listed[2] != "0" && !slices.Contains(got, path+" "+listed[2]) {
			t.Errorf("%s does not have its %s rows among the others", listed[1], listed[2])
		}
	}
}

// The faults of Parquet writers show only with several row groups, large
// dictionaries, and every mixture of nulls and empty lists.
func TestLargeRandomTable(t *testing.T) {
	t.Parallel()
	const rows = 150_000
	traced, branched := synth.Attr, synth.Attr
	traced.Type, traced.SampleType = perfdata.PMUTracepoint, traced.SampleType|perfdata.SampleRaw
	branched.SampleType = branched.SampleType&^perfdata.SampleCPU | perfdata.SampleBranchStack | perfdata.SampleDataSrc | perfdata.SampleRaw
	r, random := synth.New(traced, branched), rand.New(rand.NewPCG(1, 2))
	r.Header.SetClockData(perfdata.ClockData{ClockID: 1, Wall: 1.7e18})
	r.SetTracepoints("field:u64 n; offset:0; size:8; signed:0;\nfield:char text[8]; offset:8; size:8;\nfield:__data_loc u8[] list; offset:16; size:4;")
	var sum uint64
	var time, items, branches int
	for i := range rows {
		time += 1 + random.IntN(1<<random.IntN(30))
		s := perfdata.Sample{Stamp: perfdata.Stamp{Time: uint64(time), PID: 1, TID: random.Int32N(9)}, IP: random.Uint64(), DataSrc: random.Uint64()}
		n, length, event := random.Uint64(), random.IntN(4), min(random.IntN(3)/2, i/20_000)
		s.Raw = append(fmt.Appendf(perfdata.NewWords(n), "%08d", i), 20, 0, byte(length), 0, 1, 2, 3)
		if event == 0 {
			sum, items = sum^n, items+length
		} else {
			branches += length
		}
		for range length {
			s.Branches = append(s.Branches, perfdata.NewWords(random.Uint64(), 1, random.Uint64())...)
		}
		r.AddSample(event, perfdata.ModeUser, &s)
	}
	base := inEveryForm(t, save(t, r.File(writer.Options{})))
	sameLines(t, "rows", agreedRows(t, base), []string{strconv.Itoa(rows)})
	sameLines(t, "totals", duckRows(t, fmt.Sprintf(`SELECT max(time), bit_xor(n), sum(len(list)), sum(len(branches)), count(DISTINCT text) = count(cpu),
		(SELECT count(*) FROM parquet_metadata('%[1]s') WHERE path_in_schema = 'time' AND stats_min_value IS NOT NULL) FROM '%[1]s'`, base+".parquet")),
		[]string{fmt.Sprint(time, sum, items, branches, " True 2")})
}

func TestDuckDBsTopFunctionsEqualPerfReport(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"threads-6.1.data", "rounds-6.1.data", "bpf-6.1.data"} {
		r := corpusRecording(t, name)
		out := produce(t, "perfconv", append(r.symbolFlags(), "--to", "parquet", r.path)...)
		got := duckRows(t, "SELECT symbol, count(*) FROM read_parquet('"+out+"') GROUP BY symbol")
		want := reportedSamples(t, r.perf, r.path, r.symbolFlags()...)
		if len(want) < 20 {
			t.Fatalf("%s: perf report has only %d symbols", name, len(want))
		}
		for symbol, n := range want {
			if !strings.HasSuffix(symbol, "@plt") && !slices.Contains(got, fmt.Sprint(symbol, " ", n)) {
				t.Errorf("%s: DuckDB does not have perf report's %d samples in %s", name, n, symbol)
			}
		}
	}
}

// scriptLines returns the lines of perf script that match pattern, sorted, each with single spaces.
func scriptLines(t testing.TB, perf, path, pattern string, args ...string) []string {
	t.Helper()
	var lines []string
	for _, line := range regexp.MustCompile(pattern).FindAllString(stockPerf(t, perf, "script", path, append([]string{"--ns"}, args...)...), -1) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	if slices.Sort(lines); len(lines) == 0 {
		t.Fatalf("perf script %q prints nothing like %s for %s", args, pattern, path)
	}
	return lines
}

// spelled is the counterpart of scriptLines. It leaves out the rows that spell gives no text.
func spelled[Row any](rows []Row, spell func(Row) string) (lines []string) {
	for _, r := range rows {
		if line := spell(r); line != "" {
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
	}
	slices.Sort(lines)
	return lines
}

func inSeconds(ns int64) string { return fmt.Sprintf("%d.%09d", ns/1e9, ns%1e9) }

func TestTracepointFieldsEqualPerfScript(t *testing.T) {
	t.Parallel()
	type traced struct {
		Time      int64
		Event     string
		PrevComm  string `json:"prev_comm"`
		PrevPID   int64  `json:"prev_pid"`
		PrevPrio  int64  `json:"prev_prio"`
		PrevState int64  `json:"prev_state"`
		NextComm  string `json:"next_comm"`
		NextPID   int64  `json:"next_pid"`
		NextPrio  int64  `json:"next_prio"`
		WokenComm string `json:"sched_wakeup_comm"`
		WokenPID  int64  `json:"sched_wakeup_pid"`
		TargetCPU int64  `json:"target_cpu"`
		OpenMode  uint64 `json:"sys_enter_openat_mode"`
		VCPU      int64  `json:"vcpu_id"`

		Prio                      int64
		DFD, Filename, Flags, RIP uint64
	}
	states := map[int64]string{0: "R", 1: "S", 2: "D", 4: "T", 8: "t", 16: "X", 32: "Z", 64: "P", 128: "I", 256: "R+"}
	spell := func(r traced) string {
		head := inSeconds(r.Time) + ": " + r.Event + ": "
		switch r.Event {
		case "sched:sched_switch":
			return head + fmt.Sprintf("prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%s ==> next_comm=%s next_pid=%d next_prio=%d",
				r.PrevComm, r.PrevPID, r.PrevPrio, states[r.PrevState], r.NextComm, r.NextPID, r.NextPrio)
		case "sched:sched_wakeup":
			return head + fmt.Sprintf("comm=%s pid=%d prio=%d target_cpu=%03d", r.WokenComm, r.WokenPID, r.Prio, r.TargetCPU)
		case "syscalls:sys_enter_openat":
			return head + fmt.Sprintf("dfd: 0x%08x, filename: 0x%08x, flags: 0x%08x, mode: 0x%08x", r.DFD, r.Filename, r.Flags, r.OpenMode)
		case "kvm:kvm_entry":
			return head + fmt.Sprintf("vcpu %d, rip %#x", r.VCPU, r.RIP)
		}
		return ""
	}
	for _, name := range []string{
		"tracepoints-6.1.data", "tracepoints-6.12.data", "tracepoints-pipe-6.1.data", "tracepoints-pipe-6.12.data",
		"threads-tracepoints-6.1.data", "pair-threads-6.12/host.data",
	} {
		r := corpusRecording(t, name)
		want := scriptLines(t, r.perf, r.path, `\d+\.\d+: +(?:(?:sched|syscalls):.*|kvm:kvm_entry: vcpu \d+, rip \w+)`, "-F", "time,event,trace")
		sameLines(t, name, spelled(tableOf[traced](t, r.path), spell), want)
	}
}

func TestBranchesEqualPerfScript(t *testing.T) {
	t.Parallel()
	type branched struct {
		TID      int64
		Branches []struct {
			From          uint64 `json:"from_ip"`
			To            uint64 `json:"to_ip"`
			InTransaction bool   `json:"in_transaction"`
			Mispredicted  *bool
			Abort         bool
			Cycles        int
			Type          string
		}
	}
	letter := func(set bool, text string) string { return map[bool]string{true: text, false: "-"}[set] }
	for _, name := range []string{"perf.data.branch-4.14", "perf.data.branch_stack_hw_index", "perf.data.raw_callgraph_branch-3.4"} {
		path := testenv.Corpus(t, "public", name)
		sameLines(t, name, spelled(tableOf[branched](t, path), func(r branched) string {
			text := fmt.Sprint(r.TID)
			for _, b := range r.Branches {
				guess := letter(b.Mispredicted != nil, "P")
				if b.Mispredicted != nil && *b.Mispredicted {
					guess = "M"
				}
				text += fmt.Sprintf(" %#x/%#x/%s/%s/%s/%d/%s/-", b.From, b.To, guess, letter(b.InTransaction, "X"), letter(b.Abort, "A"), b.Cycles, strings.ToUpper(b.Type))
			}
			return text
		}), scriptLines(t, "perf-6.12", path, `.+`, "-G", "-F", "tid,brstack"))
	}
}

func TestMemoryFieldsEqualPerfScript(t *testing.T) {
	t.Parallel()
	type access struct {
		Addr, Weight, Weight2, Weight3 uint64

		Phys     uint64 `json:"phys_addr"`
		DataPage int    `json:"data_page_size"`
		CodePage int    `json:"code_page_size"`
		Cgroup   string
		Src      struct {
			Op, Level, Snoop, TLB string
			Hit, Locked           bool
			TLBHit                bool `json:"tlb_hit"`
			Raw                   uint64
		} `json:"data_src"`
	}
	path, hit := testenv.Corpus(t, "public", "perf.data.weight_struct"), map[bool]string{true: "hit", false: "miss"}
	perfs := strings.NewReplacer("LFB", "LFB/MAB", "|", " or ", "none", "None", "false", "No", "true", "Yes", "load", "LOAD", "store", "STORE")
	word := func(v any) string { return perfs.Replace(fmt.Sprint(v)) }
	sameLines(t, "weights", spelled(tableOf[access](t, path), func(r access) string {
		if s := r.Src; s.Op == "load" {
			return fmt.Sprintf("%x %x |OP LOAD|LVL %s %s|SNP %s|TLB %s %s|LCK %s|BLK N/A %d %d %d",
				r.Addr, s.Raw, word(s.Level), hit[s.Hit], word(s.Snoop), word(s.TLB), hit[s.TLBHit], word(s.Locked), r.Weight, r.Weight2, r.Weight3)
		}
		return ""
	}), scriptLines(t, "perf-6.12", path, `.*OP LOAD.*`, "-F", "addr,data_src,weight,ins_lat,retire_lat"))

	r, sizes := corpusRecording(t, "page-faults-6.12.data"), map[int]string{0: "N/A", 4 << 10: "4K", 2 << 20: "2M"}
	sameLines(t, "pages", spelled(tableOf[access](t, r.path), func(r access) string {
		return fmt.Sprintf("%x %x %s %s", r.Addr, r.Phys, sizes[r.DataPage], sizes[r.CodePage])
	}), scriptLines(t, r.perf, r.path, `.+`, "-F", "addr,phys_addr,data_page_size,code_page_size"))

	cgroups := map[string]int{}
	for _, r := range tableOf[access](t, corpusRecording(t, "switch-ns-cgroup-6.12.data").path) {
		cgroups[r.Cgroup]++
	}
	if got := fmt.Sprint(cgroups); got != "map[/:690 /demo/a:192 /demo/b:155]" {
		t.Errorf("the samples by cgroup are %s", got)
	}
}

func TestOtherTablesEqualPerfScript(t *testing.T) {
	t.Parallel()
	type record struct {
		Time, PID, TID, CPU, Count       int64
		Comm, Direction, Kind, DSO, Prot string
		Preempted, Exec                  bool
		Address, Size                    uint64

		OtherPID int64 `json:"other_pid"`
		OtherTID int64 `json:"other_tid"`
		EndTime  int64 `json:"end_time"`
		Until    int64 `json:"until_time"`
	}
	head := func(r record) string {
		return fmt.Sprintf("%d/%d [%03d] %s: PERF_RECORD_", r.PID, r.TID, r.CPU, inSeconds(r.Time))
	}
	compare := func(table, name, pattern, show, fields string, spell func(record) string) {
		r := corpusRecording(t, name)
		sameLines(t, table, spelled(tableOf[record](t, "--table", table, r.path), spell), scriptLines(t, r.perf, r.path, pattern, show, "-F", fields))
	}
	only := func(wanted bool, text string) string { return map[bool]string{true: text}[wanted] }
	compare("switches", "switch-ns-cgroup-6.12.data", `.*_SWITCH.*`, "--show-switch-events", "pid,tid,cpu,time", func(r record) string {
		return head(r) + fmt.Sprintf("SWITCH_CPU_WIDE %s %s %s pid/tid: %d/%d", strings.ToUpper(r.Direction), only(r.Preempted, "preempt"),
			map[string]string{"in": "prev", "out": "next"}[r.Direction], r.OtherPID, r.OtherTID)
	})
	compare("lost", "lost-6.12.data", `.*_LOST lost.*`, "--show-lost-events", "pid,tid,cpu,time", func(r record) string {
		return only(r.Kind == "overflow", head(r)+fmt.Sprint("LOST lost ", r.Count))
	})
	compare("mappings", "rounds-6.1.data", `\S+ PERF_RECORD_MMAP2 \S+ \S+`, "--show-mmap-events", "time", func(r record) string {
		return only(r.Prot != "", fmt.Sprintf("%s: PERF_RECORD_MMAP2 %d/%d: [%#x(%#x)", inSeconds(r.Time), r.PID, r.TID, r.Address, r.Size))
	})
	compare("mappings", "rounds-6.1.data", `r-xp .*`, "--show-mmap-events", "time", func(r record) string { return only(r.Prot == "r-xp", r.Prot+" "+r.DSO) })
	compare("threads", "rounds-6.1.data", `\S+ PERF_RECORD_COMM exec.*`, "--show-task-events", "time", func(r record) string {
		return only(r.Exec, fmt.Sprintf("%s: PERF_RECORD_COMM exec: %s:%d/%d", inSeconds(r.Time), r.Comm, r.PID, r.TID))
	})
	compare("threads", "rounds-6.1.data", `\S+ PERF_RECORD_EXIT\(\S+?\)`, "--show-task-events", "time", func(r record) string {
		return only(r.EndTime != 0 && r.Until == r.EndTime, fmt.Sprintf("%s: PERF_RECORD_EXIT(%d:%d)", inSeconds(r.EndTime), r.PID, r.TID))
	})
}

// Every sample's thread is in the threads table once, under the name it had then.
func TestSamplesJoinThreads(t *testing.T) {
	t.Parallel()
	inputs := append([]string{"--to", "parquet", "--no-inline", "--allow-partial"}, wholeCorpus(t)...)
	samples, threads := produce(t, "perfconv", inputs...), produce(t, "perfconv", append(inputs, "--table", "threads")...)
	sameLines(t, "samples with no thread", duckRows(t, fmt.Sprintf(`SELECT source, tid, comm, time FROM read_parquet('%s') s
		WHERE tid > 0 AND machine_pid IS NULL AND NOT EXISTS (FROM read_parquet('%s') t WHERE (t.source, t.tid, t.comm) = (s.source, s.tid, s.comm)
			AND coalesce(t.time <= s.time, true) AND coalesce(s.time <= t.until_time OR t.until_time = t.end_time, true)) LIMIT 5`, samples, threads)), nil)
}

func TestFramesDescribeTheStack(t *testing.T) {
	t.Parallel()
	type framed struct {
		row
		Frames []struct {
			Function, Binary, File string
			Address                uint64
			Offset                 uint64 `json:"file_offset"`
			Line                   int
			Inlined                bool
		}
	}
	r := corpusRecording(t, "rounds-6.1.data")
	rows := arrowRows[framed](t, run(t, "perfconv", "--to", "arrow", "--frames", "--symfs", r.symfs, r.path).stdout)
	places, inlined := map[uint64]string{}, 0
	for _, r := range rows {
		if len(r.Frames) != len(r.Stack) || r.Frames[0].Address != r.IP || r.Frames[0].Binary != r.DSO {
			t.Fatalf("the frames do not fit %+v", r)
		}
		place := ""
		for i, f := range r.Frames {
			if f.Function != r.Stack[i] && (f.Function != "" || !strings.HasPrefix(r.Stack[i], "[")) {
				t.Fatalf("frame %d of %q is %+v", i, r.Stack, f)
			}
			if f.Address == r.IP && r.DSO == "/opt/demo/bin/mixer" && f.Line > 0 && (i == 0 || r.Frames[i-1].Inlined) {
				place += fmt.Sprintf("%s:%d\n", f.File, f.Line)
				places[f.Offset], inlined = place, inlined+min(i, 1)
			}
		}
	}
	if len(places) < 5 || inlined == 0 {
		t.Fatalf("only %d places have lines, and %d frames are inlined", len(places), inlined)
	}
	args, want := []string{"-i", "-e", filepath.Join(r.symfs, "opt/demo/bin/mixer")}, ""
	for offset, place := range places { // its offsets are its addresses
		args, want = append(args, fmt.Sprintf("%#x", offset)), want+place
	}
	theirs := regexp.MustCompile(` \(discriminator \d+\)`).ReplaceAllString(testenv.Run(t, "addr2line", args...), "")
	sameLines(t, "lines", strings.Split(want, "\n"), strings.Split(theirs, "\n"))
}
