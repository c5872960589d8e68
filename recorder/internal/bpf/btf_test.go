//go:build linux

package bpf

import (
	"bytes"
	"encoding/binary"
	"testing"
)

// sampleBTF has an int, a struct of one member, a prototype, and a function.
func sampleBTF() []byte {
	const names = "\x00int\x00s\x00main\x00"
	types := []uint32{1, 1 << 24, 4, 32, 5, 1<<31 | 4<<24 | 1, 4, 0, 1, 0, 0, 13 << 24, 1, 7, 12 << 24, 3}
	size := uint32(4 * len(types))
	blob, _ := binary.Append(nil, le, append([]uint32{0x1eb9f, 24, 0, size, size, uint32(len(names))}, types...))
	return append(blob, names...)
}

func TestBTFNames(t *testing.T) {
	names := parseBTF(sampleBTF())
	for id, want := range []string{"", "int", "s", "", "main", ""} {
		if got := names.name(uint32(id)); got != want {
			t.Errorf("type %d is %q, want %q", id, got, want)
		}
	}
}

func FuzzBTF(f *testing.F) {
	f.Add(sampleBTF(), uint32(4))
	f.Fuzz(func(t *testing.T, blob []byte, id uint32) {
		if name := parseBTF(blob).name(id); !bytes.Contains(blob, []byte(name)) {
			t.Errorf("the name %q is not in the blob", name)
		}
	})
}
