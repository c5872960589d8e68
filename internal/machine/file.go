package machine

import (
	"strings"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// Kind says what a File is, and so where its names come from.
type Kind uint8

// The kinds of File.
const (
	KindBinary    Kind = iota // a file in user space
	KindVDSO                  // the kernel's code in user space
	KindAnonymous             // memory with no file, where JIT code lives
	KindKernel
	KindModule
	KindKsymbol // one function that the kernel made, such as a BPF program; Path is its name
)

// KernelName is the Path of a core kernel.
const KernelName = "[kernel.kallsyms]"

// A File is something that is mapped. Equal descriptions share one File,
// numbered from 0, so that users can keep what they know of it in a slice.
type File struct {
	Machine *Machine
	Kind    Kind
	Path    string
	// MappedID is the build-id in the mapping's own record; see Model.BuildID.
	MappedID          string
	Major, Minor      uint32
	Inode, Generation uint64
	// PID is set for anonymous memory, which is each process's own.
	PID int32
	// Data is set for anonymous memory that is not executable.
	Data bool
	// Narrow is set for the vDSO of a 32-bit process.
	Narrow bool
	// For kernel code, the range as recorded. A core kernel's Reference is a
	// symbol, and Pgoff its address at run time, which undoes KASLR.
	Start, End, Pgoff uint64
	Reference         string

	Index int
}

// SameInode ignores devices, which /proc and the kernel's records can number
// differently, and the generation that /proc does not give.
func (f *File) SameInode(g *File) bool {
	return f.MappedID == g.MappedID && f.Inode == g.Inode && (f.Generation == g.Generation || f.Generation == 0 || g.Generation == 0)
}

func (m *Model) file(f File) *File {
	known := m.files[f]
	if known == nil {
		numbered := f
		numbered.Index = len(m.files)
		known, m.files[f] = &numbered, &numbered
	}
	return known
}

// KindOf says what is mapped in user space.
func KindOf(m *perfdata.Mmap) Kind {
	if m.Path == "[vdso]" {
		return KindVDSO
	}
	if strings.Trim(m.BuildID, "0") != "" && strings.HasPrefix(m.Path, "/memfd:") {
		return KindBinary // a program that was run from memory, as runc is
	}
	for _, prefix := range [...]string{"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "/memfd:", "["} {
		if strings.HasPrefix(m.Path, prefix) {
			return KindAnonymous
		}
	}
	return KindBinary
}

func (m *Machine) mmap(r *perfdata.Mmap) {
	if r.Mode == perfdata.ModeKernel || r.Mode == perfdata.ModeGuestKernel {
		m.mapKernel(r)
		return
	}
	f, pgoff := File{Machine: m, Kind: KindOf(r), Path: r.Path, MappedID: r.BuildID}, r.Pgoff
	switch f.Kind {
	case KindVDSO:
		f.Narrow, pgoff = r.Start < 1<<32, 0
	case KindAnonymous:
		f.PID, f.Data, pgoff = r.PID, r.Data, r.Start
	default:
		f.Major, f.Minor, f.Inode, f.Generation = r.Major, r.Minor, r.Inode, r.Generation
	}
	m.Thread(r.PID, r.TID).Process.Space.set(newMapping(r.Start, r.Len, pgoff, m.model.file(f)))
}

// A buildIDIndex follows the session's table, which only grows.
type buildIDIndex struct {
	indexed  int
	inHeader int // the entries after these came as records, each in time for its mapping
	ids      map[buildIDKey]string
	disputed map[buildIDKey]bool
}

type buildIDKey struct {
	pid  int32 // as in Machine
	path string
}

// BuildID returns f's build-id as far as the recording has told it yet: from
// its mapping, or else from the table, which goes by path. A binary whose path
// the header lists with several ids, as for two containers, has none of them.
func (m *Model) BuildID(f *File) string {
	if f.MappedID != "" {
		return f.MappedID
	}
	x := &m.buildIDs
	if x.ids == nil {
		x.ids, x.disputed = map[buildIDKey]string{}, map[buildIDKey]bool{}
	}
	for i, b := range m.BuildIDs[x.indexed:] {
		key := buildIDKey{max(b.PID, 0), b.Path}
		if (b.Mode == perfdata.ModeKernel || b.Mode == perfdata.ModeGuestKernel) && !isModule(b.Path) && !strings.HasPrefix(b.Path, "bpf_") {
			key.path = KernelName // perf lists a kernel under its vmlinux if it found one
		}
		if strings.Trim(b.ID, "0") != "" {
			differs := x.ids[key] != "" && strings.TrimRight(x.ids[key], "0") != strings.TrimRight(b.ID, "0")
			x.ids[key], x.disputed[key] = b.ID, x.indexed+i < x.inHeader && (differs || x.disputed[key])
		}
	}
	x.indexed = len(m.BuildIDs)
	if f.Kind == KindBinary && x.disputed[buildIDKey{f.Machine.PID, f.Path}] {
		return ""
	}
	if f.Narrow && x.ids[buildIDKey{f.Machine.PID, "[vdso32]"}] != "" {
		return x.ids[buildIDKey{f.Machine.PID, "[vdso32]"}]
	}
	return x.ids[buildIDKey{f.Machine.PID, f.Path}]
}
