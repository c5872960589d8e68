package wordzip

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/perfpipe/perfpipe/internal/testenv"
)

// stackLike returns up to 600 KiB of words that repeat earlier ones. The lengths
// of runs, and the share of random bits, differ by orders of magnitude between calls.
func stackLike(random *rand.Rand) []byte {
	upTo := func(bits int) int { return random.IntN(1 << random.IntN(bits)) }
	var b []byte
	size, fresh, copied, mask := min(upTo(24), 600<<10), 1+random.IntN(16), 1+random.IntN(16), random.Uint64()>>random.IntN(64)
	for len(b) < size {
		for range 1 + upTo(fresh) {
			b = le.AppendUint64(b, 0x7ffc<<32^random.Uint64()&mask)
		}
		from := len(b) - word*(1+upTo(17)%(len(b)/word))
		for i := range word * upTo(copied) {
			b = append(b, b[from+i])
		}
	}
	return b[:size]
}

func roundTrip(t *testing.T, e *Encoder, d *zstd.Decoder, src []byte) []byte {
	t.Helper()
	frame := e.EncodeAll(src, []byte("kept"))
	if got, err := d.DecodeAll(frame[4:], nil); err != nil || !bytes.Equal(got, src) || string(frame[:4]) != "kept" {
		t.Fatalf("%d bytes came back as %d: %v", len(src), len(got), err)
	}
	return frame[4:]
}

func newDecoder(t testing.TB) *zstd.Decoder {
	d, err := zstd.NewReader(nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Close)
	return d
}

func TestDecodersGiveTheInputBack(t *testing.T) {
	e, d, random := new(Encoder), newDecoder(t), rand.New(rand.NewPCG(1, 2))
	var all, frames []byte
	for range 500 {
		src := stackLike(random)
		all, frames = append(all, src...), append(frames, roundTrip(t, e, d, src)...)
	}
	if len(frames) > len(all)*2/3 {
		t.Errorf("%d bytes took %d", len(all), len(frames))
	}
	t.Run("libzstd", func(t *testing.T) {
		cmd := exec.Command(testenv.Tool(t, "zstd"), "-dc")
		if cmd.Stdin = bytes.NewReader(frames); testenv.Output(t, cmd) != string(all) {
			t.Error("zstd gives other bytes")
		}
	})
}

func TestEncodingAllocatesNothing(t *testing.T) {
	e, random := new(Encoder), rand.New(rand.NewPCG(3, 4))
	var src []byte
	for len(src) < 1<<20 {
		src = append(src, stackLike(random)...)
	}
	dst := make([]byte, 0, 2*len(src))
	if n := testing.AllocsPerRun(3, func() { e.EncodeAll(src, dst) }); n > 0 {
		t.Errorf("%v allocations for a frame", n)
	}
}

// FuzzEncoder makes a word of each byte, so that small inputs have matches.
func FuzzEncoder(f *testing.F) {
	f.Add([]byte("abcabcabdabxabcabcxxxxxxxxabc"), uint64(0x0101), uint8(3))
	d := newDecoder(f)
	f.Fuzz(func(t *testing.T, text []byte, spread uint64, cut uint8) {
		var src []byte
		for _, c := range text {
			src = le.AppendUint64(src, uint64(c)*spread)
		}
		e := new(Encoder)
		roundTrip(t, e, d, src[:max(len(src)-int(cut), 0)])
		roundTrip(t, e, d, text)
	})
}
