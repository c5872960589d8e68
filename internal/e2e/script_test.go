package e2e

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestScripts(t *testing.T) { runScripts(t, "testdata/script") }

// The scripts see the commands on PATH and the bundled recordings in $DATA.
func runScripts(t *testing.T, dir string) {
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", binDir()+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("DATA", bundled())
			env.Setenv("HOME", env.WorkDir)
			return nil
		},
	})
}
