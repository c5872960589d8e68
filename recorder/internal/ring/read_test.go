//go:build linux

package ring

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

const testSize = 4096

// The tests play the kernel's part.
func fakeRing() *Ring {
	return &Ring{control: new(unix.PerfEventMmapPage), data: make([]byte, testSize), spare: make([]byte, testSize)}
}

func (r *Ring) put(at uint64, record []byte) {
	for i, b := range record {
		r.data[(at+uint64(i))%testSize] = b
	}
}

func randomRecord(random *rand.Rand) []byte {
	return perfdata.NewRecord(perfdata.TypeSample, 0, bytes.Repeat([]byte{byte(random.Int()), 1}, random.IntN(200)))
}

func TestDrainGivesEveryRecordWhole(t *testing.T) {
	r, random := fakeRing(), rand.New(rand.NewPCG(1, 2))
	var want, got []byte
	for range 1000 {
		for range random.IntN(10) {
			record := randomRecord(random)
			r.put(r.control.Data_head, record)
			r.control.Data_head, want = r.control.Data_head+uint64(len(record)), append(want, record...)
		}
		err := r.Drain(func(chunk []byte) error {
			got = append(got, WholeRecords(chunk, len(chunk))...)
			return nil
		})
		if err != nil || r.control.Data_tail != r.control.Data_head {
			t.Fatalf("%v, with the tail at %d of %d", err, r.control.Data_tail, r.control.Data_head)
		}
	}
	if !bytes.Equal(got, want) {
		t.Error("the records differ")
	}
	r.put(r.control.Data_head, make([]byte, 8))
	if r.control.Data_head += 8; r.Drain(nil) == nil {
		t.Error("a record of no size is accepted")
	}
}

func TestNewestGivesWhatFitsOnce(t *testing.T) {
	r, random := fakeRing(), rand.New(rand.NewPCG(3, 4))
	for range 100 {
		var written [][]byte
		for range random.IntN(50) {
			record := randomRecord(random)
			r.control.Data_head -= uint64(len(record))
			r.put(r.control.Data_head, record)
			written = append(written, record)
		}
		for len(slices.Concat(written...)) > testSize {
			written = written[1:]
		}
		if got, want := r.Newest(), slices.Concat(written...); !bytes.Equal(got, want) {
			t.Fatalf("%d bytes, want the newest %d, oldest first", len(got), len(want))
		}
	}
}
