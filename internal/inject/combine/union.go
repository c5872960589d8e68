package combine

import (
	"crypto/sha256"
	"fmt"
	"maps"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Union is the header of a combined recording while it is being made.
type Union struct {
	Session *perfdata.Session

	equal   map[eventKey][]int
	taken   map[uint64]bool // by any of the recordings
	meaning map[uint64]idMeaning
	lastID  uint64
}

// An idMeaning is what an id stands for in the union.
type idMeaning struct {
	event         int
	machine, vcpu int64
}

// NewUnion starts with the features of the first session, and no events. New
// ids will differ from those of all the sessions.
func NewUnion(sessions ...*perfdata.Session) *Union {
	u := &Union{
		Session: &perfdata.Session{Features: maps.Clone(sessions[0].Features)},
		equal:   map[eventKey][]int{}, taken: map[uint64]bool{0: true}, meaning: map[uint64]idMeaning{},
	}
	u.Session.SetGroups(nil)
	delete(u.Session.Features, perfdata.FeatureSampleTime)
	for _, s := range sessions {
		for _, e := range s.Events {
			for _, id := range e.IDs {
				u.taken[id], u.lastID = true, max(u.lastID, id)
			}
		}
	}
	return u
}

// NewID gives an event one more id.
func (u *Union) NewID(event int) uint64 {
	for u.taken[u.lastID] {
		u.lastID++
	}
	u.taken[u.lastID] = true
	e := &u.Session.Events[event]
	e.IDs = append(e.IDs, u.lastID)
	return u.lastID
}

// keepID returns id unless it means something else already, and then a new one.
func (u *Union) keepID(id uint64, means idMeaning) uint64 {
	switch other, used := u.meaning[id]; {
	case used && other == means:
		return id
	case used:
		id = u.NewID(means.event)
	default:
		e := &u.Session.Events[means.event]
		e.IDs = append(e.IDs, id)
	}
	u.meaning[id] = means
	return id
}

// reconcilable are the fields that a sample can be given if it lacks them.
const reconcilable = perfdata.SampleIdentifier | perfdata.SampleID | perfdata.SamplePeriod | perfdata.SampleCallchain | perfdata.SampleCPU

// An eventKey is equal for events that count the same thing, and whose samples can share a layout.
type eventKey struct {
	name  string
	attr  perfdata.Attr
	group string // the keys of its group's members, and its place among them
}

func keyOf(e perfdata.Event) eventKey {
	const flags = perfdata.FlagExcludeUser | perfdata.FlagExcludeKernel | perfdata.FlagExcludeHost | perfdata.FlagDeferCallchain
	a := e.Attr
	same := perfdata.Attr{
		Type: a.Type, Config: a.Config, Config1: a.Config1, Config2: a.Config2, BPType: a.BPType, Tail: a.Tail,
		SampleType: a.SampleType &^ reconcilable, Flags: a.Flags & flags,
		BranchSampleType: a.BranchSampleType, SampleRegsUser: a.SampleRegsUser, SampleRegsIntr: a.SampleRegsIntr,
	}
	const inheritStat = 1 << 11 // asks for READ records
	if a.SampleType.Has(perfdata.SampleRead) || a.Flags.Has(inheritStat) {
		same.ReadFormat, same.Flags = a.ReadFormat, a.Flags&(flags|perfdata.FlagInherit)
	}
	return eventKey{name: e.Name, attr: same}
}

// eventKeys makes the members of a group equal only to those of an equal group.
func eventKeys(events []perfdata.Event, groups []perfdata.Group) []eventKey {
	keys := make([]eventKey, len(events))
	for i, e := range events {
		keys[i] = keyOf(e)
	}
	for _, g := range groups {
		members := keys[g.Leader:][:g.Members]
		all := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, members)))
		for i := range members {
			members[i].group = fmt.Sprint(i, " ", all)
		}
	}
	return keys
}

// add adds a session's events, without their ids, and returns their indexes.
// With share, one that equals an event of another session becomes that event.
func (u *Union) add(s *perfdata.Session, share bool) ([]int, error) {
	events := make([]perfdata.Event, len(s.Events))
	for i, e := range s.Events {
		events[i] = perfdata.Event{Attr: e.Attr, Name: s.EventName(i)}
	}
	if err := u.addTracepoints(s, events); err != nil {
		return nil, err
	}
	groups, firstNew := s.Groups(), len(u.Session.Events)
	indexes, used := make([]int, len(events)), map[eventKey]int{}
	for i, key := range eventKeys(events, groups) {
		if n := used[key]; share && n < len(u.equal[key]) {
			indexes[i] = u.equal[key][n]
			widen(&u.Session.Events[indexes[i]].Attr, &events[i].Attr)
		} else {
			indexes[i] = u.appendEvent(events[i])
			u.equal[key] = append(u.equal[key], indexes[i])
		}
		used[key]++
	}
	if len(u.Session.Events) > codec.MaxEvents {
		return nil, fmt.Errorf("together there are more than the limit of %d events", codec.MaxEvents)
	}
	all := u.Session.Groups()
	for _, g := range groups {
		if g.Leader = indexes[g.Leader]; g.Leader >= firstNew {
			all = append(all, g)
		}
	}
	u.Session.SetGroups(all)
	return indexes, nil
}

func (u *Union) appendEvent(e perfdata.Event) int {
	e.Attr.SampleType |= perfdata.SampleIdentifier
	e.Attr.Flags = (e.Attr.Flags | perfdata.FlagSampleIDAll) &^ perfdata.FlagWriteBackward
	u.Session.Events = append(u.Session.Events, e)
	return len(u.Session.Events) - 1
}

// widen makes a's layout hold the samples of an equal event too.
func widen(a, other *perfdata.Attr) {
	a.SampleType |= other.SampleType
	if a.SamplePeriod != other.SamplePeriod || (a.Flags ^ other.Flags).Has(perfdata.FlagFreq) {
		a.SampleType |= perfdata.SamplePeriod
	}
	a.SampleStackUser = max(a.SampleStackUser, other.SampleStackUser)
	// The event now has whatever either recorded.
	const exclusions = perfdata.FlagExcludeGuest | perfdata.FlagExcludeHV
	a.Flags = a.Flags&^(exclusions&^other.Flags) | other.Flags&perfdata.FlagContextSwitch
}
