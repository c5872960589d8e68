package reader_test

import (
	"bytes"
	"runtime"
	"slices"
	"testing"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// readWithin fails if reading allocates more than the given number of MiB in all.
func readWithin(t *testing.T, mib uint64, data []byte) contents {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c := readBytes(t, data)
	runtime.ReadMemStats(&after)
	if n := (after.TotalAlloc - before.TotalAlloc) >> 20; n > mib {
		t.Errorf("%d bytes of input made it allocate %d MiB", len(data), n)
	}
	return c
}

func TestNoClaimIsBelievedBeforeAllocating(t *testing.T) {
	r := synth.Random(synth.Seeded(1), 2)
	r.Add(0, synth.Auxtrace(make([]byte, 8)))
	for _, whole := range [][]byte{r.File(plain), r.Pipe(plain)} {
		for at := 8; at+4 <= len(whole); at += 4 {
			data := slices.Clone(whole)
			le.PutUint32(data[at:], 1<<27)
			readWithin(t, 4, data)
		}
	}
}

// zeros returns a zstd frame of n blocks, each 128 KiB of zeros in 4 bytes.
func zeros(windowLog byte, n int) []byte {
	const runLength = 1 << 1
	return append([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3}, bytes.Repeat([]byte{runLength, 0, 128 << 10 >> 13, 0}, n)...)
}

func TestDecompressionBombs(t *testing.T) {
	r := simple(3)
	const terabyte = 1 << 23
	inRecords := func(frame []byte) []byte {
		return append(r.Pipe(plain), compressedRecords(perfdata.TypeCompressed, [][]byte{frame}, 60_000)...)
	}
	for want, data := range map[string][]byte{
		"limit of 64 MiB that is no record": inRecords(zeros(17, terabyte)),
		"window size exceeded":              inRecords(zeros(31, 1)),
		"limit of 1000 times":               append(zstdWrapped(t, r.File(plain)), zeros(17, terabyte)...),
	} {
		c := readWithin(t, 16, data)
		says(t, c.damage, want)
		sameRecords(t, c.records, r.Records)
	}
	claim := perfdata.NewRecord(perfdata.TypeAuxtrace, 0, perfdata.NewWords(1<<29, 0, 0, 0, 0))
	c := readWithin(t, 16, inRecords(append(zstdWrapped(t, claim), zeros(17, 1<<13)...)))
	says(t, c.warnings, "AUXTRACE record claims more than the limit of 64 MiB")
}

func TestTooManyEventsAreRefused(t *testing.T) {
	r := synth.New(slices.Repeat([]perfdata.Attr{synth.Attr}, codec.MaxEvents+1)...)
	refused(t, readBytes(t, r.File(plain)), "limit", "16384")
	refused(t, readBytes(t, r.Pipe(plain)), "limit", "16384")

	r = simple(1)
	late := append(synth.AttrRecord(synth.Attr), r.Records[0].Record...)
	says(t, readBytes(t, append(r.Pipe(plain), bytes.Repeat(late, 257)...)).damage, "limit of 256 events")
}
