package event

import (
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/perfpipe/perfpipe/internal/tracedata"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/wire"
)

func files(all ...map[string]string) fstest.MapFS {
	tree := fstest.MapFS{}
	for _, some := range all {
		for name, text := range some {
			tree[name] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
	}
	return tree
}

var (
	plainPMUs = map[string]string{
		"cpu/type": "4", "cpu/format/event": "config:0-7,32-35", "cpu/format/umask": "config:8-15", "cpu/format/inv": "config:23",
		"cpu/format/ldlat": "config1:0-15", "cpu/events/mem-loads": "event=0xcd,umask=0x1,ldlat=3", "cpu/events/open": "event=1,umask=?",
		"imc/type": "12", "imc/cpumask": "0,4", "imc/format/event": "config:0-7", "imc/events/reads": "event=4",
	}
	hybridPMUs = map[string]string{
		"cpu_core/type": "4", "cpu_core/cpus": "0-1", "cpu_core/format/event": "config:0-7", "cpu_core/events/mem-stores": "event=0xcd",
		"cpu_atom/type": "10", "cpu_atom/cpus": "2-3", "cpu_atom/format/event": "config:0-7", "cpu_atom/events/mem-stores": "event=0xd0",
	}
	tracefs = map[string]string{
		"events/header_page": "page", "events/header_event": "event",
		"events/sched/sched_switch/id": "300", "events/sched/sched_switch/format": "name: sched_switch\nID: 300",
		"events/sched/sched_wakeup/id": "301", "events/ftrace/print/id": "5", "events/ftrace/print/format": "name: print\nID: 5",
	}
)

func catalog(pmus ...map[string]string) *Catalog {
	return &Catalog{PMUs: files(pmus...), Tracefs: func() (fs.FS, error) { return files(tracefs), nil }}
}

// describe prints each event as name=type/config, and its group's CPUs.
func describe(groups []Group) string {
	var parts []string
	for _, g := range groups {
		var events []string
		for _, e := range g.Events {
			events = append(events, fmt.Sprintf("%s=%d/%x", e.Name, e.Attr.Type, e.Attr.Config))
		}
		parts = append(parts, strings.TrimSuffix(fmt.Sprint(strings.Join(events, "+"), g.CPUs), "[]"))
	}
	return strings.Join(parts, " ")
}

func TestNames(t *testing.T) {
	check := func(c *Catalog, cases map[string]string) {
		for text, want := range cases {
			if groups, err := c.Parse(text); err != nil || describe(groups) != want {
				t.Errorf("%s gives %s, %v; want %s", text, describe(groups), err, want)
			}
		}
	}
	check(catalog(plainPMUs), map[string]string{
		"cycles:u, cs":                         "cycles:u=0/0 cs=1/3",
		"branch-misses,branch-load-misses":     "branch-misses=0/5 branch-load-misses=3/10005",
		"L1-dcache-stores,LLC-misses,r1a8:k":   "L1-dcache-stores=3/100 LLC-misses=3/10002 r1a8:k=4/1a8",
		"cpu/event=0x1c0,umask=2,inv/u,faults": "cpu/event=0x1c0,umask=2,inv/u=4/1008002c0 faults=1/2",
		"cpu/mem-loads,umask=4,name='a,b/c'/":  "a,b/c=4/4cd",
		"mem-loads:pp,cpu/instructions/":       "mem-loads:pp=4/1cd cpu/instructions/=0/1",
		"cpu/open,umask=2/,reads":              "cpu/open,umask=2/=4/201 reads=12/4[0 4]",
		"sched:sched_*":                        "sched:sched_switch=2/12c sched:sched_wakeup=2/12d",
		"{cycles,sched:*switch/period=5/},cs":  "cycles=0/0+sched:sched_switch=2/12c cs=1/3",
	})
	check(catalog(hybridPMUs), map[string]string{
		"cycles:u":         "cpu_atom/cycles/u=0/a00000000[2 3] cpu_core/cycles/u=0/400000000[0 1]",
		"r3c":              "cpu_atom/r3c/=10/3c[2 3] cpu_core/r3c/=4/3c[0 1]",
		"mem-stores":       "cpu_atom/mem-stores/=10/d0[2 3] cpu_core/mem-stores/=4/cd[0 1]",
		"cpu_atom/cycles/": "cpu_atom/cycles/=0/a00000000[2 3]",
		"{cs,LLC-loads}":   "cs=1/3+cpu_atom/LLC-loads/=3/a00000002[2 3] cs=1/3+cpu_core/LLC-loads/=3/400000002[0 1]",
	})
}

func TestOptions(t *testing.T) {
	const notUser = perfdata.FlagExcludeKernel | perfdata.FlagExcludeHV
	for text, want := range map[string]perfdata.Attr{
		"cycles:u":                    {Flags: notUser},
		"cycles:kG":                   {Flags: perfdata.FlagExcludeUser | perfdata.FlagExcludeHV | perfdata.FlagExcludeHost},
		"cycles:Hpp":                  {Flags: wire.WithPrecision(perfdata.FlagExcludeGuest, 2)},
		"cycles:GH":                   {},
		"{cycles:u}:S":                {Flags: notUser, SampleType: perfdata.SampleRead},
		"cycles/freq=99/u":            {Flags: notUser | perfdata.FlagFreq, SamplePeriod: 99},
		"cycles/period=010,config2/":  {SamplePeriod: 10, Config2: 1},
		"cpu/mem-loads,ldlat=30/":     {Type: 4, Config: 0x1cd, Config1: 30},
		"sched:sched_switch:u":        {Type: 2, Config: 300, Flags: notUser},
		"cycles/max-stack=0x10/:Iupp": {SampleMaxStack: 16, Flags: wire.WithPrecision(notUser|wire.FlagExcludeIdle, 2)},
	} {
		if groups, err := catalog(plainPMUs).Parse(text); err != nil || groups[0].Events[0].Attr != want {
			t.Errorf("%s gives %+v, %v; want %+v", text, groups, err, want)
		}
	}
}

var refusals = map[string]string{
	"": "empty entry", "cs,": "empty entry", "{cs": "unmatched", "cpu/event=1": "unmatched", "}{": "no closing brace",
	"nonesuch:u": "no such event", "sched:nonesuch": "no such tracepoint", "cs:z": "modifier", "cycles:pppp": "highest precision",
	"cs/bogus=1/": "unknown term", "cs/period=x/": "needs a number", "cs/period=0/": "no samples", "cs/call-graph=lbr/": "neither fp",
	"cpu/umask=256/": "does not fit", "cpu/bogus/": "neither an event nor a field", "cpu/open/": "needs a value for umask",
	"imc/cycles/": "neither an event nor a field",
}

func TestRefusals(t *testing.T) {
	for text, want := range refusals {
		if _, err := catalog(plainPMUs).Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives the error %v, want one that says %q", text, err, want)
		}
	}
}

