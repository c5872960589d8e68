package symbol

import (
	"os"
	"slices"
	"strings"

	"github.com/perfpipe/perfpipe/internal/vdso"
)

// A File is a mapped user-space file, or "[vdso]", as the recording describes it.
type File struct {
	Path, BuildID string
	PID           int32 // of a process that mapped it
	Major, Minor  uint32
	Inode         uint64
	Generation    uint64 // of the inode, or 0
	MappedBy      int64  // a time, in Unix ns, by which it had been mapped, or 0
	Start         uint64 // of the mapping, or 0; tells a 32-bit process's vDSO from the usual one
}

// maxPIDs bounds the processes through whose root one file is looked for at a time.
const maxPIDs = 8

type binaryKey struct {
	origin Origin
	file   File // without PID and Start
	narrow bool // a vDSO mapped below 4 GiB
}

// A Binary names the addresses in one mapped file. Its methods take file
// offsets: ip - start + pgoff. The file is looked for at the first use.
type Binary struct {
	binaryKey
	store *Store
	pids  []int32

	searched, overwritten bool
	image                 *image
	err                   error
}

// Binary returns the Binary for f, the same one for every process that maps it.
func (s *Store) Binary(o Origin, f File) *Binary {
	key := binaryKey{origin: o, file: f, narrow: isVDSO(f.Path) && (f.Path != vdso.Name || f.Start != 0 && f.Start < 1<<32)}
	key.file.PID, key.file.Start = 0, 0
	if strings.Trim(f.BuildID, "0") == "" {
		key.file.BuildID = ""
	}
	b := s.binaries[key]
	if b == nil {
		b = &Binary{binaryKey: key, store: s}
		s.binaries[key] = b
	}
	if b.image == nil && f.PID > 0 && !slices.Contains(b.pids, f.PID) {
		b.pids = append(b.pids[max(0, len(b.pids)+1-maxPIDs):], f.PID)
		// This process may be alive where the earlier ones were not.
		b.searched = b.searched && !b.mayUseProc()
	}
	return b
}

// Found reports whether there is a file that can be the recorded one.
func (b *Binary) Found() bool {
	if !b.searched {
		b.searched = true
		b.image, b.err = b.search()
	}
	return b.image != nil
}

// Overwritten reports whether the file has its recorded inode but later
// contents. For any other file that takes one stat.
func (b *Binary) Overwritten() bool {
	if b.file.MappedBy == 0 {
		return false
	}
	info, err := os.Stat(b.file.Path)
	return err == nil && info.ModTime().UnixNano() > b.file.MappedBy && !b.Found() && b.overwritten
}

// Err returns nil, or why the binary has no names and what would help. It
// does not repeat the recorded path. The cause is [ErrNotFound],
// [ErrMismatch], [ErrStripped], [ErrDamaged] or a failure to read the file.
func (b *Binary) Err() error {
	if !b.Found() {
		return b.err
	}
	return b.image.failure()
}

// BuildID returns the build-id of the file in use, or "".
func (b *Binary) BuildID() string {
	if !b.Found() {
		return ""
	}
	return b.image.main.BuildID
}

// Path returns the file in use, or "" if there is none. The running kernel's vDSO is "[vdso]".
func (b *Binary) Path() string {
	if !b.Found() {
		return ""
	}
	return b.image.main.at.String()
}

// Address returns the link-time address of a file offset.
func (b *Binary) Address(offset uint64) (vaddr uint64, ok bool) {
	if !b.Found() {
		return 0, false
	}
	return b.image.main.Address(offset)
}

// Frames appends to dst the functions active at offset, innermost first, and
// nothing if they are unknown. The last has the name of the symbol that holds
// offset, if one does. Without Config.Inline it is the only one, and has no line.
func (b *Binary) Frames(offset uint64, dst []Frame) []Frame {
	addr, ok := b.Address(offset)
	if !ok {
		return dst
	}
	return b.image.frames(addr, b.image.symbol(addr), dst)
}

// Section returns the decompressed contents and the link-time address of a
// section of the binary or else of its debug file, or nil. Each call reads it anew.
func (b *Binary) Section(name string) (data []byte, addr uint64) {
	if !b.Found() {
		return nil, 0
	}
	return b.image.section(name)
}
