//go:build linux

package recorder_test

import (
	"testing"

	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/reader"
)

// The examples have no Output, which would fail where perf events are not allowed.
func TestExamples(t *testing.T) {
	testenv.PerfEvents(t)
	t.Chdir(t.TempDir())
	for dir, example := range map[string]func(){"run": Example, "flight": ExampleRecorder_Rotate} {
		example()
		r, err := reader.Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		if err := r.Close(); err != nil || len(r.Session.Events) == 0 {
			t.Errorf("%s: %d events, %v", dir, len(r.Session.Events), err)
		}
	}
}
