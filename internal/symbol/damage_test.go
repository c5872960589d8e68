package symbol

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/testenv"
)

// exercise asks all that can be asked of an image. The parsers are meant to
// return errors, so a panic counts as a failure even though it is recovered.
func exercise(t *testing.T, data []byte, offsets []uint64) {
	s := newStore(t, Config{Inline: true})
	o, err := parseELF(bytes.NewReader(data), int64(len(data)), location{name: "damaged"})
	if err == nil {
		b := &Binary{store: s.Store, searched: true, image: s.imageOf(o, "", nil, nil)}
		for _, offset := range offsets {
			frames, name := b.Frames(offset, nil), b.Symbol(offset)
			if name != "" && frames[len(frames)-1].Function != name {
				t.Fatalf("at %#x, Symbol = %q and Frames = %v", offset, name, frames)
			}
		}
		b.Section(".eh_frame")
		err = b.image.damage
	}
	if err != nil && strings.Contains(err.Error(), "runtime error") {
		t.Fatal(err)
	}
}

func codeOffsets(file string, n int) (offsets []uint64) {
	ref := readReference(file)
	for _, addr := range someAddresses(ref, n) {
		offsets = append(offsets, ref.offset(addr))
	}
	return offsets
}

func TestCorruption(t *testing.T) {
	for _, c := range []struct {
		name   string
		find   func(testing.TB) string
		rounds int
	}{
		{"gcc", func(t testing.TB) string { return cLibrary(t) }, 1500},
		{"clang", func(t testing.TB) string { return cLibraryFrom(t, "clang", "-gdwarf-5", "-ffunction-sections") }, 1500},
		{"C++", cxxProgram, 150},
		{"Go", func(t testing.TB) string { return compile(t, "go", "-buildmode=pie") }, 60},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			file := c.find(t)
			data, offsets, ref := must(os.ReadFile(file)), codeOffsets(file, 40), readReference(file)
			areas := [][2]uint64{{0, 512}, {binary.LittleEndian.Uint64(data[40:]), uint64(64 * len(ref.Sections))}}
			for _, s := range ref.Sections {
				if s.FileSize > 0 && s.Offset+s.FileSize <= uint64(len(data)) {
					areas = append(areas, [2]uint64{s.Offset, s.FileSize})
				}
			}
			random := rand.New(rand.NewPCG(3, 4))
			for range c.rounds {
				damaged, area := bytes.Clone(data), areas[random.IntN(len(areas))]
				for range 1 + random.Uint64N(1+area[1]/64) {
					damaged[area[0]+random.Uint64N(area[1])] = []byte{0, 0x80, 0xff, byte(random.Uint32())}[random.IntN(4)]
				}
				exercise(t, damaged, offsets)
			}
		})
	}
}

func TestDamageCostsOnlyWhatItTouches(t *testing.T) {
	lib := cLibrary(t)
	offset, ref := offsetOf(lib, "hidden"), readReference(lib)
	wantOnlySymbol := func(t *testing.T, data []byte, warning string) {
		s := newStore(t, Config{Inline: true})
		b := s.open(write(filepath.Join(t.TempDir(), "prog"), data))
		if frames := b.Frames(offset, nil); len(frames) != 1 || frames[0].Function != "hidden" || b.Err() != nil {
			t.Errorf("Frames = %v, Err = %v", frames, b.Err())
		}
		s.wantWarning(t, warning)
	}
	t.Run("DWARF", func(t *testing.T) {
		data := must(os.ReadFile(lib))
		data[ref.Section(".debug_info").Offset+4] = 99
		wantOnlySymbol(t, data, "unknown version 99")
	})
	t.Run("bomb", func(t *testing.T) {
		packed := filepath.Join(t.TempDir(), "packed")
		testenv.Run(t, "objcopy", "--compress-debug-sections=zlib", lib, packed)
		data := must(os.ReadFile(packed))
		binary.LittleEndian.PutUint64(data[readReference(packed).Section(".debug_info").Offset+8:], 1<<30)
		wantOnlySymbol(t, data, "over the limit")
	})
	t.Run("cut", func(t *testing.T) {
		s := newStore(t, Config{})
		b := s.open(write(filepath.Join(t.TempDir(), "prog"), must(os.ReadFile(lib))[:5000]))
		if b.Symbol(offset) != "" || !errors.Is(b.Err(), ErrDamaged) || s.open(lib).Symbol(offset) != "hidden" {
			t.Errorf("Err = %v", b.Err())
		}
		s.wantWarning(t, "past the end")
	})
}

// FuzzBinary covers the ELF reader and all that it feeds.
func FuzzBinary(f *testing.F) {
	for _, flags := range [][]string{{}, {"-m32", "-gdwarf-4"}, {"-gz"}} {
		lib := cLibrary(f, append(flags, "-Wl,-z,noseparate-code,-z,norelro")...)
		f.Add(must(os.ReadFile(lib)), offsetOf(lib, "hidden"))
	}
	f.Fuzz(func(t *testing.T, data []byte, offset uint64) {
		exercise(t, data, []uint64{offset - 24, offset, offset + 20, offset + 64})
	})
}
