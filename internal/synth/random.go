package synth

import (
	"fmt"
	"math/bits"
	"math/rand/v2"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// AllFields is every sample field, with the plain one of the two forms of weight.
const AllFields = perfdata.SampleWeightStruct - 1

// RandomAttr returns an attr with any layout that has an identifier and a time.
func RandomAttr(rng *rand.Rand) perfdata.Attr {
	a := Attr
	a.Config = rng.Uint64N(8)
	a.SampleType = perfdata.SampleType(rng.Uint64())&AllFields | perfdata.SampleIdentifier | perfdata.SampleTime
	if !a.SampleType.Has(perfdata.SampleWeight) && rng.IntN(2) == 0 {
		a.SampleType |= perfdata.SampleWeightStruct
	}
	a.ReadFormat = perfdata.ReadFormat(rng.Uint64N(32)) | perfdata.ReadID
	a.BranchSampleType = rng.Uint64() & (perfdata.BranchHWIndex | perfdata.BranchCounters)
	a.SampleRegsUser, a.SampleRegsIntr = rng.Uint64N(256), rng.Uint64N(256)
	return a
}

// RandomSample fills exactly the fields that a records, for the event with the given id.
func RandomSample(rng *rand.Rand, a *perfdata.Attr, id, time uint64) *perfdata.Sample {
	t := a.SampleType
	value := func(field perfdata.SampleType, v uint64) uint64 {
		if t.Has(field) {
			return v
		}
		return 0
	}
	word := func(field perfdata.SampleType) uint64 { return value(field, rng.Uint64()) }
	words := func(field perfdata.SampleType, n int) (w perfdata.Words) {
		for ; n > 0 && t.Has(field); n-- {
			w = append(w, perfdata.NewWords(rng.Uint64N(perfdata.ContextMin))...)
		}
		return w
	}
	regs := func(field perfdata.SampleType, mask uint64) (r perfdata.Regs) {
		if r.ABI = value(field, rng.Uint64N(3)); r.ABI != 0 {
			r.Values = words(field, bits.OnesCount64(mask))
		}
		return r
	}
	pid, branches := 1+rng.Uint64N(3), rng.IntN(3)
	s := &perfdata.Sample{
		Stamp: perfdata.Stamp{
			PID: int32(value(perfdata.SampleTID, pid)), TID: int32(value(perfdata.SampleTID, pid+8*rng.Uint64N(2))),
			CPU: int32(value(perfdata.SampleCPU, rng.Uint64N(8))), Time: value(perfdata.SampleTime, time),
			ID: value(perfdata.SampleID|perfdata.SampleIdentifier, id), StreamID: value(perfdata.SampleStreamID, id),
		},
		Fields: t, IP: value(perfdata.SampleIP, rng.Uint64N(1<<16)), Addr: word(perfdata.SampleAddr),
		Period: value(perfdata.SamplePeriod, 1+rng.Uint64N(1e6)), Callchain: words(perfdata.SampleCallchain, rng.IntN(5)),
		Branches: words(perfdata.SampleBranchStack, 3*branches), Stack: words(perfdata.SampleStackUser, rng.IntN(3)),
		RegsUser: regs(perfdata.SampleRegsUser, a.SampleRegsUser), RegsIntr: regs(perfdata.SampleRegsIntr, a.SampleRegsIntr),
		Weight: word(perfdata.SampleWeight | perfdata.SampleWeightStruct), DataSrc: word(perfdata.SampleDataSrc),
		Transaction: word(perfdata.SampleTransaction), PhysAddr: word(perfdata.SamplePhysAddr), Cgroup: word(perfdata.SampleCgroup),
		DataPageSize: word(perfdata.SampleDataPageSize), CodePageSize: word(perfdata.SampleCodePageSize),
		Aux: words(perfdata.SampleAux, rng.IntN(3)),
	}
	s.StackUsed = rng.Uint64N(uint64(len(s.Stack)) + 1)
	if t.Has(perfdata.SampleRaw) {
		s.Raw = words(perfdata.SampleRaw, 1+rng.IntN(3))[4:]
	}
	if t.Has(perfdata.SampleRead) {
		s.Read = readBlock(a.ReadFormat, id, time)
	}
	if a.BranchSampleType&perfdata.BranchHWIndex != 0 {
		s.BranchIndex = word(perfdata.SampleBranchStack)
	}
	if a.BranchSampleType&perfdata.BranchCounters != 0 {
		s.BranchCounters = words(perfdata.SampleBranchStack, branches)
	}
	return s
}

// readBlock is the reading of one counter, alone or as a group of one.
func readBlock(f perfdata.ReadFormat, id, value uint64) (block perfdata.Words) {
	add := func(present bool, v uint64) {
		if present {
			block = append(block, perfdata.NewWords(v)...)
		}
	}
	group := f&perfdata.ReadGroup != 0
	add(group, 1)
	add(!group, value)
	add(f&perfdata.ReadTimeEnabled != 0, 1000)
	add(f&perfdata.ReadTimeRunning != 0, 900)
	add(group, value)
	add(f&perfdata.ReadID != 0, id)
	add(f&perfdata.ReadLost != 0, 0)
	return block
}

// Random returns a sorted recording of one to three events of random layouts:
// a prologue, then n samples among sideband of many kinds.
func Random(rng *rand.Rand, n int) *Recording {
	attrs := make([]perfdata.Attr, 1+rng.IntN(3))
	for i := range attrs {
		attrs[i] = RandomAttr(rng)
	}
	r := New(attrs...)
	r.Header.SetCPUs(8, 8)
	r.Header.SetCmdline([]string{"perf"})
	r.Header.AddBuildID(perfdata.BuildID{Mode: perfdata.ModeUser, PID: perfdata.HostPID, ID: "0123456789abcdef", Path: "/bin/synth"})
	r.Add(0, perfdata.IDIndexRecords([]perfdata.IDEntry{{ID: 1, TID: -1}})[0])
	r.Comm(0, 1, "synth")
	r.Mmap(0, 1, 0x1000, 0x8000, "/bin/synth")
	r.Marker(perfdata.TypeFinishedInit)
	for i := range n {
		time, event := uint64(1000+10*i), rng.IntN(len(attrs))
		id, a := uint64(event+1), &attrs[event]
		r.AddSample(event, perfdata.Mode(1+rng.IntN(2)), RandomSample(rng, a, id, time))
		switch rng.IntN(8) {
		case 0:
			r.Marker(perfdata.TypeFinishedRound)
		case 1, 2:
			r.Add(time+1, a.WithTrailer(randomSideband(rng), perfdata.Stamp{PID: 1, TID: 1, Time: time + 1, ID: id}))
		}
	}
	return r
}

// LateEvent returns what can follow a pipe made by Random: one more event, with its group and a sample.
func LateEvent(rng *rand.Rand) *Recording {
	const id = 9
	r := New(RandomAttr(rng))
	e := &r.Header.Events[0]
	e.IDs[0] = id
	r.Header.SetGroups([]perfdata.Group{{Members: 1}})
	r.Add(0, AttrRecord(e.Attr, id))
	r.Add(0, perfdata.NewRecord(perfdata.TypeFeature, 0, append(perfdata.NewWords(uint64(perfdata.FeatureGroupDesc)), r.Header.Features[perfdata.FeatureGroupDesc]...)))
	r.AddSample(0, perfdata.ModeUser, RandomSample(rng, &e.Attr, id, 5000))
	return r
}

func randomSideband(rng *rand.Rand) perfdata.Record {
	pid, name := 1+rng.Int32N(3), fmt.Sprint("/lib/", rng.Uint64()>>rng.IntN(64))
	all := []interface{ Record() perfdata.Record }{
		&perfdata.Comm{PID: pid, TID: pid, Name: name[:6], Exec: rng.IntN(2) == 0},
		&perfdata.Mmap{Mode: perfdata.ModeUser, PID: pid, TID: pid, Start: rng.Uint64N(16) << 12, Len: 0x3000, Path: name, V2: rng.IntN(2) == 0},
		&perfdata.Task{PID: pid + 1, TID: pid + 1, ParentPID: pid, ParentTID: pid, Exit: rng.IntN(2) == 0},
		&perfdata.Ksymbol{Addr: rng.Uint64N(16) << 12, Len: 0x800, Kind: 1, Removed: rng.IntN(2) == 0, Name: name},
	}
	return all[rng.IntN(len(all))].Record()
}

// Seeded returns the generator that a seed stands for.
func Seeded[T int | uint64](seed T) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }
