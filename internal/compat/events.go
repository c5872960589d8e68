package compat

import (
	"fmt"
	"slices"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// What perf 6.1 knows of an attr.
const (
	attrSize    = 128
	flagBits    = perfdata.FlagDeferCallchain - 1
	sampleBits  = perfdata.SampleWeightStruct<<1 - 1
	branchBits  = perfdata.BranchCounters - 1
	mayBeNewer  = perfdata.SampleBranchStack | perfdata.SampleRegsUser | perfdata.SampleRegsIntr | ^sampleBits
	registerABI = 3
)

// An event is how one event's samples go out.
type event struct {
	attr    perfdata.Attr
	rewrite bool
}

// older returns what perf 6.1 knows of an attr.
func older(a perfdata.Attr) perfdata.Attr {
	a.Tail, a.Reserved, a.AuxAction = "", 0, 0
	a.Flags, a.SampleType, a.BranchSampleType = a.Flags&flagBits, a.SampleType&sampleBits, a.BranchSampleType&branchBits
	return a
}

// addEvent returns the attr that stands for event i of the header.
func (d *downgrader) addEvent(i int) perfdata.Attr {
	was, name := d.header.Events[i].Attr, d.header.EventName(i)
	a := older(was)
	for _, change := range []struct {
		made bool
		what string
	}{
		{was.Tail != "", fmt.Sprintf("the %d bytes beyond %d", was.Size()-attrSize, attrSize)},
		{was.Reserved != 0 || was.AuxAction != 0, "the fields that were once reserved"},
		{was.Flags != a.Flags, fmt.Sprintf("the flags %#x", uint64(was.Flags^a.Flags))},
		{was.SampleType != a.SampleType, fmt.Sprintf("the sample_type bits %#x, with their fields,", uint64(was.SampleType^a.SampleType))},
		{was.BranchSampleType != a.BranchSampleType, fmt.Sprintf("the branch_sample_type bits %#x", was.BranchSampleType^a.BranchSampleType)},
	} {
		if change.made {
			d.dropped.add(part{text: fmt.Sprintf("%s of the attr of %s", change.what, name)})
		}
	}
	e := event{attr: a, rewrite: was.SampleType.Has(mayBeNewer)}
	d.events, d.rewrites = append(d.events, e), d.rewrites || e.rewrite
	return a
}

// rewrite takes out of a sample the fields that would shift the others under perf 6.1's eyes.
func (d *downgrader) rewrite(r perfdata.Record) (perfdata.Record, error) {
	s := &d.sample
	i := d.header.Decoder.Sample(r, s)
	if i < 0 || !d.events[i].rewrite {
		return r, nil
	}
	e, changed := &d.events[i], s.Fields.Has(^sampleBits)
	drop := func(present bool, what string) {
		if present {
			d.dropped.add(part{text: what, unit: "samples"})
			changed = true
		}
	}
	drop(len(s.BranchCounters) > 0, "branch counters")
	drop(len(s.RegsUser.SIMD)+len(s.RegsIntr.SIMD) > 0, "SIMD registers")
	drop((s.RegsUser.ABI|s.RegsIntr.ABI) > registerABI, "registers of an unknown form, and the fields behind them")
	if !changed {
		return r, nil
	}
	s.BranchCounters = nil
	for _, regs := range []*perfdata.Regs{&s.RegsUser, &s.RegsIntr} {
		if regs.ABI, regs.SIMD = regs.ABI&registerABI, nil; regs.ABI == 0 {
			regs.Values = nil
		}
	}
	start := len(d.storage)
	var err error
	d.storage, err = e.attr.AppendSample(d.storage, r.Misc(), s)
	return slices.Clip(d.storage[start:]), err
}
