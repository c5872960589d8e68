// Package event turns perf's event syntax into attrs.
//
//	cycles:u  r1a8  L1-dcache-load-misses  sched:sched_*  cpu-clock/freq=99/
//	cpu/event=0x3c,umask=1/k  {cycles,instructions}:S
//
// An attr that comes out says what is counted, and has only the sampling
// options that the text spelt out. Whatever the text and the files of sysfs
// hold, the result is events or an error.
package event

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/perfpipe/perfpipe/internal/cpulist"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// ErrUnavailable is wrapped by errors that lie with the machine and not the text.
var ErrUnavailable = errors.New("tracepoints are unavailable")

// An Event is one thing to sample.
type Event struct {
	Name string
	Attr perfdata.Attr
	// CallGraph is the event's own choice, in the syntax of ParseCallGraph.
	CallGraph string
	// Tracepoint is "system/name" for a tracepoint.
	Tracepoint string
	// ChoseModes is set by the modifiers u, k and h, and ChoseGuests by G and H.
	ChoseModes, ChoseGuests bool
	// BestPrecision asks for the highest precision that the PMU accepts.
	BestPrecision bool

	cpus []int  // nil for all
	core string // the hybrid CPU's PMU that it is bound to
}

// A Group is events that the kernel schedules together; usually just one.
type Group struct {
	Name   string
	Events []Event
	CPUs   []int // those that have its PMUs; nil for all
}

// A Catalog is where a machine lists its events.
type Catalog struct {
	PMUs    fs.FS                 // /sys/bus/event_source/devices
	Tracefs func() (fs.FS, error) // called only for a tracepoint
}

// Parse returns the groups in a comma-separated list. One name may stand for
// several events: a tracepoint pattern, or a hardware event on a hybrid CPU.
func (c *Catalog) Parse(list string) ([]Group, error) {
	items, err := split(list)
	if err != nil {
		return nil, err
	}
	var groups []Group
	for _, item := range items {
		more, err := c.item(item)
		if err != nil {
			return nil, err
		}
		groups = append(groups, more...)
	}
	return groups, nil
}

// split cuts at the commas that are outside braces, slashes and quotes.
func split(list string) ([]string, error) {
	var items []string
	var depth, start int
	var inTerms, quoted bool
	for i, c := range list {
		switch {
		case c == '\'':
			quoted = !quoted
		case quoted:
		case c == '/':
			inTerms = !inTerms
		case inTerms:
		case c == '{':
			depth++
		case c == '}':
			depth--
		case c == ',' && depth == 0:
			items, start = append(items, strings.TrimSpace(list[start:i])), i+1
		}
	}
	items = append(items, strings.TrimSpace(list[start:]))
	if depth != 0 || inTerms || quoted {
		return nil, fmt.Errorf("event %q has an unmatched brace, slash or quote", list)
	}
	if slices.Contains(items, "") {
		return nil, fmt.Errorf("the list of events %q has an empty entry", list)
	}
	return items, nil
}

func (c *Catalog) item(text string) ([]Group, error) {
	if name, rest, braced := strings.Cut(text, "{"); braced && !strings.Contains(name, "/") {
		return c.group(name, rest)
	}
	events, err := c.event(text, "")
	var groups []Group
	for _, e := range events {
		groups = append(groups, Group{Events: []Event{e}, CPUs: e.cpus})
	}
	return groups, err
}

// group parses what follows a group's opening brace.
func (c *Catalog) group(name, text string) ([]Group, error) {
	end := strings.LastIndexByte(text, '}')
	if end < 0 {
		return nil, fmt.Errorf("group %q has no closing brace", name+"{"+text)
	}
	members, err := split(text[:end])
	if err != nil {
		return nil, err
	}
	var events []Event
	for _, member := range members {
		more, err := c.event(member, strings.TrimPrefix(text[end+1:], ":"))
		if err != nil {
			return nil, err
		}
		events = append(events, more...)
	}
	if name == "" {
		name = "{anon_group}" // as perf spells it in GROUP_DESC
	}
	return splitByCore(name, events), nil
}

