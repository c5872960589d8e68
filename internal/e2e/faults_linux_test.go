package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

// inShell runs a command as "$@" of a bash script, in dir.
func inShell(t *testing.T, dir, script, name string, args ...string) (status int, stderr string) {
	cmd := command(t, name, args...)
	cmd.Path, cmd.Dir = testenv.Tool(t, "bash"), dir
	cmd.Args = append([]string{"bash", "-c", script, "-"}, cmd.Args...)
	var text bytes.Buffer
	cmd.Stderr = &text
	_ = cmd.Run() // the status says it
	return cmd.ProcessState.ExitCode(), text.String()
}

func filesUnder(t *testing.T, dir string) (files []string) {
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, strings.TrimPrefix(path, dir+"/"))
		}
		return err
	}))
	return files
}

func TestManyStreamsUnderTheUsualLimitOfOpenFiles(t *testing.T) {
	t.Parallel()
	const streams = 1024
	dir, head := t.TempDir(), synth.New()
	head.Header.Set(perfdata.FeatureDirFormat, perfdata.NewWords(1))
	head.Comm(0, 1, "wide")
	must(t, os.WriteFile(filepath.Join(dir, "data"), head.File(writer.Options{}), 0o400))
	for n := range uint64(streams) {
		r := synth.New()
		r.Sample(1+n, 1, 0x10)
		r.Sample(5000-n, 1, 0x20)
		must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("data.", n)), r.Bare(), 0o400))
	}
	eachFilter(t, func(t *testing.T, name string, args []string) {
		status, stderr := inShell(t, t.TempDir(), `ulimit -n 1024 && "$@" -o out`, name, append(args, dir)...)
		if status != 0 || !strings.Contains(stderr, fmt.Sprint(2*streams, " samples")) {
			t.Errorf("exit status %d: %s", status, stderr)
		}
	})
}

func TestFIFOsAreInputs(t *testing.T) {
	t.Parallel()
	eachFilter(t, func(t *testing.T, name string, args []string) {
		script := fmt.Sprintf(`mkfifo fifo; cat %q > fifo & "$@" -o a fifo && "$@" -o b <(cat %q)`, bundled("pipe-z-6.12.data"), bundled("buildid-mmap-6.1.data"))
		if status, stderr := inShell(t, t.TempDir(), script, name, args...); status != 0 || !strings.Contains(stderr, "485 samples") {
			t.Errorf("exit status %d: %s", status, stderr)
		}
	})
}

func TestAFailedWriteExits1AndLeavesNothing(t *testing.T) {
	t.Parallel()
	eachFilter(t, func(t *testing.T, name string, args []string) {
		for script, message := range map[string]string{
			`"$@" > /dev/full`: "no space left", `"$@" -o /dev/full`: "no space left", `ulimit -f 1; "$@" -o out`: "file too large",
		} {
			dir := t.TempDir()
			status, stderr := inShell(t, dir, script, name, append(args, bundled("threads-z-6.12.data"))...)
			if status != cli.ExitFailed || !strings.Contains(stderr, message) || len(filesUnder(t, dir)) > 0 {
				t.Errorf("%s: exit status %d leaves %v: %s", script, status, filesUnder(t, dir), stderr)
			}
		}
	})
}

// dieOf checks that a running command ends by the signal, and leaves no file under dir.
func dieOf(t *testing.T, cmd *exec.Cmd, s syscall.Signal, dir string) {
	t.Helper()
	must(t, cmd.Process.Signal(s))
	_ = cmd.Wait() // the status says it
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != s || len(filesUnder(t, dir)) > 0 {
		t.Errorf("after %v: %v, and the files %v", s, cmd.ProcessState, filesUnder(t, dir))
	}
}

func TestSignalsLeaveNoFile(t *testing.T) {
	t.Parallel()
	r := synth.New()
	for i := range uint64(20_000) { // more than a pipe holds, so the command is reading when it is all written
		r.Sample(1+i, 1, 0x10)
	}
	inputs := map[syscall.Signal][]byte{syscall.SIGINT: r.Pipe(writer.Options{}), syscall.SIGTERM: r.File(writer.Options{})}
	eachFilter(t, func(t *testing.T, name string, args []string) {
		for s, input := range inputs {
			dir := t.TempDir()
			cmd := command(t, name, append(args, "-o", filepath.Join(dir, "out"))...)
			cmd.Env = append(os.Environ(), "TMPDIR="+dir)
			stdin, err := cmd.StdinPipe()
			must(t, err)
			must(t, cmd.Start())
			_, err = stdin.Write(input)
			must(t, err)
			dieOf(t, cmd, s, dir)
		}
	})
}

func TestASignalDuringADownloadLeavesNoFile(t *testing.T) {
	t.Parallel()
	sent := make(chan struct{}, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(make([]byte, 32<<20)) // more than the sockets hold, so some of it is in a file
		sent <- struct{}{}
		<-r.Context().Done()
	}))
	defer server.Close()
	dir := t.TempDir()
	cmd := command(t, "perfconv", "--to", "folded", "--buildid-dir", dir, "--symfs", dir, bundled("buildid-mmap-6.1.data"))
	cmd.Env = append(os.Environ(), "DEBUGINFOD_URLS="+server.URL, "DEBUGINFOD_CACHE_PATH="+dir)
	must(t, cmd.Start())
	if <-sent; len(filesUnder(t, dir)) == 0 {
		t.Error("no download is under way")
	}
	dieOf(t, cmd, syscall.SIGTERM, dir)
}

func TestPathsInARecordingStayInsideTheRoots(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	root, secret := filepath.Join(outside, "root"), filepath.Join(outside, "secret")
	must(t, os.MkdirAll(filepath.Join(root, "tmp"), 0o700))
	must(t, os.WriteFile(secret, load(t, bundled("rootfs", "opt", "demo", "bin", "mixer")), 0o600))
	must(t, os.Symlink(secret, filepath.Join(root, "absolute")))
	must(t, os.Symlink("../secret", filepath.Join(root, "relative")))
	for _, name := range []string{"fifo", "jit-1.dump", "tmp/perf-1.map"} {
		must(t, syscall.Mkfifo(filepath.Join(root, name), 0o600))
	}
	r := synth.New()
	for i, path := range []string{"/../secret", "../secret", "/absolute", "/relative", secret, "/fifo", "/jit-1.dump", "//anon"} {
		start := uint64(i+1) << 20
		r.Mmap(0, 1, start, 1<<20, path)
		for offset := uint64(0x1000); offset < 0x2000; offset += 0x100 {
			r.Sample(start+offset, 1, start+offset)
		}
	}
	path, before := save(t, r.File(writer.Options{})), filesUnder(t, outside)
	if control := run(t, "perfconv", "--to", "folded", "--symfs", outside, path); !bytes.Contains(control.stdout, []byte("main")) {
		t.Fatalf("the binary gives no name even where it may be read: %s", control.stdout)
	}
	cache := t.TempDir()
	run(t, "perfinject", "--buildid-all", "--jit", "--symfs", root, "--buildid-dir", cache, path)
	names := run(t, "perfconv", "--to", "folded", "--symfs", root, path).stdout
	if bytes.Contains(names, []byte("main")) || len(filesUnder(t, cache)) > 0 || !slices.Equal(filesUnder(t, outside), before) {
		t.Errorf("the cache has %v, and the names are\n%s", filesUnder(t, cache), names)
	}
}
