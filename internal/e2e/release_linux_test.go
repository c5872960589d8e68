package e2e

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/testenv"
)

func TestAnUnpackedArchiveRunsTheMainJob(t *testing.T) {
	dir := t.TempDir()
	release := exec.Command("go", "run", "./internal/release", "-o", dir, "-version", "v9.9.9", "-platforms", "linux/"+runtime.GOARCH)
	release.Dir = testenv.Root()
	archive := strings.TrimSpace(testenv.Output(t, release))
	testenv.Run(t, "tar", "-xf", archive, "-C", dir, "--strip-components=1")

	binary, err := elf.Open(filepath.Join(dir, "bin", "perfrecord"))
	must(t, err)
	if binary.Section(".interp") != nil {
		t.Error("the commands are not static")
	}
	must(t, binary.Close())

	job := exec.Command(testenv.Tool(t, "bash"), "-ec", `
		bin/perfmerge -N "$1" | bin/perfinject | bin/perfconv --to folded --symfs "$2"
		bin/perfmerge --version
		. share/bash-completion/completions/perfconv; _perfconv perfconv --symf; echo "completes ${COMPREPLY[*]}"
		cat share/man/man1/perfrecord.1 share/zsh/site-functions/_perfinject share/fish/vendor_completions.d/perfmerge.fish
		ls share/doc/perfpipe/licenses/github.com/klauspost/compress`,
		"-", bundled("threads-z-6.12.data"), bundled("rootfs"))
	job.Dir, job.Env = dir, []string{"PATH=/usr/bin:/bin", "HOME=" + dir}
	out := testenv.Output(t, job)
	for _, want := range []string{"mixer", "v9.9.9", "completes --symfs\n", `\fB\-\-call\-graph\fR`, "'*--guest[", "complete -c perfmerge", "LICENSE"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in the output", want)
		}
	}
}