func TestTracingDataReadsBack(t *testing.T) {
	data, err := catalog().TracingData([]string{"sched/sched_switch", "ftrace/print", "sched/sched_switch"})
	if err != nil {
		t.Fatal(err)
	}
	var s perfdata.Session
	s.Set(perfdata.FeatureTracingData, data)
	formats, err := tracedata.Parse(s.Features[perfdata.FeatureTracingData])
	if err != nil || len(formats) != 2 || formats[0].System != "ftrace" || formats[1].Name != "sched_switch" || formats[1].ID != 300 {
		t.Errorf("%+v, %v", formats, err)
	}
}

// FuzzParse also gives the PMU's files arbitrary contents.
func FuzzParse(f *testing.F) {
	for text := range maps.Keys(refusals) {
		f.Add(text, "config:0-7", "field=1", "0-3")
	}
	f.Add("{x/alias,field=3/u,cycles/stack-size=9/}:S,sched:*", "config1:4,60-63", "field=?,name='x'", "1,5-6")
	f.Fuzz(func(t *testing.T, text, format, alias, cpus string) {
		c := catalog(hybridPMUs, map[string]string{"x/type": "20", "x/format/field": format, "x/events/alias": alias, "x/cpumask": cpus})
		groups, err := c.Parse(text)
		if (err == nil) == (len(groups) == 0) {
			t.Fatalf("%d groups, and the error %v", len(groups), err)
		}
		for _, g := range groups {
			if len(g.Events) == 0 {
				t.Fatal("an empty group")
			}
			for _, e := range g.Events {
				if graph, err := ParseCallGraph(e.CallGraph); err != nil || graph.StackSize%8 != 0 {
					t.Fatalf("the call graph %q was accepted: %+v, %v", e.CallGraph, graph, err)
				}
			}
		}
	})
}
