package e2e

import (
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/testenv"
)

// Stock perf cannot read these pipes of its own.
func TestAPipeWhoseHeaderComesLastIsRead(t *testing.T) {
	for _, flags := range []string{"--overwrite", "--tail-synthesize -z"} {
		args := append(strings.Fields("record -q -N --no-bpf-event -e cpu-clock:u -o - "+flags), workload(t, "cruncher 100")...)
		merged := try(t, strings.NewReader(testenv.Run(t, "perf", args...)), "perfmerge")
		if merged.status != 0 {
			t.Fatalf("%s: status %d: %s", flags, merged.status, merged.stderr)
		}
		out := save(t, merged.stdout)
		rows, byPerf := convert(t, out), script(t, "perf", out)
		if named := count(rows, func(r row) bool { return r.Comm == "cruncher" }); named == 0 || len(byPerf) != len(rows) {
			t.Errorf("%s: %d samples, %d of them named, and perf reads %d", flags, len(rows), named, len(byPerf))
		}
	}
}
