package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/testenv"
)

// stockPerf runs a perf subcommand on a recording. A pipe-format one goes in
// through stdin, where perf is at its most particular.
func stockPerf(t testing.TB, perf, subcommand, path string, args ...string) string {
	t.Helper()
	cmd := exec.Command(testenv.Tool(t, perf), append([]string{subcommand, "-f", "-i", path}, args...)...)
	if data, err := os.ReadFile(path); err == nil && len(data) > 16 && data[8] == 16 {
		cmd.Args[4], cmd.Stdin = "-", strings.NewReader(string(data))
	}
	cmd.Env = append(os.Environ(), "HOME="+scratchDir)
	return testenv.Output(t, cmd)
}

// A scriptSample is one sample as perf script prints it.
type scriptSample struct {
	comm, event  string
	pid, tid     int64
	time, period int64
	frames       []scriptFrame
}

type scriptFrame struct {
	ip          uint64
	symbol, dso string
}

var (
	scriptHeading   = regexp.MustCompile(`^\s*(.*?)\s+(-?\d+)/(-?\d+)\s+(\d+)\.(\d{9}):\s+(\d+)\s+(\S+):(.*)$`)
	scriptFrameLine = regexp.MustCompile(`^\s*([0-9a-f]+) (.*) \((.*)\)$`)
)

// script returns the samples that perf script prints, by time and then by what
// else tells them apart, since ties between streams have no right order.
func script(t testing.TB, perf, path string, args ...string) []scriptSample {
	t.Helper()
	text := stockPerf(t, perf, "script", path, append([]string{"--ns", "-F", "comm,pid,tid,time,period,event,ip,sym,dso"}, args...)...)
	number := func(s string) int64 { n, _ := strconv.ParseInt(s, 10, 64); return n }
	var samples []scriptSample
	for line := range strings.SplitSeq(text, "\n") {
		if !strings.HasPrefix(line, "\t") {
			m := scriptHeading.FindStringSubmatch(line)
			if m == nil {
				continue
			}
			samples = append(samples, scriptSample{comm: m[1], pid: number(m[2]), tid: number(m[3]), time: number(m[4] + m[5]), period: number(m[6]), event: m[7]})
			line = m[8]
		}
		if m := scriptFrameLine.FindStringSubmatch(strings.Replace(line, " (inlined)", " ()", 1)); m != nil && len(samples) > 0 {
			ip, _ := strconv.ParseUint(m[1], 16, 64)
			last := &samples[len(samples)-1]
			last.frames = append(last.frames, scriptFrame{ip, withoutParameters(m[2]), m[3]})
		}
	}
	slices.SortStableFunc(samples, func(a, b scriptSample) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.tid, b.tid), cmp.Compare(a.event, b.event))
	})
	return samples
}

// withoutParameters turns run(int) const into run. Whether perf prints a C++
// function's parameters depends on the demangler that it was built with.
func withoutParameters(symbol string) string {
	bare, depth := strings.TrimSuffix(symbol, " const"), 0
	for i := len(bare) - 1; i > 0 && strings.HasSuffix(bare, ")"); i-- {
		switch bare[i] {
		case ')':
			depth++
		case '(':
			if depth--; depth == 0 {
				return bare[:i]
			}
		}
	}
	return symbol
}

func printed[T any](items []T) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = fmt.Sprintf("%+v", item)
	}
	return lines
}

// reportedSamples returns the samples of each symbol that perf report names.
func reportedSamples(t testing.TB, perf, path string, args ...string) map[string]int {
	t.Helper()
	text := stockPerf(t, perf, "report", path, append([]string{"--stdio", "--no-children", "-g", "none", "-F", "sample,sym", "-t", "\x01"}, args...)...)
	counts := map[string]int{}
	for line := range strings.SplitSeq(text, "\n") {
		count, symbol, _ := strings.Cut(line, "\x01")
		_, symbol, _ = strings.Cut(strings.TrimSpace(symbol), "] ")
		if n, err := strconv.Atoi(strings.TrimSpace(count)); err == nil && !strings.HasPrefix(symbol, "0x") {
			counts[withoutParameters(symbol)] += n
		}
	}
	return counts
}
