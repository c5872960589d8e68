// Release builds the archives of a release. It runs in the module's root, on Linux.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

var (
	outDir    = flag.String("o", "dist", "where the archives go")
	version   = flag.String("version", "devel", "the version that the commands and archives carry")
	platforms = flag.String("platforms", "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64", "what to build for")
)

// generated says where each output of a command's --generate is installed.
var generated = [][2]string{
	{"man", "share/man/man1/%s.1"},
	{"bash", "share/bash-completion/completions/%s"},
	{"zsh", "share/zsh/site-functions/_%s"},
	{"fish", "share/fish/vendor_completions.d/%s.fish"},
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	work, err := os.MkdirTemp("", "perfpipe-release")
	if err == nil {
		err = release(work)
		os.RemoveAll(work)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func release(work string) error {
	native := filepath.Join(work, "native")
	if err := build("", "", native, "./cmd/..."); err != nil {
		return err
	}
	if err := os.MkdirAll(*outDir, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, platform := range strings.Fields(*platforms) {
		goos, goarch, _ := strings.Cut(platform, "/")
		name := fmt.Sprintf("perfpipe-%s-%s-%s", *version, goos, goarch)
		stage := filepath.Join(work, goos+goarch)
		if err := install(goos, goarch, filepath.Join(stage, name), native); err != nil {
			return err
		}
		archive, extension, err := pack(stage, goos == "windows")
		if err == nil {
			err = os.WriteFile(filepath.Join(*outDir, name+extension), archive, 0o644)
		}
		if err != nil {
			return err
		}
		fmt.Println(filepath.Join(*outDir, name+extension))
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name+extension)
	}
	return os.WriteFile(filepath.Join(*outDir, "SHA256SUMS"), sums, 0o644)
}

func output(env []string, name string, args ...string) ([]byte, error) {
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmd, err)
	}
	return out, nil
}

func build(goos, goarch, dir string, packages ...string) error {
	_, err := output([]string{"CGO_ENABLED=0", "GOOS=" + goos, "GOARCH=" + goarch}, "go", slices.Concat([]string{
		"build", "-trimpath", "-ldflags", "-s -w -X github.com/perfpipe/perfpipe/internal/cli.version=" + *version, "-o", dir + "/",
	}, packages)...)
	return err
}

// install lays out one platform's files under dir as under /usr/local.
func install(goos, goarch, dir, native string) error {
	commands := []string{"perfmerge", "perfinject", "perfconv"}
	if goos == "linux" {
		commands = append(commands, "perfrecord")
	}
	for _, command := range commands {
		if err := build(goos, goarch, filepath.Join(dir, "bin"), "./cmd/"+command); err != nil {
			return err
		}
		for _, g := range generated {
			text, err := output(nil, filepath.Join(native, command), "--generate", g[0])
			if err == nil {
				err = writeFile(filepath.Join(dir, fmt.Sprintf(g[1], command)), text)
			}
			if err != nil {
				return err
			}
		}
	}
	if goos != "windows" { // the name by which pprof looks for a converter
		if err := os.Symlink("perfconv", filepath.Join(dir, "bin", "perf_to_profile")); err != nil {
			return err
		}
	}
	return installDocs(filepath.Join(dir, "share", "doc", "perfpipe"))
}

// installDocs adds the manual, and the licences of all that is linked in.
func installDocs(dir string) error {
	if err := os.CopyFS(filepath.Join(dir, "docs"), os.DirFS("docs")); err != nil {
		return err
	}
	modules, err := output(nil, "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{else}}go {{.Root}}{{end}}", "./cmd/...")
	if err != nil {
		return err
	}
	copies := map[string]string{"README.md": "README.md"}
	for line := range strings.Lines(string(modules)) {
		module, root, _ := strings.Cut(strings.TrimSpace(line), " ")
		for _, name := range []string{"LICENSE", "LICENSE.md", "LICENSE.txt", "NOTICE", "NOTICE.txt"} {
			if _, err := os.Stat(filepath.Join(root, name)); err == nil {
				copies[filepath.Join("licenses", module, name)] = filepath.Join(root, name)
			}
		}
	}
	for to, from := range copies {
		text, err := os.ReadFile(from)
		if err == nil {
			err = writeFile(filepath.Join(dir, to), text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}
