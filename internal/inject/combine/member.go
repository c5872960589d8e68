package combine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Member is a recording of the union's own machine. It keeps its times, and
// its ids where they mean nothing else, so that the counts of a group read run
// on from one piece of a rotation to the next.
type Member struct {
	*Recoder
	ids   map[ownID]uint64
	first []uint64 // by event: the id for records that have none
}

// An ownID has its event with it, since a damaged header may list one id twice.
type ownID struct {
	event int
	id    uint64
}

// Join adds a recording's events, features and build-ids to the union.
func (u *Union) Join(s *Start) (*Member, error) {
	recoder, err := u.recoder(s, true)
	if err != nil {
		return nil, err
	}
	m := &Member{Recoder: recoder, ids: map[ownID]uint64{}, first: make([]uint64, len(recoder.Events))}
	for i, e := range s.Header.Events {
		for _, id := range e.IDs {
			if id == 0 { // means the first event, whichever claims it
				continue
			}
			entry := m.Index[id]
			kept := u.keepID(id, idMeaning{m.Events[i], entry.MachinePID, entry.VCPU})
			m.ids[ownID{i, id}], m.first[i] = kept, cmp.Or(m.first[i], kept)
		}
		if m.first[i] == 0 {
			m.first[i] = u.NewID(m.Events[i])
		}
	}
	m.MapID = m.mapID
	for _, b := range s.Header.BuildIDs {
		u.Session.AddBuildID(b)
	}
	return m, u.addFeatures(s.Session())
}

func (m *Member) mapID(event int, id uint64) uint64 {
	if mapped, ok := m.ids[ownID{event, id}]; ok {
		return mapped
	}
	return m.first[event]
}

// addFeatures adds BPF programs, and the sections that the union lacks.
func (u *Union) addFeatures(s *perfdata.Session) error {
	for _, f := range slices.Sorted(maps.Keys(s.Features)) {
		_, held := u.Session.Features[f]
		if isBPF(f) || !held && f != perfdata.FeatureSampleTime && f != perfdata.FeatureGroupDesc {
			if err := u.Session.Load(f, s.Features[f]); err != nil {
				return err
			}
		}
	}
	return nil
}

func isBPF(f perfdata.Feature) bool {
	return f == perfdata.FeatureBPFProgInfo || f == perfdata.FeatureBPFBTF
}

// Recode appends a record as the union has it, which for some is not at all.
func (m *Member) Recode(b []byte, r perfdata.Record) ([]byte, error) {
	if m.Decode(r) {
		return m.Encode(b)
	}
	if r.Type().FromKernel() && r.Type().Known() {
		return b, fmt.Errorf("a %v record belongs to none of the recording's events", r.Type())
	}
	switch r.Type() {
	case perfdata.TypeEventUpdate:
		return m.AppendUpdate(b, r), nil
	case perfdata.TypeIDIndex:
		return m.appendIndex(b, r), nil
	case perfdata.TypeFeature:
		if f, _ := container.FeatureOf(r); !isBPF(f) {
			return b, nil
		}
	default:
	}
	return append(b, r...), nil
}

// appendIndex maps the ids in place. perf aborts on one that no event has.
func (m *Member) appendIndex(b []byte, r perfdata.Record) []byte {
	const firstEntry, entrySize = perfdata.HeaderSize + 8, 32
	for i, e := range r.IDIndex() {
		le.PutUint64(r[firstEntry+i*entrySize:], m.mapID(max(m.From.Decoder.EventByID(e.ID), 0), e.ID))
	}
	return append(b, r...)
}
