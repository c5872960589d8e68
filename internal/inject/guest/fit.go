package guest

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"sort"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/inject/combine"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// The search for a better offset. Times are in ns.
const (
	fitReach   = 10e9 // how far off the clock may be
	fitStep    = 20e3
	fitSamples = 1024    // the most that are kept
	fitLeast   = 50      // the fewest that mean anything
	fitEffort  = 1 << 27 // lookups after which the search gives up
)

// A probe is one of the host's samples of a guest's user code.
type probe struct {
	time, ip uint64
	vcpu     int32
}

// probes keeps an even selection of them, however many there are.
type probes struct {
	kept          []probe
	seen, skipped uint64 // skipped is one less than a power of two
}

func (p *probes) add(s probe) {
	if p.seen&p.skipped == 0 {
		if p.kept = append(p.kept, s); len(p.kept) == fitSamples {
			for i := range fitSamples / 2 {
				p.kept[i] = p.kept[2*i]
			}
			p.kept, p.skipped = p.kept[:fitSamples/2], 2*p.skipped+1
		}
	}
	p.seen++
}

// A fit lets each stretch in which a task ran vote for the shifts of the guest's
// clock that would put a probe in it, if the task has that probe's ip mapped.
type fit struct {
	*vm
	model   *machine.Model
	running map[int32]sighting // by vCPU
	votes   []int32            // by step from -fitReach on, as differences from the one before
	effort  int
	decoded combine.Decoded
}

var errGaveUp = errors.New("too many context switches")

// suggestion returns a flag with an offset that aligns the recordings, or "".
// It is only ever suggested: a guess must not pass for a measurement.
func (v *vm) suggestion() string {
	if !v.timeline.switches || len(v.probes.kept) < fitLeast {
		return ""
	}
	f := &fit{vm: v, running: map[int32]sighting{}, votes: make([]int32, 2*fitReach/fitStep+2)}
	if f.read() != nil {
		return "" // the recording was read once, so there is nothing new to report
	}
	for i := 1; i < len(f.votes); i++ {
		f.votes[i] += f.votes[i-1]
	}
	best := slices.Max(f.votes)
	first := slices.Index(f.votes, best)
	width := slices.IndexFunc(f.votes[first:], func(n int32) bool { return n != best })
	if 100*int(best) < (100+leastShare)/2*len(v.probes.kept) {
		return ""
	}
	shift := int64(first)*fitStep + int64(width)*fitStep/2 - fitReach
	flag := fmt.Sprintf("--guest %s,%d,%d", v.Path, v.PID, int64(v.clock.offset-v.clock.units(shift)))
	if v.Scale.Num != v.Scale.Den {
		flag += fmt.Sprintf(",%d/%d", v.Scale.Num, v.Scale.Den)
	}
	return fmt.Sprintf(". The samples fit best with the guest's records moved by %+.1f ms: try %s", float64(shift)/1e6, flag)
}

// units returns a length of the host's time in the units of the offset, modulo 2^64.
func (c *clock) units(ns int64) uint64 {
	n, d := new(big.Int).SetUint64(c.scale.Num), new(big.Int).SetUint64(c.scale.Den)
	if n.Mul(n, big.NewInt(ns)); c.basis == byCycles {
		n.Lsh(n, uint(c.host.Shift))
		d.Mul(d, new(big.Int).SetUint64(c.host.Mult))
	}
	return uint64(n.Quo(n, d).Int64())
}

func (f *fit) read() error {
	reading, err := f.Recording.Open(true)
	if err != nil {
		return err
	}
	defer reading.Close()
	if f.model, err = machine.New(reading.Session()); err != nil {
		return err
	}
	err = flow.Each(reading, func(records []perfdata.Timed) error {
		for _, t := range records {
			if err := f.follow(t); err != nil {
				return err
			}
		}
		return nil
	})
	for vcpu := range f.running {
		f.vote(vcpu, f.last)
	}
	return err
}

func (f *fit) follow(t perfdata.Timed) error {
	kind := t.Record.Type()
	if kind == perfdata.TypeSample {
		return nil
	}
	if d := &f.decoded; isReal(t.Time) && d.Decode(f.model.Decoder, t.Record) {
		vcpu, now := f.vcpuOf(d), f.clock.hostTime(t.Time)
		// An exec ends a stretch too, as it ends the mappings.
		if s, ok := sight(d, now, kind != perfdata.TypeComm); ok {
			if _, known := f.running[vcpu]; !known {
				f.running[vcpu] = sighting{time: f.first, after: s.before}
			}
			f.vote(vcpu, now)
			f.running[vcpu] = s
		}
	}
	if f.effort > fitEffort {
		return errGaveUp
	}
	return applyStrictly(f.model, t)
}

// vote ends the stretch that a vCPU is in.
func (f *fit) vote(vcpu int32, end uint64) {
	since, kept := f.running[vcpu], f.probes.kept
	process := f.model.Host.Process(since.after.pid)
	if process == nil || len(process.Space.Mappings()) == 0 || end <= since.time {
		return
	}
	step := func(shift int64) int64 { return (min(max(shift, -fitReach), fitReach) + fitReach) / fitStep }
	kept = kept[sort.Search(len(kept), func(i int) bool { return kept[i].time+fitReach >= since.time }):]
	for _, p := range kept {
		if p.time > end+fitReach {
			break
		}
		if f.effort++; p.vcpu == vcpu && process.Space.Find(p.ip).File != nil {
			f.votes[step(int64(p.time-end))]++
			f.votes[step(int64(p.time-since.time))]--
		}
	}
}
