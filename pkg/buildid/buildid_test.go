package buildid

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"
)

const (
	someID  = "0123456789abcdef0123456789abcdef01234567"
	otherID = "ffffffff89abcdef0123456789abcdef01234567"
)

func encode(order binary.ByteOrder, values ...any) (b []byte) {
	for _, v := range values {
		var err error
		if b, err = binary.Append(b, order, v); err != nil {
			panic(err)
		}
	}
	return b
}

// notesWith puts the id after a note of the same type from another owner.
func notesWith(order binary.ByteOrder, id string) []byte {
	raw, _ := hex.DecodeString(id)
	return encode(order, [3]uint32{4, 1, 3}, []byte("Xen\x00x\x00\x00\x00"), [3]uint32{4, uint32(len(raw)), 3}, []byte("GNU\x00"), raw)
}

// executable returns a 64-bit little-endian image with its notes in a segment.
func executable(id string) []byte {
	notes := notesWith(binary.LittleEndian, id)
	return encode(binary.LittleEndian,
		elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1}, Phoff: 64, Phentsize: 56, Phnum: 1},
		elf.Prog64{Type: uint32(elf.PT_NOTE), Off: 120, Filesz: uint64(len(notes))}, notes)
}

// module returns a 32-bit big-endian image with its notes in a section.
func module(id string) []byte {
	notes := notesWith(binary.BigEndian, id)
	return encode(binary.BigEndian,
		elf.Header32{Ident: [16]byte{0x7f, 'E', 'L', 'F', 1, 2}, Shoff: 52, Shentsize: 40, Shnum: 1},
		elf.Section32{Type: uint32(elf.SHT_NOTE), Off: 92, Size: uint32(len(notes))}, notes)
}

func TestRead(t *testing.T) {
	for _, image := range [][]byte{executable(someID), module(someID)} {
		if id, err := Read(bytes.NewReader(image)); id != someID || err != nil {
			t.Errorf("Read = %q, %v", id, err)
		}
		for n := range image {
			if id, err := Read(bytes.NewReader(image[:n])); err == nil || errors.Is(err, ErrNone) {
				t.Errorf("cut at %d: Read = %q, %v", n, id, err)
			}
		}
	}
	if _, err := Read(bytes.NewReader(executable(""))); !errors.Is(err, ErrNone) {
		t.Errorf("without an id: %v", err)
	}
}

func TestFromNotes(t *testing.T) {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		notes := notesWith(order, someID)
		if id, err := FromNotes(notes); id != someID || err != nil {
			t.Errorf("%v: %q, %v", order, id, err)
		}
		if _, err := FromNotes(notes[:len(notes)-1]); !errors.Is(err, ErrNone) {
			t.Errorf("%v, cut: %v", order, err)
		}
	}
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		recorded, actual string
		want             bool
	}{
		{someID, someID, true},
		{strings.ToUpper(someID), someID, true},
		{someID, someID + "aabb", true},
		{someID[:32] + "00000000", someID[:32], true},
		{someID, someID[:32], false},
		{someID[:32], someID, false},
		{someID, otherID, false},
		{strings.Repeat("0", 40), "", false},
		{"", "", false},
	} {
		if got := Match(c.recorded, c.actual); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.recorded, c.actual, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range [][]byte{executable(someID), module(someID), notesWith(binary.LittleEndian, someID)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		check := func(id string, err error) {
			raw, _ := hex.DecodeString(id)
			if (id == "") != (err != nil) || !bytes.Contains(data, raw) {
				t.Errorf("got %q, %v", id, err)
			}
		}
		check(Read(bytes.NewReader(data)))
		check(FromNotes(slices.Clip(data)))
	})
}
