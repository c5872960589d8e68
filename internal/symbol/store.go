// Package symbol names addresses in the binaries and kernels of a recording.
//
//	store, err := symbol.NewStore(symbol.Config{Inline: true})
//	…
//	defer store.Close()
//	frames := store.Binary(origin, file).Frames(ip-start+pgoff, nil)
//
// A wrong name is worse than none: a file that is known to differ from the
// recorded one is never used, and Err says why names are missing. Among
// aliases the name is the one that perf picks.
//
// Paths in a recording and the files they lead to are untrusted. Nothing is
// read outside the roots that the user gave, no open blocks, and a damaged
// file costs only its own names. docs/symbols.md has the search order.
//
// A Store and all that comes from it belong to one goroutine.
package symbol

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/perfpipe/perfpipe/internal/symbol/debuginfod"
	"github.com/perfpipe/perfpipe/internal/symbol/frame"
	"github.com/perfpipe/perfpipe/pkg/buildid"
)

// Config says where to look for symbols. Every field is optional.
type Config struct {
	Symfs      string // a root that stands in for the recorded machine's
	Kallsyms   string // the host kernel's symbols
	Vmlinux    string // the kernel's ELF image
	Guestmount string // holds each guest's root under its hypervisor's pid
	BuildIDDir string // the build-id cache, by default [buildid.DefaultDir]

	Inline bool             // find inlined frames, files and lines
	Warn   func(msg string) // gets each distinct warning once
}

// An Origin is the machine on which something was recorded.
type Origin struct {
	Hostname, Release, Arch string
	KernelBuildID           string
	Dir                     string // the recording's directory, or ""
	MachinePID              int32  // 0 for the host, else the pid of the guest's hypervisor
}

func (o Origin) isGuest() bool { return o.MachinePID != 0 }

// A Frame is one function, inlined or not, that is active at an address.
type Frame = frame.Frame

// A Store finds and keeps the symbols of any number of recordings. Each binary
// is parsed once, and only a few files are open at a time.
type Store struct {
	config Config
	cache  buildid.Cache
	host   *host
	files  filePool
	remote *debuginfod.Client

	binaries map[binaryKey]*Binary
	images   map[imageKey]*image
	kernels  map[kernelKey]*Kernel
	tables   map[location]tableResult
	warned   map[string]bool
}

// NewStore returns an error if a path in config cannot be used.
func NewStore(config Config) (*Store, error) {
	err := errors.Join(
		checkPath("--symfs", config.Symfs, true),
		checkPath("--guestmount", config.Guestmount, true),
		checkPath("--kallsyms", config.Kallsyms, false),
		checkPath("--vmlinux", config.Vmlinux, false),
	)
	// A cache that does not exist yet is just empty.
	if cacheErr := checkPath("--buildid-dir", config.BuildIDDir, true); !errors.Is(cacheErr, os.ErrNotExist) {
		err = errors.Join(err, cacheErr)
	}
	if err != nil {
		return nil, err
	}
	s := &Store{
		config:   config,
		cache:    buildid.Cache{Dir: cmp.Or(config.BuildIDDir, buildid.DefaultDir())},
		host:     newHost(),
		binaries: map[binaryKey]*Binary{},
		images:   map[imageKey]*image{},
		kernels:  map[kernelKey]*Kernel{},
		tables:   map[location]tableResult{},
		warned:   map[string]bool{},
	}
	s.remote = debuginfod.FromEnvironment(s.warnf)
	if config.Vmlinux != "" {
		if _, err := s.openELF(location{name: config.Vmlinux}); err != nil {
			s.Close()
			return nil, fmt.Errorf("--vmlinux %s: %w (it must be the uncompressed ELF image)", config.Vmlinux, err)
		}
	}
	return s, nil
}

func checkPath(flag, path string, wantDir bool) error {
	if path == "" {
		return nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", flag, err)
	case wantDir && !info.IsDir():
		return fmt.Errorf("%s: %s is not a directory", flag, path)
	case !wantDir && info.IsDir():
		return fmt.Errorf("%s: %s is a directory", flag, path)
	case !info.Mode().IsRegular():
		return nil // a FIFO can be opened only once
	}
	f, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return f.Close()
}

// Close releases the open files. Names already returned stay valid.
func (s *Store) Close() { s.files.closeAll() }

func (s *Store) warnf(format string, args ...any) {
	msg := fmt.Sprintf(format, args...)
	if s.config.Warn != nil && !s.warned[msg] {
		s.warned[msg] = true
		s.config.Warn(msg)
	}
}
