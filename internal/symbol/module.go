package symbol

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/perfpipe/perfpipe/internal/symbol/kallsyms"
	"github.com/perfpipe/perfpipe/pkg/buildid"
)

// pageSize is the smallest that any architecture has.
const pageSize = 4096

// A placedModule is a module's part of a kallsyms, related to a recording.
type placedModule struct {
	symbols *kallsyms.Symbols // nil if there are none to trust
	slide   uint64
}

// moduleName turns "[kvm_amd]" or "/lib/modules/…/kvm-amd.ko.xz" into the name that kallsyms uses.
func moduleName(mapped string) string {
	name, _, _ := strings.Cut(path.Base(strings.Trim(mapped, "[]")), ".ko")
	return strings.ReplaceAll(name, "-", "_")
}

func (k *Kernel) module(m KernelMap) placedModule {
	placed, ok := k.modules[m]
	if !ok {
		placed = k.findModule(m)
		k.modules[m] = placed
	}
	return placed
}

// mayBeCode allows a module's last function the rest of its page and one more.
// Since Linux 6.4 a module's data lies apart from its code but counts in its
// recorded size, so its mapping runs on over the code of others.
func mayBeCode(symbols *kallsyms.Symbols, addr uint64) bool {
	return addr/pageSize <= symbols.LastText/pageSize+1
}

// findModule goes through all the tables, as one may predate the module's loading.
func (k *Kernel) findModule(m KernelMap) placedModule {
	name, sources := moduleName(m.Name), k.tableSources()
	// A module can be rebuilt under the same kernel, and only the running one has an id to check.
	if i := slices.IndexFunc(sources, func(s tableSource) bool { return s.from == fromCache }); i >= 0 &&
		sources[len(sources)-1].from == fromLive && buildid.Match(m.BuildID, k.store.host.moduleID(name)) {
		slices.Reverse(sources[i:])
	}
	var failure error
	for _, source := range sources {
		table, err := k.place(source)
		if err != nil {
			continue
		}
		placed, err := k.placeModule(table, m)
		if err == nil {
			return placed
		}
		failure = cmp.Or(failure, fmt.Errorf("%s %w", source.at, err))
	}
	if failure != nil || k.err == nil {
		k.store.warnf("module %s has no names, as %v; pass the recorded boot's /proc/kallsyms with --kallsyms",
			name, cmp.Or(failure, errors.New("a vmlinux has no modules")))
	}
	return placedModule{}
}

// placeModule relocates one module. Each is loaded at a place of its own in
// every boot, KASLR or not, so the core's slide says nothing about it.
//
// The table does not give a module's base, but code comes first in a module
// and starts on a page. On x86 the first function is therefore in the first
// page. Elsewhere stubs that have no symbols can precede it, and only one that
// is right at the start of a page is taken for the base.
func (k *Kernel) placeModule(table *placedTable, m KernelMap) (placedModule, error) {
	name := moduleName(m.Name)
	symbols := table.Modules[name]
	if symbols == nil || symbols.FirstText == 0 {
		return placedModule{}, errors.New("does not list it")
	}
	if table.from == fromLive && contradicts(m.BuildID, k.store.host.moduleID(name)) {
		return placedModule{}, errors.New("lists another build of it")
	}
	fits := func(slide uint64) bool {
		return symbols.FirstText+slide >= m.Start && (m.End <= m.Start || symbols.LastText+slide < m.End)
	}
	base := symbols.FirstText &^ (pageSize - 1)
	slide := m.Start - base
	baseIsKnown := slide == 0 || m.Start%pageSize == 0 && (base == symbols.FirstText || isX86(k.origin.Arch))
	switch {
	case baseIsKnown && fits(slide):
		return placedModule{symbols, slide}, nil
	case !baseIsKnown && table.sameBoot && fits(0):
		return placedModule{symbols: symbols}, nil
	}
	return placedModule{}, errors.New("has it at addresses that do not fit the recorded ones")
}
