package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/perfpipe/perfpipe/internal/testenv"
)

// scratchDir lives as long as the tests. Its bin holds the commands.
var scratchDir string

func TestMain(m *testing.M) {
	status, err := setUpAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func setUpAndRun(m *testing.M) (status int, err error) {
	if scratchDir, err = os.MkdirTemp("", "perfpipe-e2e"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratchDir)
	build := exec.Command("go", "build", "-o", binDir()+"/", "./cmd/...")
	build.Dir, build.Env = testenv.Root(), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%w\n%s", err, out)
	}
	// Neither our commands nor perf may see the user's cache or servers.
	err = errors.Join(os.Setenv("PERF_BUILDID_DIR", filepath.Join(scratchDir, "cache")), os.Unsetenv("DEBUGINFOD_URLS"))
	return m.Run(), err
}

func binDir() string { return filepath.Join(scratchDir, "bin") }

// bundled joins elem to the recordings that come with the project.
func bundled(elem ...string) string { return testenv.Root(append([]string{"testdata"}, elem...)...) }

// command prepares one of our commands. A hang fails the test.
func command(t testing.TB, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, filepath.Join(binDir(), name), args...)
}

type result struct {
	stdout []byte
	stderr string
	status int
}

// try runs one of our commands with stdout on a pipe. stdin may be nil.
func try(t testing.TB, stdin io.Reader, name string, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := command(t, name, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return result{stdout.Bytes(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// run is try for a command that must succeed.
func run(t testing.TB, name string, args ...string) result {
	t.Helper()
	r := try(t, nil, name, args...)
	if r.status != 0 {
		t.Fatalf("%s %q: exit status %d\n%s", name, args, r.status, r.stderr)
	}
	return r
}

// produce runs a command with -o and returns that file.
func produce(t testing.TB, name string, args ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out")
	run(t, name, append([]string{"-o", out}, args...)...)
	return out
}

func save(t testing.TB, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func load(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

var must = testenv.Must

// sameLines compares two long lists and shows their first difference.
func sameLines(t testing.TB, what string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Errorf("%s: item %d is\n%s\nwant\n%s", what, i, got[i], want[i])
			return
		}
	}
	if len(got) != len(want) {
		t.Errorf("%s: %d items, want %d", what, len(got), len(want))
	}
}

func mustSay(t testing.TB, stderr string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(stderr, phrase) {
			t.Errorf("stderr does not say %q:\n%s", phrase, stderr)
		}
	}
}
