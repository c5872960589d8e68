package event

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/wire"
)

const modifierLetters = "ukhGHIpPSDe"

func onlyModifiers(text string) bool { return strings.Trim(text, modifierLetters) == "" }

func (e *Event) modify(letters string) error {
	if !onlyModifiers(letters) {
		return fmt.Errorf("%q has a modifier that is not one of %s", letters, modifierLetters)
	}
	has := func(these string) bool { return strings.ContainsAny(letters, these) }
	e.ChoseModes, e.ChoseGuests, e.BestPrecision = has("ukh"), has("GH"), has("P")
	for flag, set := range map[perfdata.Flags]bool{
		perfdata.FlagExcludeUser:   e.ChoseModes && !has("u"),
		perfdata.FlagExcludeKernel: e.ChoseModes && !has("k"),
		perfdata.FlagExcludeHV:     e.ChoseModes && !has("h"),
		perfdata.FlagExcludeGuest:  e.ChoseGuests && !has("G"),
		perfdata.FlagExcludeHost:   e.ChoseGuests && !has("H"),
		wire.FlagExcludeIdle:       has("I"),
		wire.FlagPinned:            has("D"),
		wire.FlagExclusive:         has("e"),
	} {
		if set {
			e.Attr.Flags |= flag
		}
	}
	if has("S") {
		e.Attr.SampleType |= perfdata.SampleRead
	}
	precision := strings.Count(letters, "p")
	if precision > wire.MaxPrecision {
		return fmt.Errorf("the highest precision is :ppp")
	}
	if e.BestPrecision {
		precision = wire.MaxPrecision
	}
	e.Attr.Flags = wire.WithPrecision(e.Attr.Flags, precision)
	return nil
}

// A term is one entry between an event's slashes. A bare key means key=1.
type term struct{ key, value string }

// parseTerms never returns nil.
func parseTerms(text string) []term {
	terms, quoted := []term{}, false
	for text = strings.TrimSpace(text); text != ""; {
		end := strings.IndexFunc(text+",", func(c rune) bool {
			quoted = quoted != (c == '\'')
			return c == ',' && !quoted
		})
		if end < 0 {
			end = len(text)
		}
		key, value, _ := strings.Cut(text[:end], "=")
		terms = append(terms, term{strings.TrimSpace(key), strings.Trim(value, "' ")})
		text = text[min(end+1, len(text)):]
	}
	return terms
}

func (t term) number() (uint64, error) {
	digits, base := cmp.Or(t.value, "1"), 10
	if hex, ok := strings.CutPrefix(strings.ToLower(digits), "0x"); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseUint(digits, base, 64)
	if err != nil {
		return 0, fmt.Errorf("%s needs a number, not %q", t.key, t.value)
	}
	return n, nil
}

func (e *Event) setAll(terms []term) error {
	for _, t := range terms {
		if known, err := e.set(t); err != nil {
			return err
		} else if !known {
			return fmt.Errorf("unknown term %q; there are %s", t.key, commonTerms)
		}
	}
	return nil
}

const commonTerms = "period, freq, name, call-graph, stack-size, max-stack, config, config1 and config2"

// set applies one of the terms that every event has.
func (e *Event) set(t term) (known bool, err error) {
	a := &e.Attr
	switch t.key {
	case "name":
		e.Name = cmp.Or(t.value, e.Name)
	case "call-graph":
		_, size, sized := strings.Cut(e.CallGraph, ",")
		if e.CallGraph = t.value; sized && t.value == "dwarf" {
			e.CallGraph += "," + size
		}
		_, err = ParseCallGraph(e.CallGraph)
	case "stack-size":
		e.CallGraph = "dwarf," + t.value
		_, err = ParseCallGraph(e.CallGraph)
	case "max-stack":
		var n uint64
		n, err = t.number()
		a.SampleMaxStack = uint16(min(n, math.MaxUint16))
	case "period", "freq":
		if a.Flags &^= perfdata.FlagFreq; t.key == "freq" {
			a.Flags |= perfdata.FlagFreq
		}
		if a.SamplePeriod, err = t.number(); err == nil && (a.SamplePeriod == 0 || a.SamplePeriod > math.MaxInt64) {
			err = fmt.Errorf("a %s of %d would give no samples", t.key, a.SamplePeriod)
		}
	default:
		word := configWord(a, t.key)
		if word == nil {
			return false, nil
		}
		*word, err = t.number()
	}
	return true, err
}

func configWord(a *perfdata.Attr, name string) *uint64 {
	return map[string]*uint64{"config": &a.Config, "config1": &a.Config1, "config2": &a.Config2}[name]
}

// A CallGraph says how samples get their callers. The zero value is not at all.
type CallGraph struct {
	Enabled   bool
	MaxFrames uint16 // 0 for the kernel's limit
	StackSize uint32 // of the copy for DWARF unwinding; 0 to follow frame pointers
}

const (
	defaultStackSize = 8192
	maxStackSize     = perfdata.MaxRecordSize
)

// ParseCallGraph parses "", "no", "fp[,FRAMES]" or "dwarf[,BYTES]".
func ParseCallGraph(text string) (CallGraph, error) {
	mode, size, sized := strings.Cut(text, ",")
	n, err := term{"the call graph's size", size}.number()
	switch {
	case text == "" || text == "no":
		return CallGraph{}, nil
	case mode != "fp" && mode != "dwarf":
		return CallGraph{}, fmt.Errorf("the call graph %q is neither fp nor dwarf[,SIZE]", text)
	case !sized && mode == "dwarf":
		return CallGraph{Enabled: true, StackSize: defaultStackSize}, nil
	case !sized:
		return CallGraph{Enabled: true}, nil
	case err != nil || size == "" || n == 0 || n > maxStackSize:
		return CallGraph{}, fmt.Errorf("the size in the call graph %q must be from 1 to %d", text, maxStackSize)
	case mode == "fp":
		return CallGraph{Enabled: true, MaxFrames: uint16(n)}, nil
	}
	return CallGraph{Enabled: true, StackSize: uint32(n+7) &^ 7}, nil
}
