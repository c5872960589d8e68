package symbol

import (
	"cmp"
	"strings"

	"github.com/perfpipe/perfpipe/internal/symbol/frame"
	"github.com/perfpipe/perfpipe/internal/symbol/kallsyms"
)

// A KernelMap is the recorded mapping of a kernel or of one of its modules.
type KernelMap struct {
	Name              string // "[kernel.kallsyms]_text", a module's path or "[module]"
	BuildID           string
	Start, End, Pgoff uint64
}

// reference returns the symbol whose run-time address a core mapping gives, if it gives one.
func (m KernelMap) reference() (name string, addr uint64, ok bool) {
	_, name, _ = strings.Cut(m.Name, "]")
	return name, m.Pgoff, name != "" && m.Pgoff != 0
}

type kernelKey struct {
	origin Origin
	core   KernelMap
}

// A Kernel names the run-time addresses of one boot of a kernel. Its symbols
// are looked for at the first use.
type Kernel struct {
	kernelKey
	store *Store

	loaded bool
	err    error

	table   *placedTable // or nil
	modules map[KernelMap]placedModule

	vmlinux      *image // or nil
	vmlinuxSlide uint64
	vmlinuxNames bool // the core's names come from vmlinux, not from table
}

// Kernel returns the Kernel of o. core is zero if the recording has no mapping for it.
func (s *Store) Kernel(o Origin, core KernelMap) *Kernel {
	key := kernelKey{o, core}
	k := s.kernels[key]
	if k == nil {
		k = &Kernel{kernelKey: key, store: s, modules: map[KernelMap]placedModule{}}
		s.kernels[key] = k
	}
	return k
}

// buildID returns the recorded build-id, or "".
func (k *Kernel) buildID() string {
	if strings.Trim(k.core.BuildID, "0") != "" {
		return k.core.BuildID
	}
	return k.origin.KernelBuildID
}

func (k *Kernel) load() {
	if k.loaded {
		return
	}
	k.loaded = true
	k.table, k.err = k.findTable()
	k.findVmlinux()
	if k.vmlinuxNames {
		k.err = nil
	}
}

// Err returns nil, or why the kernel has no names and what would help.
func (k *Kernel) Err() error {
	k.load()
	return k.err
}

// Symbol returns the name of the symbol that holds addr, or "". module is the
// mapping that holds addr, and nil for the core kernel or if there is none.
func (k *Kernel) Symbol(addr uint64, module *KernelMap) string {
	return k.symbol(addr, module).Function
}

// Frames is to [Kernel.Symbol] as [Binary.Frames] is to [Binary.Symbol]. Inlined
// frames and lines need a vmlinux, and are not given for modules.
func (k *Kernel) Frames(addr uint64, module *KernelMap, dst []Frame) []Frame {
	outer := k.symbol(addr, module)
	switch {
	case module == nil && k.vmlinux != nil:
		return k.vmlinux.frames(addr-k.vmlinuxSlide, outer, dst)
	case outer.Function != "":
		return append(dst, outer)
	}
	return dst
}

func (k *Kernel) symbol(addr uint64, module *KernelMap) Frame {
	k.load()
	var name string
	switch {
	case module != nil:
		if m := k.module(*module); m.symbols != nil && mayBeCode(m.symbols, addr-m.slide) {
			name = m.symbols.Lookup(addr - m.slide)
		}
	case k.vmlinuxNames:
		return k.vmlinux.symbol(addr - k.vmlinuxSlide)
	case k.table != nil:
		if name = k.table.Core.Lookup(addr - k.table.slide); name == "" && k.table.sameBoot {
			name = unmappedModuleSymbol(k.table.Table, addr)
		}
	}
	return Frame{Function: frame.Demangle(name), Linkage: name}
}

// unmappedModuleSymbol serves recordings that lack module mappings, as those of guests often do.
func unmappedModuleSymbol(t *kallsyms.Table, addr uint64) string {
	var nearest *kallsyms.Symbols
	var nearestName string
	for name, m := range t.Modules {
		// BPF programs and trampolines come and go, so a snapshot says nothing of them.
		if name == "bpf" || strings.HasPrefix(name, "__builtin__") || addr < m.FirstText || addr/pageSize > m.LastText/pageSize {
			continue
		}
		if nearest == nil || cmp.Or(cmp.Compare(m.FirstText, nearest.FirstText), cmp.Compare(name, nearestName)) > 0 {
			nearest, nearestName = m, name
		}
	}
	if nearest == nil {
		return ""
	}
	return nearest.Lookup(addr)
}
