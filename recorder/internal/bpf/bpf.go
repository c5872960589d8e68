//go:build linux

// Package bpf reads loaded BPF programs, and their BTF, in the form that
// perf.data stores. It only reads, which needs CAP_SYS_ADMIN.
package bpf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/wire"
)

var le = binary.LittleEndian

// infoSize is perf 6.1's size of struct bpf_prog_info; it rejects a larger one.
const infoSize = 232

// Offsets in struct bpf_prog_info.
const (
	tagAt   = 8
	nameAt  = 64
	btfIDAt = 128
)

// An array is one that bpf_prog_info points to, as offsets of its fields.
type array struct {
	pointerAt, countAt int
	size, sizeAt       int // an element's size is fixed, or else in a field
}

// The arrays, in the order of perf's bit mask.
const (
	jitedCode = iota
	translatedCode
	mapIDs
	addresses
	lengths
	functions
	lines
	jitedLines
	tags
)

var arrays = [...]array{
	jitedCode: {24, 16, 1, 0}, translatedCode: {32, 20, 1, 0}, mapIDs: {56, 52, 4, 0},
	addresses: {112, 104, 8, 0}, lengths: {120, 108, 4, 0}, functions: {136, 144, 0, 132},
	lines: {152, 148, 0, 172}, jitedLines: {160, 168, 0, 176}, tags: {184, 180, 8, 0},
}

func (a array) bytes(info []byte) int {
	size := a.size
	if size == 0 {
		size = int(le.Uint32(info[a.sizeAt:]))
	}
	return size * int(le.Uint32(info[a.countAt:]))
}

func call(command uintptr, attr unsafe.Pointer, size uintptr) (int, error) {
	result, _, errno := unix.Syscall(unix.SYS_BPF, command, uintptr(attr), size)
	if errno != 0 {
		return 0, os.NewSyscallError("bpf", errno)
	}
	return int(result), nil
}

// byID runs one of the commands that take an id, and may give the next one.
func byID(command uintptr, id uint32) (fd int, next uint32, err error) {
	attr := [3]uint32{id}
	fd, err = call(command, unsafe.Pointer(&attr), unsafe.Sizeof(attr))
	return fd, attr[1], err
}

func getInfo(fd int, info []byte) error {
	attr := struct {
		fd, size uint32
		info     unsafe.Pointer
	}{uint32(fd), uint32(len(info)), unsafe.Pointer(&info[0])}
	_, err := call(unix.BPF_OBJ_GET_INFO_BY_FD, unsafe.Pointer(&attr), unsafe.Sizeof(attr))
	return err
}

// address gives the kernel a place to write to until pins are released.
func address(pins *runtime.Pinner, b []byte) uint64 {
	pins.Pin(&b[0])
	return uint64(uintptr(unsafe.Pointer(&b[0])))
}

// Readable reports whether this process may read programs.
func Readable() bool {
	_, _, err := byID(unix.BPF_PROG_GET_NEXT_ID, 0)
	return err == nil || errors.Is(err, unix.ENOENT)
}

// Loaded returns the ids of the programs that are loaded now.
func Loaded() []uint32 {
	var ids []uint32
	for id, err := uint32(0), error(nil); ; ids = append(ids, id) {
		if _, id, err = byID(unix.BPF_PROG_GET_NEXT_ID, id); err != nil {
			return ids
		}
	}
}

// A Program is a copy of one loaded program.
type Program struct {
	ID, BTFID uint32
	BTF       []byte // nil if BTFID is 0

	info, data []byte
	parts      [len(arrays)][]byte // of data
}

// Read copies a program. For one that has been unloaded, the error is fs.ErrNotExist.
func Read(id uint32) (*Program, error) {
	fd, _, err := byID(unix.BPF_PROG_GET_FD_BY_ID, id)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	p := &Program{ID: id, info: make([]byte, infoSize)}
	if err := p.readInfo(fd); err != nil {
		return nil, err
	}
	if p.BTFID = le.Uint32(p.info[btfIDAt:]); p.BTFID != 0 {
		p.BTF, err = readBTF(p.BTFID)
	}
	return p, err
}

