package damage

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

var effort = flag.Int("effort", 1, "damage each recording at this many times the usual number of places")

// places is how often each test damages each victim.
const places = 150

// eachPlace picks offsets all over the file, near the edges of records, and in
// each kind of part alike, since a small one can describe all the rest.
func (v *victim) eachPlace(t *testing.T, n int, test func(rng *rand.Rand, at int)) {
	for seed := range n * *effort {
		rng := synth.Seeded(seed)
		at := rng.IntN(len(v.data))
		switch seed % 3 {
		case 0:
			at = min(v.edges[rng.IntN(len(v.edges))].offset+rng.IntN(2)*rng.IntN(12), len(v.data)-1)
		case 1:
			kind := v.parts[rng.IntN(len(v.parts))]
			part := kind[rng.IntN(len(kind))]
			at = int(part.Offset) + rng.IntN(min(int(part.Size), 8<<(2*rng.IntN(6))))
		}
		func() {
			defer func() {
				if t.Failed() {
					t.Logf("with seed %d, at offset %d", seed, at)
				}
			}()
			test(rng, at)
		}()
	}
}

// checkOutputs sends m through one of the commands' pipelines.
func checkOutputs(t *testing.T, m *merged, rng *rand.Rand) {
	t.Helper()
	switch root, pick := testenv.Root("testdata", "rootfs"), rng.IntN(16); pick {
	case 0:
		checkArrow(t, m, root)
	case 1:
		checkPprof(t, m, root)
	default:
		checkOutput(t, m, pick%2 == 0, writer.Options{Compress: pick < 4})
	}
}

func TestACutKeepsEveryWholeRecordAndIsSeen(t *testing.T) {
	eachVictim(t, func(t *testing.T, v *victim) {
		all := v.whole.kernelRecords()
		v.eachPlace(t, places, func(rng *rand.Rand, at int) {
			m, err := v.read(t, v.data[:at])
			if err != nil {
				if v.before(at).kernel > 0 {
					t.Fatalf("whole records are given up: %v", err)
				}
				return
			}
			got := m.kernelRecords()
			if lost := missing(got, all); lost > v.from(at) || missing(all, got) > 0 {
				t.Fatalf("%d records are lost, of which %d were cut off, and %d are made up", lost, v.from(at), missing(all, got))
			}
			if visible := v.sized || v.before(at).offset != at; visible && len(m.damage) != 1 {
				t.Fatalf("want one message, got %q", m.damage)
			}
			checkOutputs(t, m, rng)
		})
	})
}

// corrupt returns data with damage from at on, and how many of its bytes that replaces.
func (v *victim) corrupt(rng *rand.Rand, at int) (data []byte, n int) {
	junk := make([]byte, 1+rng.IntN(1<<rng.IntN(11)))
	n = min(len(junk), len(v.data)-at)
	switch kind := rng.IntN(6); kind {
	case 0, 1:
		junk, n = []byte{v.data[at] ^ 1<<rng.IntN(8)}, 1
	case 2: // zeros, as after a crash
	case 3:
		junk = bytes.Repeat([]byte{0xff}, len(junk))
	default:
		for i := range junk {
			junk[i] = byte(rng.Uint32())
		}
		if kind == 5 && !v.sized {
			n = rng.IntN(2) * rng.IntN(n) // what follows moves
		}
	}
	return slices.Concat(v.data[:at], junk, v.data[at+n:]), n
}

func TestCorruptionCostsOnlyWhatItTouches(t *testing.T) {
	eachVictim(t, func(t *testing.T, v *victim) {
		all := v.whole.kernelRecords()
		v.eachPlace(t, places, func(rng *rand.Rand, at int) {
			data, n := v.corrupt(rng, at)
			m, err := v.read(t, data)
			pastAttrs := at >= v.start && (v.sized || v.start == 0 || v.before(at).kernel > 0)
			if err != nil {
				if pastAttrs {
					t.Fatalf("nothing is saved: %v", err)
				}
				return
			}
			// A wrong size can take in a neighbour, and compressed data refers back to what was lost.
			const neighbours = 2
			allowed := v.from(at) - v.from(at+n) + 1 + neighbours
			if v.compressed || at >= v.end {
				allowed = v.from(at)
			}
			if lost := missing(m.kernelRecords(), all); pastAttrs && lost > allowed {
				t.Fatalf("%d bytes of damage cost %d records, want at most %d: %q", n, lost, allowed, m.damage)
			}
			checkOutputs(t, m, rng)
		})
	})
}
