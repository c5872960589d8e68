//go:build linux

package recorder

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/perfpipe/perfpipe/internal/vdso"
	"github.com/perfpipe/perfpipe/pkg/buildid"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/host"
	"github.com/perfpipe/perfpipe/recorder/internal/output"
)

const symbolsFile = "kallsyms"

// kernelFiles saves what names kernel and vDSO frames on another machine or
// after a reboot. Its failures cost names and never samples, so they are warnings.
type kernelFiles struct {
	config  *Config
	cache   buildid.Cache
	symbols bool // the kernel is sampled, and shows its addresses
	image   perfdata.Mmap
}

func newKernelFiles(c *Config, events []perfdata.Event) *kernelFiles {
	k := &kernelFiles{config: c, cache: buildid.Cache{Dir: c.BuildIDCache}}
	if slices.ContainsFunc(events, func(e perfdata.Event) bool { return !e.Attr.Flags.Has(perfdata.FlagExcludeKernel) }) {
		k.check(host.CheckSymbols())
	}
	return k
}

func (k *kernelFiles) check(err error) {
	if k.symbols = err == nil; errors.Is(err, host.ErrHidden) {
		k.config.warnf("kernel frames will have no names: %v; run as root, or set sysctl kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1", err)
	} else if err != nil {
		k.config.warnf("kernel frames will have no names: %v", err)
	}
}

// locate finds the kernel's image, once. The kernel is slow to list its
// symbols, so a copy of them is read if there is one.
func (k *kernelFiles) locate(copyPath string) {
	if k.slow() {
		var err error
		k.image, err = host.Image(cmp.Or(copyPath, host.KallsymsPath))
		k.check(err)
	}
}

// slow reports whether mappings has yet to wait for that list.
func (k *kernelFiles) slow() bool { return k.symbols && k.image.Len == 0 }

func (k *kernelFiles) mappings(running *host.Kernel) []perfdata.Mmap {
	if k.locate(""); !k.symbols {
		return nil
	}
	mappings := []perfdata.Mmap{k.image}
	for _, m := range running.Modules {
		mappings = append(mappings, m.Mmap())
	}
	return mappings
}

func withSymbols(use func(io.Reader) error) error {
	f, err := os.Open(host.KallsymsPath)
	if err != nil {
		return err
	}
	defer f.Close()
	return use(f)
}

func (k *kernelFiles) cacheVDSO(running *host.Kernel) error {
	if _, there := k.cache.Find(running.VDSOID, buildid.VDSO); there || k.cache.Dir == "" || running.VDSOID == "" {
		return nil
	}
	return k.cache.Add(running.VDSOID, vdso.Name, buildid.VDSO, bytes.NewReader(running.VDSO))
}

// saveInCache is for a recording that has no room for the files itself.
func (k *kernelFiles) saveInCache(running *host.Kernel) {
	err := k.cacheVDSO(running)
	if err == nil && k.symbols && k.cache.Dir != "" && running.ID != "" {
		err = withSymbols(func(symbols io.Reader) error {
			return k.cache.Add(running.ID, host.KernelName, buildid.Kallsyms, symbols)
		})
		if path, ok := k.cache.Find(running.ID, buildid.Kallsyms); ok && err == nil {
			k.locate(path)
		}
	}
	if k.locate(""); err != nil {
		k.config.warnf("kernel and vDSO frames will have names only on this machine until it reboots: %v; "+
			"name another cache with --buildid-dir, or none with -N", err)
	}
}

// saveIn copies the symbols into a piece or, failing that, into the cache. same
// is another piece's copy to share, or "". It reports whether the piece has them.
func (k *kernelFiles) saveIn(dir *output.Directory, running *host.Kernel, same string) bool {
	if !k.symbols {
		return false
	}
	path := dir.KernelFile(symbolsFile)
	err := dir.SaveKernelFile("modules", bytes.NewReader(running.ModuleList))
	if err == nil && (same == "" || os.Link(same, path) != nil) {
		err = withSymbols(func(symbols io.Reader) error { return dir.SaveKernelFile(symbolsFile, symbols) })
	}
	if err != nil {
		k.config.warnf("the recording lacks the kernel's symbols, so another machine cannot name kernel frames: %v", err)
		k.saveInCache(running)
		return false
	}
	k.locate(path)
	return true
}