// splitByCore makes one group for each kind of core, as a group cannot span
// the PMUs of a hybrid CPU. Events that belong to neither join both.
func splitByCore(name string, events []Event) []Group {
	var cores []string
	for _, e := range events {
		if e.core != "" && !slices.Contains(cores, e.core) {
			cores = append(cores, e.core)
		}
	}
	if cores == nil {
		cores = []string{""}
	}
	var groups []Group
	for _, core := range cores {
		g := Group{Name: name}
		for _, e := range events {
			if e.core == "" || e.core == core {
				g.Events, g.CPUs = append(g.Events, e), cpulist.Intersect(g.CPUs, e.cpus)
			}
		}
		groups = append(groups, g)
	}
	return groups
}

// A spelling is the parts of one event: head/terms/modifiers or head:modifiers.
type spelling struct {
	text, head, modifiers string
	terms                 []term
}

func (c *Catalog) event(text, groupModifiers string) ([]Event, error) {
	events, err := c.resolve(text, groupModifiers)
	if err != nil {
		return nil, fmt.Errorf("event %q: %w", text, err)
	}
	return events, nil
}

func (c *Catalog) resolve(text, groupModifiers string) ([]Event, error) {
	s := spelling{text: text, head: text}
	first, last := strings.IndexByte(text, '/'), strings.LastIndexByte(text, '/')
	if first < last {
		s.head, s.terms = text[:first], parseTerms(text[first+1:last])
		s.modifiers = strings.TrimPrefix(text[last+1:], ":")
	}
	name, rest, hasColon := strings.Cut(s.head, ":")
	if name == "mem" && strings.HasPrefix(rest, "0x") {
		return nil, errors.New("hardware breakpoints are not supported")
	}
	events, err := c.named(name, s, rest)
	if events == nil && err == nil && hasColon && !onlyModifiers(rest) {
		var pattern string
		pattern, rest, _ = strings.Cut(rest, ":")
		events, err = c.tracepoints(name, pattern, s)
	}
	if err != nil {
		return nil, err
	}
	if events == nil {
		return nil, errors.New("this machine has no such event; `perf list` shows those it has, " +
			"and one from a vendor's table is given by its code, as in cpu/event=0xd1,umask=1/")
	}
	for i := range events {
		if err := events[i].modify(rest + s.modifiers + groupModifiers); err != nil {
			return nil, err
		}
	}
	return events, nil
}

// named resolves everything but tracepoints. It returns nil for an unknown name.
func (c *Catalog) named(name string, s spelling, modifiers string) ([]Event, error) {
	if attr, ok := generic(name); ok {
		return c.onEachCore(name, attr, s, modifiers)
	}
	if p, ok := c.pmu(name); ok && s.terms != nil {
		e, err := p.event(s.text, s.terms)
		return []Event{e}, err
	}
	if !onlyModifiers(modifiers) {
		return nil, nil
	}
	var events []Event
	pmus := slices.DeleteFunc(c.pmus(), func(p pmu) bool { return !p.has("events", name) })
	for _, p := range pmus {
		label := s.text
		if len(pmus) > 1 {
			label = p.label(name, modifiers+s.modifiers)
		}
		e, err := p.event(label, append([]term{{key: name}}, s.terms...))
		if err != nil {
			return nil, err
		}
		events = append(events, e)
	}
	return events, nil
}

// onEachCore returns a generic event, once for each PMU of a hybrid CPU.
func (c *Catalog) onEachCore(name string, attr perfdata.Attr, s spelling, modifiers string) ([]Event, error) {
	events := []Event{{Name: s.text, Attr: attr}}
	if attr.Type != perfdata.PMUSoftware {
		if cores := c.hybridCores(); cores != nil {
			events = nil
			for _, p := range cores {
				events = append(events, Event{Name: p.label(name, modifiers+s.modifiers), Attr: p.bind(attr), cpus: p.cpus, core: p.name})
			}
		}
	}
	for i := range events {
		if err := events[i].setAll(s.terms); err != nil {
			return nil, err
		}
	}
	return events, nil
}
