// Package testenv finds what tests need beyond Go: programs and the corpus.
// A test that lacks one skips with the reason, and fails when CI=true.
package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Missing ends a test that cannot run on this machine.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("required when CI=true: %s", reason)
	}
	t.Skip(reason)
}

// Tool returns the path of a program on PATH.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" is not installed")
	}
	return path
}

// Root joins elem to the module's root directory.
func Root(elem ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(file), "..", ".."}, elem...)...)
}

// Corpus joins elem to the corpus of real recordings: $PERFPIPE_CORPUS, or
// shared/corpus beside the checkout.
func Corpus(t testing.TB, elem ...string) string {
	t.Helper()
	dir := os.Getenv("PERFPIPE_CORPUS")
	if dir == "" {
		dir = Root("..", "shared", "corpus")
	}
	path := filepath.Join(append([]string{dir}, elem...)...)
	if _, err := os.Stat(path); err != nil {
		Missing(t, "the corpus is not here (set PERFPIPE_CORPUS): "+err.Error())
	}
	return path
}

// Run runs a program that must succeed and returns its standard output.
func Run(t testing.TB, name string, args ...string) string {
	t.Helper()
	return Output(t, exec.Command(Tool(t, name), args...))
}

// Output is Run for a prepared command.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, stderr.Bytes())
	}
	return string(out)
}

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
