package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/perfpipe/perfpipe/internal/testenv"
)

var unpackCorpus sync.Once

// prepared joins elem to the corpus's unpacked parts: kallsyms files, archives and the guestmount.
func prepared(t testing.TB, elem ...string) string {
	t.Helper()
	script, dir := testenv.Corpus(t, "recorded", "prepare.sh"), filepath.Join(scratchDir, "prepared")
	testenv.Tool(t, "zstd")
	unpackCorpus.Do(func() { testenv.Output(t, exec.Command("sh", script, dir)) })
	return filepath.Join(append([]string{dir}, elem...)...)
}

// A recording is one of the corpus's own.
type recording struct {
	name, path string
	perf       string // the stock perf that wrote it
	samples    int    // as perf counts them
	kallsyms   string
	symfs      string
}

func (r recording) symbolFlags() []string {
	return []string{"--symfs", r.symfs, "--kallsyms", r.kallsyms}
}

// corpusRecording finds a recording by its name in the corpus's README.
func corpusRecording(t testing.TB, name string) recording {
	t.Helper()
	r := recording{name: name, path: filepath.Join(testenv.Corpus(t, "recorded"), name), perf: "perf", symfs: testenv.Corpus(t, "recorded", "rootfs")}
	if _, err := os.Stat(r.path); err != nil {
		r.path = prepared(t, name)
	}
	if strings.Contains(name, "6.12") {
		r.perf = "perf-6.12"
	}
	kernel := "6.12-nokaslr"
	switch {
	case strings.HasPrefix(name, "kaslr"):
		kernel = "6.12-kaslr"
	case strings.Contains(name, "/guest"):
		kernel = "6.1-guest"
	case strings.HasPrefix(name, "pair"):
		kernel = "6.12-kvm-host"
	}
	r.kallsyms = prepared(t, kernel+".kallsyms")
	return r
}

var corpusRow = regexp.MustCompile("(?m)^\\| `([^`]+)` \\| 6\\.12? \\| `perf [^`]+` \\| (\\d+) \\|")

// eachRecording runs a parallel subtest for every finished recording that the corpus's README lists.
func eachRecording(t *testing.T, test func(*testing.T, recording)) {
	rows := corpusRow.FindAllStringSubmatch(string(load(t, testenv.Corpus(t, "recorded", "README.md"))), -1)
	if len(rows) < 50 {
		t.Fatalf("found only %d recordings in the corpus's README", len(rows))
	}
	for _, row := range rows {
		r := corpusRecording(t, row[1])
		r.samples, _ = strconv.Atoi(row[2])
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			test(t, r)
		})
	}
}
