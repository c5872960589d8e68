package perfdata_test

import (
	"bytes"
	"errors"
	"math"
	"testing"

	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

func TestSidebandSurvivesEncoding(t *testing.T) {
	for _, m := range []perfdata.Mmap{
		{Mode: perfdata.ModeKernel, PID: -1, Start: 1, Len: 2, Pgoff: 3, Path: "[kernel.kallsyms]_text"},
		{Mode: perfdata.ModeUser, V2: true, PID: 4, TID: 5, Major: 6, Minor: 7, Inode: 8, Generation: 9, Prot: 5, Flags: 2, Path: "/eight/b", Data: true},
		{Mode: perfdata.ModeGuestUser, V2: true, BuildID: "0123456789abcdef", Path: "/a"},
	} {
		same(t, m.Record().Mmap(), m)
	}
	comm := perfdata.Comm{PID: 1, TID: 2, Name: "name", Exec: true}
	same(t, comm.Record().Comm(), comm)
	for _, task := range []perfdata.Task{{PID: 1, ParentPID: 2, TID: 3, ParentTID: 4, Time: 5, Existing: true}, {Exit: true}} {
		same(t, task.Record().Task(), task)
	}
	symbol := perfdata.Ksymbol{Addr: 1, Len: 2, Kind: 1, Removed: true, Name: "bpf_prog"}
	same(t, symbol.Record().Ksymbol(), symbol)
	id := perfdata.BuildID{Mode: perfdata.ModeUser, PID: perfdata.HostPID, ID: "00112233", Path: "/bin/sh"}
	same(t, id.Record().BuildID(), id)
}

func TestSidebandThatIsOnlyDecoded(t *testing.T) {
	record := func(kind perfdata.Type, misc uint16, words ...uint64) perfdata.Record {
		return perfdata.NewRecord(kind, misc, perfdata.NewWords(words...))
	}
	same(t, record(perfdata.TypeLost, 0, 7, 9).Lost(), perfdata.Lost{ID: 7, Count: 9})
	same(t, record(perfdata.TypeLostSamples, 1<<15, 9).Lost(), perfdata.Lost{Count: 9, Filtered: true})
	same(t, record(perfdata.TypeSwitchCPUWide, 3<<13, 6<<32|5).Switch(), perfdata.Switch{Out: true, Preempted: true, CPUWide: true, OtherPID: 5, OtherTID: 6})
	id, path := record(perfdata.TypeCgroup, 0, 3, '/').Cgroup()
	cookie, chain := record(perfdata.TypeCallchainDeferred, 0, 4, 1, 0x10).DeferredCallchain()
	same(t, []any{id, path, cookie, chain.Values()}, []any{3, "/", 4, []uint64{0x10}})
}

func TestTrailerOfAnOverstatedRecordIsFoundFromTheFront(t *testing.T) {
	stamp := perfdata.Stamp{PID: 1, TID: 2, CPU: 3, Time: 4, ID: 1}
	r := synth.Attr.WithTrailer((&perfdata.Ksymbol{Name: "bpf_prog"}).Record(), stamp)
	r = perfdata.NewRecord(r.Type(), 0, append(r[perfdata.HeaderSize:], bytes.Repeat([]byte{0xee}, 32)...))
	trailer, _ := decoderFor(t, synth.Attr, synth.Attr).Trailer(r)
	same(t, trailer.Stamp, stamp)
}

func TestALongIDIndexIsSplit(t *testing.T) {
	entries := make([]perfdata.IDEntry, 3000)
	for i := range entries {
		entries[i] = perfdata.IDEntry{ID: uint64(i), Ring: 2, CPU: -1, TID: 4, MachinePID: int64(i % 2), VCPU: 6}
	}
	var got []perfdata.IDEntry
	for _, r := range perfdata.IDIndexRecords(entries) {
		got = append(got, r[:r.Size()].IDIndex()...)
	}
	same(t, got, entries)
}

func TestAttrsOfEverySize(t *testing.T) {
	for _, size := range []int{64, 72, 80, 96, 104, 112, 120, 128, 136, 144, 176, 4096} {
		b := make([]byte, size+8)
		for i := range b {
			b[i] = byte(i) | 1
		}
		le.PutUint32(b[4:], uint32(size))
		a, n, err := perfdata.ParseAttr(b)
		if err != nil || n != size || a.Size() != max(size, 128) {
			t.Fatalf("size %d: read %d, to be written in %d; %v", size, n, a.Size(), err)
		}
		if again := a.Append(nil, a.Size()); !bytes.Equal(again[8:size], b[8:size]) || bytes.Count(again[size:], []byte{0}) != len(again)-size {
			t.Errorf("size %d: written as %x", size, again)
		}
	}
	if a, _, _ := perfdata.ParseAttr(synth.Attr.Append(nil, 176)); a != synth.Attr {
		t.Errorf("zeros at the end are kept: %+v", a)
	}
	for size, ok := range map[uint32]bool{0: true, 63: false, 8200: false, 4104: false, math.MaxUint32: false} {
		b := make([]byte, 8192)
		le.PutUint32(b[4:], size)
		if _, _, err := perfdata.ParseAttr(b); errors.Is(err, perfdata.ErrMalformed) == ok {
			t.Errorf("size %d: %v", size, err)
		}
	}
}