// readInfo asks once for the arrays' sizes, and again for their contents.
func (p *Program) readInfo(fd int) error {
	sizes := make([]byte, infoSize)
	if err := getInfo(fd, sizes); err != nil {
		return err
	}
	var offsets [len(arrays) + 1]int
	for i, a := range arrays {
		offsets[i+1] = offsets[i] + (a.bytes(sizes)+7)&^7
	}
	p.data = make([]byte, offsets[len(arrays)])
	var pins runtime.Pinner
	defer pins.Unpin()
	for i, a := range arrays {
		if p.parts[i] = p.data[offsets[i]:][:a.bytes(sizes)]; len(p.parts[i]) > 0 {
			le.PutUint64(p.info[a.pointerAt:], address(&pins, p.parts[i]))
			copy(p.info[a.countAt:], sizes[a.countAt:][:4])
			if a.size == 0 {
				copy(p.info[a.sizeAt:], sizes[a.sizeAt:][:4])
			}
		}
	}
	if err := getInfo(fd, p.info); err != nil {
		return err
	}
	for i, a := range arrays {
		copy(p.info[a.countAt:], sizes[a.countAt:][:4]) // a map may have been bound in between
		if le.Uint64(p.info[a.pointerAt:]) == 0 {       // kptr_restrict withholds it
			p.parts[i] = nil
			le.PutUint32(p.info[a.countAt:], 0)
		}
		le.PutUint64(p.info[a.pointerAt:], uint64(offsets[i]))
	}
	return nil
}

func readBTF(id uint32) ([]byte, error) {
	fd, _, err := byID(unix.BPF_BTF_GET_FD_BY_ID, id)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	const sizeAt = 8 // in struct bpf_btf_info, after the pointer
	info := make([]byte, 16)
	if err := getInfo(fd, info); err != nil || le.Uint32(info[sizeAt:]) == 0 {
		return nil, err
	}
	btf := make([]byte, le.Uint32(info[sizeAt:]))
	var pins runtime.Pinner
	defer pins.Unpin()
	le.PutUint64(info, address(&pins, btf))
	return btf, getInfo(fd, info)
}

// Entry returns the program's entry for BPF_PROG_INFO.
func (p *Program) Entry() wire.FeatureEntry {
	return wire.ProgramEntry(p.info, p.data, 1<<len(arrays)-1)
}

// Records returns what the kernel would have written when the program was
// loaded, without trailers: a KSYMBOL for each function, then a BPF_EVENT.
func (p *Program) Records() []perfdata.Record {
	var records []perfdata.Record
	n := min(len(p.parts[addresses])/8, len(p.parts[lengths])/4, len(p.parts[tags])/8)
	types := parseBTF(p.BTF)
	for i := range n {
		name := unix.ByteSliceToString(p.info[nameAt:][:unix.BPF_OBJ_NAME_LEN])
		if size := len(p.parts[functions]) / n; size >= 8 { // struct bpf_func_info: an offset, then a type
			name = types.name(le.Uint32(p.parts[functions][i*size+4:]))
		}
		if name != "" {
			name = "_" + name
		}
		k := perfdata.Ksymbol{
			Addr: le.Uint64(p.parts[addresses][8*i:]), Len: le.Uint32(p.parts[lengths][4*i:]), Kind: wire.KsymbolBPF,
			Name: fmt.Sprintf("bpf_prog_%x%s", p.parts[tags][8*i:][:8], name),
		}
		records = append(records, k.Record())
	}
	loaded := wire.BPFEvent{Loaded: true, ID: p.ID, Tag: [8]byte(p.info[tagAt:])}
	return append(records, loaded.Record())
}
