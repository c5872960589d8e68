package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

// sparkShell returns a function that runs a script in dir, with our commands,
// Python and Spark on PATH. Spark listens on the loopback address only.
func sparkShell(t testing.TB, dir, master string) func(script string) string {
	python, conf := testenv.Python(t, "pyspark", "pyarrow", "duckdb", "pandas"), t.TempDir()
	settings := "spark.master " + master + "\nspark.ui.enabled false\nspark.ui.showConsoleProgress false\nspark.sql.shuffle.partitions 1\n"
	must(t, os.WriteFile(filepath.Join(conf, "spark-defaults.conf"), []byte(settings), 0o600))
	return func(script string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
		cmd.Dir, cmd.Env = dir, append(os.Environ(),
			"PATH="+strings.Join([]string{binDir(), filepath.Dir(python), os.Getenv("PATH"), "/usr/share/perl5/Devel/NYTProf"}, ":"),
			"PYSPARK_PYTHON="+python, "SPARK_CONF_DIR="+conf, "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_DIRS="+conf, "PYTHONDONTWRITEBYTECODE=1",
			"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC") // for short runs
		return testenv.Output(t, cmd)
	}
}

// aroundMidnight is a recording of two days, on a host whose name is no file name.
func aroundMidnight() []byte {
	r := synth.New()
	r.Header.SetText(perfdata.FeatureHostname, "../a=b/é")
	r.Header.SetClockData(perfdata.ClockData{ClockID: 1, Wall: 20000 * 86400e9, Time: 5e9})
	for second := range uint64(10) {
		r.Sample((second+1)*1e9, 1, 1)
	}
	return r.File(writer.Options{})
}

