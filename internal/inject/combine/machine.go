package combine

import (
	"cmp"
	"slices"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A piece is one of several recordings of a machine.
type piece struct {
	*Member
	traits
	recording flow.Recording
	start     *Start // closed, unless the recording can be opened only once
	shared    *shared
	from      uint64
	// ownIDs is its own table of build-ids.
	ownIDs map[pathKey]string
}

// shared is what the pieces know of each other's records.
type shared struct {
	sent   map[string]bool  // prologue records that need saying only once
	execs  map[int32]uint64 // by pid: when it last called exec
	model  *machine.Model   // has the union's header and ID_INDEX
	listed map[pathKey]*listing
	report flow.Reporter
}

// Machine combines recordings of one boot of one machine, which may overlap or
// follow each other, and returns their directories from the earliest on.
func Machine(recordings []flow.Recording, report flow.Reporter) (merged *Merged, dirs []string, err error) {
	var pieces []*piece
	var sessions []*perfdata.Session
	for _, r := range recordings {
		p, err := preview(r)
		if err != nil {
			return nil, nil, err
		}
		pieces, sessions = append(pieces, p), append(sessions, p.start.Session())
	}
	if err := checkAll(pieces, report); err != nil {
		return nil, nil, err
	}
	u, common := NewUnion(sessions...), &shared{sent: map[string]bool{}, execs: map[int32]uint64{}, report: report}
	for _, p := range pieces {
		if p.Member, err = u.Join(p.start); err != nil {
			return nil, nil, err
		}
		if p.shared = common; !p.recording.Once {
			p.start.Prologue = nil
		}
	}
	common.listed = separateBuildIDs(u.Session, pieces)
	if common.model, err = machine.New(u.Session); err != nil {
		return nil, nil, err
	}
	// One with no timed record counts as the latest, as its First wraps around.
	slices.SortStableFunc(pieces, func(a, b *piece) int { return cmp.Compare(a.start.First-1, b.start.First-1) })
	var parts []Part
	for i, p := range pieces {
		if i > 0 && p.start.First > flow.Initial {
			p.from = p.start.First - 1
		}
		parts = append(parts, Part{From: p.from, Open: p.open, Prologue: p.prologue, Record: p.record})
		dirs = append(dirs, p.start.Dir)
	}
	return Merge(u.Session, parts), dirs, nil
}

func preview(r flow.Recording) (*piece, error) {
	start, err := Open(r, !r.Once)
	if err != nil {
		return nil, err
	}
	p := &piece{recording: r, start: start}
	if err = start.CheckTimes(); err == nil {
		p.traits, err = traitsOf(start)
	}
	if !r.Once {
		start.Close()
		start.unread, start.Source = nil, nil
	}
	return p, err
}

func (p *piece) open() (*Start, error) {
	if p.recording.Once {
		return p.start, nil
	}
	return Open(p.recording, false)
}

// staleness is how long, in ns, a recorder may take from reading /proc to its first record.
const staleness = 2e9

// prologue dates what a later recording found in /proc, which would otherwise
// be taken to hold from the start of the first.
func (p *piece) prologue(b []byte, r perfdata.Record) ([]byte, error) {
	switch kind := r.Type(); kind {
	case perfdata.TypeThreadMap, perfdata.TypeCPUMap, perfdata.TypeTimeConv:
		if p.shared.repeats(kind.String()) {
			return b, nil
		}
	case perfdata.TypeIDIndex, perfdata.TypeEventUpdate:
		out, err := p.recode(b, r)
		if p.shared.repeats(string(out[len(b):])) {
			return b, err
		}
		return out, err
	case perfdata.TypeMmap, perfdata.TypeMmap2:
		m := r.Mmap()
		if m.Mode != perfdata.ModeKernel {
			return p.describeTask(b, r, m.PID)
		}
		if p.shared.repeats(string(m.Record())) {
			return b, nil
		}
	case perfdata.TypeComm:
		return p.describeTask(b, r, r.Comm().PID)
	case perfdata.TypeFork:
		return p.describeTask(b, r, r.Task().PID)
	case perfdata.TypeKsymbol, perfdata.TypeBPFEvent, perfdata.TypeNamespaces, perfdata.TypeCgroup:
		return p.dated(b, r)
	default:
	}
	return p.recode(b, r)
}

func (s *shared) repeats(what string) bool {
	sent := s.sent[what]
	s.sent[what] = true
	return sent
}

// describeTask leaves out a process that another recording has just seen exec.
// That one knows its name and all its mappings, and /proc may have been read too early.
func (p *piece) describeTask(b []byte, r perfdata.Record, pid int32) ([]byte, error) {
	if at, ok := p.shared.execs[pid]; ok && at <= p.from && p.from-at < staleness && !r.Mode().Guest() {
		return b, nil
	}
	return p.dated(b, r)
}

func (p *piece) dated(b []byte, r perfdata.Record) ([]byte, error) {
	if p.from == 0 || !p.Decode(r) {
		return p.recode(b, r)
	}
	p.SetTime(p.from)
	out, err := p.Encode(b)
	return p.identified(b, out), err
}

func (p *piece) record(b []byte, t *perfdata.Timed) ([]byte, error) {
	if r := t.Record; r.Type() == perfdata.TypeComm && !r.Mode().Guest() {
		if c := r.Comm(); c.Exec {
			p.shared.execs[c.PID] = t.Time
		}
	}
	return p.recode(b, t.Record)
}

func (p *piece) recode(b []byte, r perfdata.Record) ([]byte, error) {
	out, err := p.Recode(b, r)
	if err == nil && r.Type() == perfdata.TypeIDIndex {
		err = p.shared.model.Apply(perfdata.Timed{Record: out[len(b):]})
	}
	return p.identified(b, out), err
}
