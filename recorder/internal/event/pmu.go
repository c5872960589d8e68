package event

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/perfpipe/perfpipe/internal/cpulist"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A pmu is one directory of /sys/bus/event_source/devices.
type pmu struct {
	files fs.FS
	name  string
	kind  uint32
	cpus  []int // nil for all
	// partial marks a core PMU that lists its CPUs, as those of a hybrid CPU do.
	partial bool
}

func (c *Catalog) pmu(name string) (pmu, bool) {
	p := pmu{files: c.PMUs, name: name}
	kind, err := strconv.ParseUint(p.read("type"), 10, 32)
	p.kind = uint32(kind)
	cpus := p.read("cpus")
	if p.partial = cpus != ""; !p.partial {
		cpus = p.read("cpumask")
	}
	p.cpus, _ = cpulist.Parse(cpus) // without a list, the PMU is on every CPU
	return p, err == nil
}

func (c *Catalog) pmus() []pmu {
	entries, _ := fs.ReadDir(c.PMUs, ".") // the generic events need no sysfs
	var pmus []pmu
	for _, entry := range entries {
		if p, ok := c.pmu(entry.Name()); ok {
			pmus = append(pmus, p)
		}
	}
	return pmus
}

// hybridCores returns the PMU of each kind of core, if there are several kinds.
func (c *Catalog) hybridCores() []pmu {
	if cores := slices.DeleteFunc(c.pmus(), func(p pmu) bool { return !p.partial }); len(cores) > 1 {
		return cores
	}
	return nil
}

func (p pmu) read(name ...string) string {
	text, _ := fs.ReadFile(p.files, p.name+"/"+path.Join(name...)) // a missing file says no more than an empty one
	return strings.TrimSpace(string(text))
}

func (p pmu) has(dir, name string) bool { return p.read(dir, name) != "" }

func (p pmu) label(event, modifiers string) string { return p.name + "/" + event + "/" + modifiers }

// bind directs a generic event at this PMU.
func (p pmu) bind(a perfdata.Attr) perfdata.Attr {
	switch {
	case a.Type == perfdata.PMURaw:
		a.Type = p.kind
	case p.partial:
		a.Config |= uint64(p.kind) << 32
	}
	return a
}

func (p pmu) event(name string, terms []term) (Event, error) {
	e := Event{Name: name, Attr: perfdata.Attr{Type: p.kind}, cpus: p.cpus}
	if p.partial {
		e.core = p.name
	}
	var expanded, open []term
	for _, t := range terms {
		if t.value != "" || !p.has("events", t.key) {
			expanded = append(expanded, t)
			continue
		}
		for _, t := range parseTerms(p.read("events", t.key)) {
			if t.value == "?" {
				open = append(open, t)
			} else {
				expanded = append(expanded, t)
			}
		}
	}
	for _, t := range open {
		if !slices.ContainsFunc(terms, func(given term) bool { return given.key == t.key }) {
			return e, fmt.Errorf("it needs a value for %s", t.key)
		}
	}
	for _, t := range expanded {
		if err := p.set(&e, t); err != nil {
			return e, err
		}
	}
	return e, nil
}

func (p pmu) set(e *Event, t term) error {
	if format := p.read("format", t.key); format != "" {
		return setField(&e.Attr, format, t)
	}
	if known, err := e.set(t); known {
		return err
	}
	isCore := p.partial || p.kind == perfdata.PMURaw
	if attr, ok := generic(t.key); ok && t.value == "" && attr.Type != perfdata.PMUSoftware && (isCore || attr.Type == perfdata.PMURaw) {
		attr = p.bind(attr)
		e.Attr.Type, e.Attr.Config = attr.Type, attr.Config
		return nil
	}
	return fmt.Errorf("%q is neither an event nor a field of that PMU; see /sys/bus/event_source/devices/%s", t.key, p.name)
}

// setField spreads t's value over the bits that a format such as "config:0-7,32-35" names.
func setField(a *perfdata.Attr, format string, t term) error {
	name, list, _ := strings.Cut(format, ":")
	word := configWord(a, name)
	bits, err := cpulist.Parse(list)
	if word == nil || err != nil || bits[len(bits)-1] > 63 {
		return fmt.Errorf("the field %s lies in %q, which is not supported", t.key, format)
	}
	value, err := t.number()
	if err != nil {
		return err
	}
	if value>>len(bits) != 0 {
		return fmt.Errorf("%s=%s does not fit in the field's %d bits", t.key, t.value, len(bits))
	}
	for i, bit := range bits {
		*word = *word&^(1<<bit) | value>>i&1<<bit
	}
	return nil
}