func TestSparkEqualsOnePerfconv(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	shell := sparkShell(t, dir, "local-cluster[2,1,1024]")
	paths, err := filepath.Glob(filepath.Join(testenv.Corpus(t, "recorded"), "[pt]*.data"))
	must(t, err)
	whole := load(t, bundled("rounds-z-6.12.data"))
	cut, junk, midnight, gone := save(t, whole[:len(whole)/2]), save(t, []byte("junk")), save(t, aroundMidnight()), save(t, whole)
	paths = append(paths, cut, junk, midnight, gone)
	if len(paths) < 22 {
		t.Fatalf("only %d recordings", len(paths))
	}
	flags := []string{"--frames", "--symfs", testenv.Corpus(t, "recorded", "rootfs")}
	const totals = `SELECT replace(source, 'file://', ''), host, event, count(*), sum(period), sum(time), sum(stack_hash), count(symbol),
		sum(len(frames)), count(prev_comm), bit_xor(addr) FROM %s GROUP BY ALL ORDER BY ALL`
	dataset := fmt.Sprintf("read_parquet('%s/fleet/*/*/*.parquet', hive_partitioning = true, union_by_name = true)", dir)
	want := func() []string {
		return duckRows(t, fmt.Sprintf(totals, "read_parquet('"+produce(t, "perfconv", slices.Concat(flags, paths, []string{"--to", "parquet", "--allow-partial"})...)+"')"))
	}
	submit := func(summary string, want []string) {
		t.Helper()
		list := strings.Replace(strings.Join(paths, "\n"), midnight, "file://"+midnight, 1)
		out := shell(fmt.Sprintf("spark-submit %s -o fleet --list %s %s -- %s",
			testenv.Root("spark", "perfpipe_spark.py"), save(t, []byte(list)), paths[0], strings.Join(flags, " ")))
		if !strings.Contains(out, summary) {
			t.Errorf("the summary lacks %q:\n%s", summary, out)
		}
		sameLines(t, "totals", duckRows(t, fmt.Sprintf(totals, dataset)), want)
	}
	submit(fmt.Sprintf("%d complete, 1 damaged, 1 failed; 0 were", len(paths)-2), want())
	sameLines(t, "report", duckRows(t, "SELECT source, status, len(problems) > 0 FROM '"+dir+"/fleet/_report/*.json' WHERE status != 'complete' ORDER BY status"),
		[]string{cut + " damaged True", junk + " failed True"})
	sameLines(t, "days", duckRows(t, "SELECT day, count(*) FROM "+dataset+" WHERE host != 'rig' GROUP BY day ORDER BY day"), []string{"2024-10-03 4", "2024-10-04 6"})

	// The whole copy names its host, so its rows move to another partition.
	must(t, os.WriteFile(cut, whole, 0o600))
	again := want()
	must(t, os.Remove(gone))
	submit(fmt.Sprintf("%d complete, 0 damaged, 1 failed; %d were", len(paths)-1, len(paths)-2), again)
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	dir, page := t.TempDir(), testenv.Root("docs", "recipes.md")
	shell := sparkShell(t, dir, "local[1]")
	r, symfs := corpusRecording(t, "switch-ns-cgroup-6.12.data"), testenv.Corpus(t, "recorded", "rootfs")
	for name, path := range map[string]string{
		"perf.data": r.path, "before.data": bundled("buildid-mmap-6.1.data"), "after.data": bundled("threads-z-6.12.data"),
		"host.data": corpusRecording(t, "pair-clockid-6.1/host.data").path, "guest.data": corpusRecording(t, "pair-clockid-6.1/guest-sideband.data").path,
		"perfpipe_spark.py": testenv.Root("spark", "perfpipe_spark.py"), "recordings.txt": save(t, []byte("before.data\nafter.data\n")),
	} {
		must(t, os.Symlink(path, filepath.Join(dir, name)))
	}
	// The binaries are not at their recorded paths here.
	script := fmt.Sprintf("perfconv() { command perfconv --symfs %s \"$@\"; }\n", symfs)
	script += "flamegraph.pl() { perl \"$(type -P flamegraph.pl)\"; }\n"
	if shell("type -P flamegraph.pl || true") == "" {
		testenv.Missing(t, "flamegraph.pl is not installed (Debian has it in libdevel-nytprof-perl)")
	}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(load(t, page)), -1) {
		script += block[1]
	}
	shell(script)
	if svg := string(load(t, filepath.Join(dir, "flame.svg"))); !strings.Contains(svg, "all (1,037 samples") || !strings.Contains(svg, "scramble_many") {
		t.Error("the flame graph does not show all of the samples, with names")
	}
	var results map[string][][]any
	decoder := json.NewDecoder(strings.NewReader(shell("$PYSPARK_PYTHON " + pythonFile("recipes.py") + " " + page)))
	decoder.UseNumber()
	must(t, decoder.Decode(&results))
	if len(results) != 6 {
		t.Errorf("%d recipes were run", len(results))
	}
	// sum adds up the last column of the rows that start with prefix.
	sum := func(recipe, prefix string) (total int64) {
		for _, row := range results[recipe] {
			var n int64
			if _, err := fmt.Sscan(fmt.Sprint(row[len(row)-1]), &n); err == nil && strings.HasPrefix(fmt.Sprintln(row...), prefix) {
				total += n
			}
		}
		return total
	}
	periods := func(path string, counts func(row) bool) (total int64) {
		for _, r := range tableOf[row](t, "--symfs", symfs, filepath.Join(dir, path)) {
			if counts(r) {
				total += r.Period
			}
		}
		return total
	}
	hashing := func(r row) bool { return r.Symbol == "hash_block" }
	for what, pair := range map[string][2]int64{
		"top":        {sum("Top functions", "hash_block "), int64(reportedSamples(t, r.perf, r.path, "--symfs", symfs)["hash_block"])},
		"over time":  {sum("CPU per thread over time", ""), periods("perf.data", func(row) bool { return true })},
		"difference": {sum("The difference between two runs", "hash_block "), periods("after.data", hashing) - periods("before.data", hashing)},
		"off CPU":    {sum("Time off CPU", ""), timeOffCPU(t, r)},
		"guest":      {sum("Host against guest", "316 guest-user "), periods("host.data", func(r row) bool { return r.Mode == "guest-user" })},
		"fleet":      {sum("A fleet on Spark", ""), 485 + 2190},
	} {
		if pair[0] != pair[1] || pair[0] == 0 {
			t.Errorf("%s: the recipe gives %d, want %d", what, pair[0], pair[1])
		}
	}
	if sum("Host against guest", "316 guest-user mix-") == 0 {
		t.Errorf("the guest's threads are missing from %v", results["Host against guest"])
	}
}

// timeOffCPU adds up the gaps between perf script's switches out and in.
func timeOffCPU(t testing.TB, r recording) (total int64) {
	left := map[int]int64{}
	for line := range strings.Lines(stockPerf(t, r.perf, "script", r.path, "--ns", "--show-switch-events", "-F", "tid,time")) {
		var tid int
		var whole, nanoseconds int64
		var direction string
		if _, err := fmt.Sscanf(line, "%d %d.%d: PERF_RECORD_SWITCH_CPU_WIDE %s", &tid, &whole, &nanoseconds, &direction); err != nil || tid <= 0 {
			continue
		}
		now, since := whole*1e9+nanoseconds, left[tid]
		if left[tid] = 0; direction == "OUT" {
			left[tid] = now
		} else if since != 0 {
			total += now - since
		}
	}
	return total
}
