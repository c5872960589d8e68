package perfdata

import (
	"fmt"
	"maps"
	"slices"
)

// An Event is one attr with the ids that its records carry.
type Event struct {
	Attr Attr
	IDs  []uint64
	Name string // empty when none was recorded; see Session.EventName
}

// A Session is what a recording says about itself, whatever its container.
type Session struct {
	// Events are never reordered: id 0 means the first, and groups go by index.
	Events   []Event
	BuildIDs []BuildID
	// Features holds every other feature section's bytes, known or not. They
	// are shared between clones, so replace a section rather than editing it.
	Features map[Feature][]byte

	hasBuildID map[BuildID]bool
	bpf        [2]bpfSet
}

// MaxEvents is the most events that a recording may have.
const MaxEvents = 1 << 14

// Clone returns a session that can be changed without affecting s.
func (s *Session) Clone() *Session {
	c := &Session{Events: slices.Clone(s.Events), BuildIDs: slices.Clone(s.BuildIDs), Features: maps.Clone(s.Features)}
	for i := range c.Events {
		c.Events[i].IDs = slices.Clip(c.Events[i].IDs)
	}
	for _, f := range []Feature{FeatureBPFProgInfo, FeatureBPFBTF} { // these grow in place
		if section, ok := s.Features[f]; ok {
			c.Features[f] = slices.Clone(section)
		}
	}
	return c
}

// Set sets a feature section's bytes as they are.
func (s *Session) Set(f Feature, section []byte) {
	if s.Features == nil {
		s.Features = map[Feature][]byte{}
	}
	s.Features[f] = section
}

// InHeader reports whether what a record of this type says belongs in a
// file's header, and travels as a record only in a pipe.
func (t Type) InHeader() bool {
	return t == TypeAttr || t == TypeFeature || t == TypeTracingData || t == TypeBuildID
}

// The kinds of EVENT_UPDATE.
const (
	updateUnit = iota
	updateScale
	updateName
	updateCPUs
)

// NamesEvent reports whether r is the kind of EVENT_UPDATE that names an event.
func (r Record) NamesEvent() bool {
	c := r.body()
	return r.Type() == TypeEventUpdate && c.u64() == updateName
}

// Apply takes in a record that adds to the session: one whose type is
// InHeader, or an EVENT_UPDATE. It ignores any other, and keeps none of r's bytes.
func (s *Session) Apply(r Record) error {
	c := r.body()
	switch r.Type() {
	case TypeAttr:
		attr, size, err := ParseAttr(c.b)
		if err != nil {
			return err
		}
		if len(s.Events) == MaxEvents {
			return fmt.Errorf("%w attrs: more than the limit of %d", ErrMalformed, MaxEvents)
		}
		s.Events = append(s.Events, Event{Attr: attr, IDs: Words(c.b[size:]).Values()})
	case TypeFeature:
		f := c.u64()
		if f >= uint64(FeatureFirstNew) && len(c.b) == 0 {
			return nil // the end marker
		}
		if f >= FeatureBits {
			return fmt.Errorf("%w feature: number %d", ErrMalformed, f)
		}
		return s.Load(Feature(f), slices.Clone(c.b))
	case TypeTracingData:
		return s.Load(FeatureTracingData, slices.Clone(r[min(r.Size(), len(r)):]))
	case TypeBuildID:
		s.AddBuildID(r.BuildID())
	case TypeEventUpdate:
		kind, id := c.u64(), c.u64()
		for i := range s.Events {
			if kind == updateName && slices.Contains(s.Events[i].IDs, id) {
				s.Events[i].Name = cString(c.b)
			}
		}
	}
	return nil
}

// Load takes in a feature section as a recording stores it, and keeps its
// bytes. Event names and build-ids go to their fields, BPF entries accumulate,
// and what describes only the container is dropped. A damaged section is
// refused, so that it cannot reach an output.
func (s *Session) Load(f Feature, section []byte) error {
	if err := f.check(section); err != nil {
		return err
	}
	switch f {
	case FeatureBuildID:
		return s.loadBuildIDs(section)
	case FeatureEventDesc:
		return s.loadEventDesc(section)
	case FeatureBPFProgInfo, FeatureBPFBTF:
		s.loadBPF(f, section)
	case FeatureTracingData:
		if _, err := (&Session{Features: map[Feature][]byte{f: section}}).TraceFormats(); err != nil {
			return err
		}
		s.Set(f, section)
	case 0, FeatureAuxtrace, FeatureDirFormat, FeatureCompressed:
	default:
		s.Set(f, section)
	}
	return nil
}

// Sections returns every feature section as a file stores it.
func (s *Session) Sections() map[Feature][]byte {
	sections := map[Feature][]byte{}
	maps.Copy(sections, s.Features)
	if len(s.BuildIDs) > 0 {
		sections[FeatureBuildID] = s.buildIDTable()
	}
	if len(s.Events) > 0 {
		sections[FeatureEventDesc] = s.eventDesc()
	}
	return sections
}

// AttrSize returns the one size in which all of the session's attrs are written.
func (s *Session) AttrSize() int {
	size := baseAttrSize
	for i := range s.Events {
		size = max(size, s.Events[i].Attr.Size())
	}
	return size
}

func (s *Session) eventDesc() []byte {
	size := s.AttrSize()
	b := appendPair(nil, int32(len(s.Events)), int32(size))
	for i, e := range s.Events {
		b = le.AppendUint32(e.Attr.Append(b, size), uint32(len(e.IDs)))
		b = appendWords(appendText(b, s.EventName(i)), e.IDs...)
	}
	return b
}

// loadEventDesc matches names to events by position, as perf does.
func (s *Session) loadEventDesc(section []byte) error {
	c := cursor{b: section}
	n, size := c.u32(), uint64(c.u32())
	var names []string
	for ; n > 0 && !c.short; n-- {
		c.bytes(size)
		ids := uint64(c.u32())
		names = append(names, c.text())
		c.array(ids, 8)
	}
	if c.short {
		return fmt.Errorf("%w event names: the section ends early", ErrMalformed)
	}
	for i := range min(len(names), len(s.Events)) {
		s.Events[i].Name = names[i]
	}
	return nil
}
