package perfdata

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/internal/tracedata"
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

// Apply takes in a record that adds to the session: HEADER_ATTR, HEADER_FEATURE,
// TRACING_DATA, BUILD_ID or EVENT_UPDATE. It ignores any other, and keeps none of r's bytes.
func (s *Session) Apply(r Record) error {
	c := r.body()
	switch r.Type() {
	case TypeAttr:
		attr, size, err := ParseAttr(c.Rest)
		if err != nil {
			return err
		}
		if len(s.Events) == codec.MaxEvents {
			return fmt.Errorf("%w attrs: more than the limit of %d", ErrMalformed, codec.MaxEvents)
		}
		s.Events = append(s.Events, Event{Attr: attr, IDs: Words(c.Rest[size:]).Values()})
	case TypeFeature:
		f := c.U64()
		if f >= uint64(featureEnd) && len(c.Rest) == 0 {
			return nil // the end marker
		}
		if f > math.MaxUint8 {
			return fmt.Errorf("%w feature: number %d", ErrMalformed, f)
		}
		return s.Load(Feature(f), slices.Clone(c.Rest))
	case TypeTracingData:
		return s.Load(FeatureTracingData, slices.Clone(r[min(r.Size(), len(r)):]))
	case TypeBuildID:
		s.AddBuildID(r.BuildID())
	case TypeEventUpdate:
		kind, id := c.U64(), c.U64()
		for i := range s.Events {
			if kind == codec.UpdateName && slices.Contains(s.Events[i].IDs, id) {
				s.Events[i].Name = codec.CString(c.Rest)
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
		if err := tracedata.Check(section); err != nil {
			return fmt.Errorf("%w tracing data: %w", ErrMalformed, err)
		}
		s.Set(f, section)
	case FeatureGroupDesc:
		if err := checkGroups(parseGroups(section), len(s.Events)); err != nil {
			return err
		}
		s.Set(f, section)
	case 0, FeatureAuxtrace, FeatureDirFormat, FeatureCompressed:
	default:
		s.Set(f, section)
	}
	return nil
}

// loadEventDesc matches names to events by position, as perf does.
func (s *Session) loadEventDesc(section []byte) error {
	c := codec.Cursor{Rest: section}
	n, size := c.U32(), uint64(c.U32())
	var names []string
	for ; n > 0 && !c.Short; n-- {
		c.Bytes(size)
		ids := uint64(c.U32())
		names = append(names, c.Text())
		c.Array(ids, 8)
	}
	if c.Short {
		return fmt.Errorf("%w event names: the section ends early", ErrMalformed)
	}
	for i := range min(len(names), len(s.Events)) {
		s.Events[i].Name = names[i]
	}
	return nil
}
