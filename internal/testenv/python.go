package testenv

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

var importable sync.Map // the modules' names, joined, to a bool

// Python returns an interpreter that can import modules: $PERFPIPE_PYTHON, or python3.
func Python(t testing.TB, modules ...string) string {
	t.Helper()
	python := os.Getenv("PERFPIPE_PYTHON")
	if python == "" {
		python = "python3"
	}
	python = Tool(t, python)
	names := strings.Join(modules, ", ")
	ok, tried := importable.Load(names)
	if !tried {
		ok = exec.Command(python, "-c", "import "+names).Run() == nil
		importable.Store(names, ok)
	}
	if ok != true {
		Missing(t, python+" cannot import "+names+" (set PERFPIPE_PYTHON)")
	}
	return python
}
