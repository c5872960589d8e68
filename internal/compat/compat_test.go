package compat_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/internal/compat"
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/internal/testenv"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

var le = binary.LittleEndian

func downgrade(t *testing.T, r *synth.Recording) (*synth.Recording, *synth.Report) {
	t.Helper()
	report := &synth.Report{}
	src, err := compat.Downgrade(&synth.Recording{Header: r.Header, Records: slices.Clone(r.Records)}, report)
	if err != nil {
		t.Fatal(err)
	}
	out := &synth.Recording{Header: src.Session()}
	err = flow.Each(src, func(records []perfdata.Timed) error {
		for _, record := range records {
			out.Add(record.Time, slices.Clone(record.Record))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return out, report
}

// program is a BPF_PROG_INFO section of one entry.
func program(infoSize int) []byte {
	b := le.AppendUint32(le.AppendUint32(le.AppendUint32(nil, 1), uint32(infoSize)), 8)
	return append(append(le.AppendUint64(b, 0), make([]byte, infoSize)...), "the data"...)
}

// future has one of everything that perf 6.1 does not know.
func future() *synth.Recording {
	a := synth.Attr
	a.SampleType |= perfdata.SampleBranchStack | perfdata.SampleRegsIntr | perfdata.SamplePhysAddr | 1<<30
	a.Flags |= perfdata.FlagDeferCallchain | 1<<45
	a.BranchSampleType, a.SampleRegsIntr, a.Tail = perfdata.BranchCounters|8, 1, "config3.config4"
	r := synth.New(a)
	r.Header.Set(33, []byte("machine"))
	r.Header.Set(perfdata.FeatureBPFProgInfo, program(248))
	r.Comm(0, 1, "future")
	r.Add(0, perfdata.NewRecord(perfdata.TypeBPFMetadata, 0, make([]byte, 520)))
	r.Add(0, perfdata.NewRecord(perfdata.TypeAuxtraceInfo, 0, perfdata.NewWords(9)))
	r.Add(0, append(perfdata.NewRecord(perfdata.TypeAuxtrace, 0, perfdata.NewWords(8, 0, 0, 0, 0)), "aux data"...))
	r.AddSample(0, perfdata.ModeKernel, &perfdata.Sample{
		Stamp: perfdata.Stamp{PID: 1, TID: 1, Time: 1000}, IP: 0xffff0, PhysAddr: 0xabcd,
		Callchain: perfdata.NewWords(perfdata.ContextKernel, 0xffff0, perfdata.ContextUserDeferred, 77),
		Branches:  perfdata.NewWords(0x10, 0x20, 0), BranchCounters: perfdata.NewWords(5),
		RegsIntr: perfdata.Regs{ABI: 2, Values: perfdata.NewWords(0x42), SIMD: perfdata.NewWords(1, 2, 0, 0, 0xaa, 0xbb)},
	})
	stamp := perfdata.Stamp{PID: 1, TID: 1, Time: 2000}
	r.Sideband(stamp, perfdata.NewRecord(perfdata.TypeCallchainDeferred, 0, perfdata.NewWords(77, 1, 0x4444)))
	r.Sideband(stamp, perfdata.NewRecord(40, 0, nil))
	r.Add(0, perfdata.NewRecord(32769, 0, []byte("another tool's")))
	late := synth.Attr
	late.Tail = "config3"
	r.Add(0, synth.AttrRecord(late, 9))
	r.Add(0, perfdata.NewRecord(perfdata.TypeFeature, 0, perfdata.NewWords(34, 64)))
	r.Add(0, perfdata.NewRecord(perfdata.TypeFeature, 0, perfdata.NewWords(36)))
	return r
}

func TestAllThatIsDroppedIsListed(t *testing.T) {
	out, report := downgrade(t, future())
	want := []string{
		"the 16 bytes beyond 128 of the attr of cpu-clock",
		"the flags 0x200000000000 of the attr of cpu-clock",
		"the sample_type bits 0x40000000, with their fields, of the attr of cpu-clock",
		"the branch_sample_type bits 0x80000 of the attr of cpu-clock",
		"the newer fields of bpf_prog_info, in 1 programs",
		"the header's feature 33",
		"1 records of type 84 (BPF_METADATA)",
		"1 records of type 70 (AUXTRACE_INFO)",
		"1 records of type 71 (AUXTRACE)",
		"branch counters, in 1 samples",
		"SIMD registers, in 1 samples",
		"1 records of type 40",
		"1 records of type 32769",
		"the 8 bytes beyond 128 of the attr of cpu-clock",
		"the header's feature 34",
	}
	if got := report.Stats["compat_dropped"].([]string); !slices.Equal(got, want) {
		t.Errorf("dropped\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	if !bytes.Equal(out.Header.Features[perfdata.FeatureBPFProgInfo], program(232)) {
		t.Error("the program's info was not cut to size, or lost its data")
	}
}

func TestPerfReadsTheResult(t *testing.T) {
	out, _ := downgrade(t, future())
	path := filepath.Join(t.TempDir(), "perf.data")
	for _, data := range [][]byte{out.File(writer.Options{}), out.Pipe(writer.Options{})} {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		dump := testenv.Run(t, "perf", "report", "-D", "-i", path)
		for _, want := range []string{"phys_addr: 0xabcd", "0000000000004444", "0x0000000000000042", "0000000000000010 -> 0000000000000020"} {
			if !strings.Contains(dump, want) {
				t.Errorf("perf does not show %q in\n%s", want, dump)
			}
		}
	}
}

func TestOnlyNewerFieldsChange(t *testing.T) {
	for seed := range uint64(200) {
		r := synth.Random(synth.Seeded(seed), 20)
		out, _ := downgrade(t, r)
		before, _ := r.Header.Decoder()
		_, err := out.Header.Decoder()
		if err != nil || len(out.Records) != len(r.Records) {
			t.Fatalf("seed %d: %d of %d records, %v", seed, len(out.Records), len(r.Records), err)
		}
		for i, got := range out.Records {
			want := r.Records[i].Record
			if want.Type() == perfdata.TypeSample {
				var s perfdata.Sample
				event := before.Sample(want, &s)
				s.BranchCounters = nil
				want, _ = out.Header.Events[event].Attr.AppendSample(nil, want.Misc(), &s)
			}
			if !synth.WellFormed(out.Header, got.Record) || !bytes.Equal(got.Record, want) {
				t.Fatalf("seed %d: record %d is\n%x, want\n%x", seed, i, got.Record, want)
			}
		}
	}
}

func TestWatchSuggestsCompatOnlyWhereItHelps(t *testing.T) {
	old, newRecord := synth.New(), synth.New()
	old.Sample(1, 1, 0x10)
	newRecord.Add(0, perfdata.NewRecord(perfdata.TypeBPFMetadata, 0, make([]byte, 8)))
	for r, want := range map[*synth.Recording]int{old: 0, newRecord: 1, future(): 1} {
		report := &synth.Report{}
		if err := flow.Each(compat.Watch(r, report), func([]perfdata.Timed) error { return nil }); err != nil || len(report.Notes) != want {
			t.Errorf("notes %q, want %d; %v", report.Notes, want, err)
		}
	}
}
