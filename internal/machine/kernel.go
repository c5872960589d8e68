package machine

import (
	"path"
	"strings"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Kernel is a machine's kernel address space.
type Kernel struct {
	// Core has an empty range until a record maps it.
	Core     Mapping
	modules  Space
	ksymbols Space
}

// isCore knows "[kernel.kallsyms]" and perf kvm's "[guest.kernel.kallsyms.PID]".
func isCore(name string) bool {
	return strings.HasPrefix(name, "[kernel.kallsyms") || strings.HasPrefix(name, "[guest.kernel.kallsyms")
}

func isModule(name string) bool {
	return strings.HasPrefix(name, "[") && !isCore(name) || strings.Contains(path.Base(name), ".ko")
}

func (m *Machine) mapKernel(r *perfdata.Mmap) {
	mapping := newMapping(r.Start, r.Len, r.Start, nil)
	f := File{Machine: m, Kind: KindModule, Path: r.Path, MappedID: r.BuildID, Start: mapping.Start, End: mapping.End, Pgoff: r.Pgoff}
	switch {
	case isCore(r.Path):
		_, f.Reference, _ = strings.Cut(r.Path, "]")
		f.Kind, f.Path = KindKernel, KernelName
		mapping.File = m.model.file(f)
		m.Kernel.Core = mapping
	case strings.HasPrefix(r.Path, "/") || strings.HasPrefix(r.Path, "["):
		mapping.File = m.model.file(f)
		m.Kernel.modules.set(mapping)
	}
}

func (m *Machine) ksymbol(k perfdata.Ksymbol) {
	mapping := newMapping(k.Addr, uint64(k.Len), k.Addr, nil)
	if !k.Removed {
		mapping.File = m.model.file(File{Machine: m, Kind: KindKsymbol, Path: k.Name, Start: mapping.Start, End: mapping.End})
	}
	m.Kernel.ksymbols.set(mapping)
}

// find gives the core kernel every address that nothing else claims: its
// recorded range leaves out code that its symbols cover, and old recordings
// have none. The result is trimmed to addresses for which it also holds.
func (k *Kernel) find(addr uint64) Mapping {
	made := k.ksymbols.find(addr)
	if made.File != nil {
		return made
	}
	m := k.modules.find(addr)
	if m.File == nil {
		m.File = k.Core.File
	}
	m.Start, m.End = max(m.Start, made.Start), min(m.End, made.End)
	m.Pgoff = m.Start
	return m
}
