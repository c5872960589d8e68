package deferred

import (
	"io"
	"slices"
	"testing"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/framing"
	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

const kernelIP = 0xffffffff81000010

// A script is a recording that is handed out in batches whose storage is reused.
type script struct {
	*synth.Recording
	batch, read int
	last        []perfdata.Timed
}

func newScript(batch int) *script {
	attr := synth.Attr
	attr.Flags |= attrBits
	attr.SampleType |= perfdata.SampleWeight
	return &script{Recording: synth.New(attr), batch: batch}
}

func (s *script) Next() ([]perfdata.Timed, error) {
	for _, t := range s.last {
		clear(t.Record)
	}
	n := min(s.batch, len(s.Records)-s.read)
	if s.last, s.read = s.Records[s.read:s.read+n], s.read+n; n == 0 {
		return nil, io.EOF
	}
	return s.last, nil
}

func (s *script) sample(time uint64, tid int32, cookie uint64) {
	s.AddSample(0, perfdata.ModeKernel, &perfdata.Sample{
		Stamp: perfdata.Stamp{Time: time, PID: tid, TID: tid}, IP: kernelIP, Weight: time,
		Callchain: perfdata.NewWords(perfdata.ContextKernel, kernelIP, perfdata.ContextUserDeferred, cookie),
	})
}

func (s *script) frames(time uint64, tid int32, cookie uint64, chain ...uint64) {
	body := perfdata.NewWords(append([]uint64{cookie, uint64(len(chain))}, chain...)...)
	s.Sideband(perfdata.Stamp{Time: time, PID: tid, TID: tid}, perfdata.NewRecord(perfdata.TypeCallchainDeferred, uint16(perfdata.ModeUser), body))
}

// fold returns each sample's user frames, having checked all else.
func (s *script) fold(t *testing.T) (users [][]uint64, report synth.Report) {
	t.Helper()
	src, err := Fold(s, &report)
	if err != nil {
		t.Fatal(err)
	}
	if src.Session().Events[0].Attr.Flags.Has(attrBits) || !s.Header.Events[0].Attr.Flags.Has(attrBits) {
		t.Fatal("the bits must be cleared, and in a copy")
	}
	decoder, _ := framing.New(src.Session())
	var newest uint64
	err = flow.Each(src, func(records []perfdata.Timed) error {
		for _, r := range records {
			if _, ok := decoder.Check(r.Record); !ok || r.Record.Size() != len(r.Record) || r.Time < newest || r.Record.Type() == perfdata.TypeCallchainDeferred {
				t.Fatalf("a bad or misplaced %v at %d", r.Record.Type(), r.Time)
			}
			if newest = r.Time; r.Record.Type() != perfdata.TypeSample {
				continue
			}
			var sample perfdata.Sample
			decoder.Sample(r.Record, &sample)
			chain := sample.Callchain.Values()
			if sample.Weight != r.Time || chain[1] != kernelIP || len(chain) > 2 && chain[2] != perfdata.ContextUser {
				t.Fatalf("the sample at %d has weight %d and chain %x", r.Time, sample.Weight, chain)
			}
			users = append(users, chain[min(len(chain), 3):])
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return users, report
}

func TestEverySampleGetsItsOwnFrames(t *testing.T) {
	for seed := range uint64(200) {
		rng := synth.Seeded(seed)
		s := newScript(1 + rng.IntN(40))
		var cookies []uint64
		sent := map[uint64]bool{}
		current := [4]uint64{100, 200 << 20, 300 << 20, 400 << 20}
		for time := uint64(1); time < 300; time++ {
			tid := int32(rng.IntN(len(current)))
			switch cookie := current[tid]; rng.IntN(8) {
			case 0: // its record may have been lost
				current[tid]++
			case 1, 2:
				s.frames(time, tid, cookie, cookie, 7)
				sent[cookie] = true
			default:
				s.sample(time, tid, cookie)
				cookies = append(cookies, cookie)
			}
		}
		users, report := s.fold(t)
		if len(users) != len(cookies) {
			t.Fatalf("seed %d: %d samples of %d", seed, len(users), len(cookies))
		}
		missing := uint64(0)
		for i, cookie := range cookies {
			want := []uint64{cookie, 7}
			if !sent[cookie] {
				want, missing = nil, missing+1
			}
			if !slices.Equal(users[i], want) {
				t.Fatalf("seed %d: sample %d has %x, want %x", seed, i, users[i], want)
			}
		}
		if got := report.Stats["deferred_chains"].(map[string]uint64)["missing"]; got != missing || (missing > 0) != (len(report.Warnings) == 1) {
			t.Fatalf("seed %d: %d reported missing, of %d; %q", seed, got, missing, report.Warnings)
		}
	}
}

func TestTheWaitIsCapped(t *testing.T) {
	for name, wait := range map[string]func(*script){
		"time": func(s *script) { s.Comm(2+maxWaitTime, 2, "later") },
		"bytes": func(s *script) {
			for range maxWaitBytes/(32<<10) + 1 {
				s.Sideband(perfdata.Stamp{Time: 2}, perfdata.NewRecord(perfdata.TypeAux, 0, make([]byte, 32<<10)))
			}
		},
		"exit": func(s *script) {
			s.Sideband(perfdata.Stamp{Time: 2}, (&perfdata.Task{PID: 1, TID: 1, Exit: true}).Record())
		},
	} {
		s := newScript(1)
		s.sample(1, 1, 5)
		wait(s)
		s.frames(3+maxWaitTime, 1, 5, 9)
		src, _ := Fold(s, &synth.Report{})
		first, err := src.Next()
		if err != nil || first[0].Record.Type() != perfdata.TypeSample || s.read == len(s.Records) {
			t.Errorf("%s: the sample came after %d of %d records: %v", name, s.read, len(s.Records), err)
		}
	}
}

func TestAChainIsCutToFitItsRecord(t *testing.T) {
	s := newScript(1)
	s.sample(1, 1, 5)
	s.frames(2, 1, 5, make([]uint64, 8184)...)
	if users, _ := s.fold(t); len(users[0]) < 8170 || len(users[0]) >= 8184 {
		t.Errorf("%d frames", len(users[0]))
	}
}

func TestALateAttrLosesItsBits(t *testing.T) {
	r := synth.New()
	attr := newScript(1).Header.Events[0].Attr
	r.Add(0, perfdata.NewRecord(perfdata.TypeAttr, 0, append(attr.Append(nil, 136), perfdata.NewWords(2)...)))
	src, _ := Fold(r, &synth.Report{})
	records, err := src.Next()
	if err != nil {
		t.Fatal(err)
	}
	attr.Flags &^= attrBits
	if got, size, _ := perfdata.ParseAttr(records[0].Record[perfdata.HeaderSize:]); got != attr || size != 136 {
		t.Errorf("got %+v of %d bytes", got, size)
	}
}
