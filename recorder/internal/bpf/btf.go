//go:build linux

package bpf

import "golang.org/x/sys/unix"

// btfNames is the names of a BTF blob's types, which is all that is needed of
// it. The libraries that parse BTF bring ELF and DWARF with them.
type btfNames struct {
	offsets []uint32 // in strings, from type 1 on
	strings []byte
}

// btfTails has, for each kind of type, the bytes that follow struct btf_type:
// a fixed number, and a number for each member.
var btfTails = [20]struct{ fixed, member uint64 }{
	1: {4, 0}, 3: {12, 0}, 4: {0, 12}, 5: {0, 12}, 6: {0, 8}, 13: {0, 8}, 14: {4, 0}, 15: {0, 12}, 17: {4, 0}, 19: {0, 12},
}

// parseBTF stops at the first thing that it does not understand.
func parseBTF(blob []byte) (names btfNames) {
	const headerSize, typeSize = 24, 12
	if len(blob) < headerSize {
		return names
	}
	section := func(at int) []byte {
		start := uint64(le.Uint32(blob[4:])) + uint64(le.Uint32(blob[at:]))
		if end := start + uint64(le.Uint32(blob[at+4:])); end <= uint64(len(blob)) {
			return blob[start:end]
		}
		return nil
	}
	names.strings = section(16)
	for types := section(8); len(types) >= typeSize; {
		members, kind := uint64(le.Uint16(types[4:])), int(types[7]&0x7f)
		if kind >= len(btfTails) {
			break
		}
		names.offsets = append(names.offsets, le.Uint32(types))
		types = types[min(typeSize+btfTails[kind].fixed+members*btfTails[kind].member, uint64(len(types))):]
	}
	return names
}

// name returns "" for an unknown type.
func (n btfNames) name(id uint32) string {
	if id == 0 || uint64(id) > uint64(len(n.offsets)) || uint64(n.offsets[id-1]) >= uint64(len(n.strings)) {
		return ""
	}
	return unix.ByteSliceToString(n.strings[n.offsets[id-1]:])
}
