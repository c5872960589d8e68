package e2e

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The scripts see the commands on PATH and the bundled recordings in $DATA.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", binDir()+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("DATA", bundled())
			env.Setenv("HOME", env.WorkDir)
			return nil
		},
	})
}
