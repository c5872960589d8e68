package buildid

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/perfpipe/perfpipe/internal/testenv"
)

func TestReadFileRefusesFIFO(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadFile(path); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("error = %v", err)
	}
}

func TestAddDoesNotFollowLinksOut(t *testing.T) {
	c, outside := Cache{Dir: t.TempDir()}, t.TempDir()
	if err := os.Symlink(outside, filepath.Join(c.Dir, "link")); err != nil {
		t.Fatal(err)
	}
	if err := c.Add(someID, "/link/a", ELF, strings.NewReader("a")); err == nil || len(filesIn(t, outside)) > 0 {
		t.Errorf("error = %v, and outside are %q", err, filesIn(t, outside))
	}
}

func TestFindInPerfsCache(t *testing.T) {
	file, c := testenv.Tool(t, "sh"), Cache{Dir: t.TempDir()}
	want, err := ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	testenv.Output(t, exec.Command(testenv.Tool(t, "perf"), "--buildid-dir", c.Dir, "buildid-cache", "--add", file))
	path, _ := c.Find(want, ELF)
	if got, err := ReadFile(path); got != want {
		t.Errorf("found %q, with the id %q (%v)", path, got, err)
	}
}
