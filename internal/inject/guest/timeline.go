package guest

import (
	"errors"
	"io"
	"math"

	"github.com/perfpipe/perfpipe/internal/inject/combine"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

var nobody = task{-1, -1}

// A sighting is a moment at which the guest's recording shows what a vCPU ran.
// The two tasks differ only at a switch.
type sighting struct {
	time          uint64 // the host's; 0 for no sighting
	before, after task
}

var noSighting = sighting{before: nobody, after: nobody}

// sight returns what a record shows. Beside switches only samples are trusted,
// as a recorder may make up other records; without them, anything is welcome.
func sight(d *combine.Decoded, time uint64, switches bool) (sighting, bool) {
	self := task{d.PID, d.TID}
	if !d.Fields.Has(perfdata.SampleTID) || d.PID < 0 || d.TID < 0 {
		self = nobody // as a task is at the very end of its exit
	}
	s := sighting{time, self, self}
	switch d.Record.Type() {
	case perfdata.TypeSwitch, perfdata.TypeSwitchCPUWide:
		change, other := d.Record.Switch(), nobody
		if change.CPUWide && change.OtherPID >= 0 && change.OtherTID >= 0 {
			other = task{change.OtherPID, change.OtherTID}
		}
		if change.Out {
			s.after = other
		} else {
			s.before = other
		}
		return s, true
	case perfdata.TypeSample:
		return s, self != nobody
	case perfdata.TypeMmap, perfdata.TypeMmap2, perfdata.TypeComm, perfdata.TypeFork, perfdata.TypeExit:
		return s, !switches && self.pid > 0
	default:
		return s, false
	}
}

// horizon is how far, in ns, a sighting counts as evidence where there are no
// switch events: a few time slices.
const horizon = 50e6

// A timeline says what ran on each vCPU. It reads the guest's recording on its
// own, up to the horizon ahead of the time that it is asked about.
type timeline struct {
	switches bool // the guest recorded them
	vcpus    map[int32]*track

	scout   *combine.Start // nil until it is needed
	unread  []perfdata.Timed
	reached uint64
	decoded combine.Decoded
}

// A track is one vCPU's sightings from the last one before the present on.
type track struct {
	first    sighting
	previous sighting
	coming   []sighting
}

// survey takes in a record of the first reading.
func (l *timeline) survey(vcpu int32, d *combine.Decoded, time uint64) {
	kind := d.Record.Type()
	l.switches = l.switches || kind == perfdata.TypeSwitch || kind == perfdata.TypeSwitchCPUWide
	if s, ok := sight(d, time, true); ok && l.track(vcpu).first.time == 0 {
		l.track(vcpu).first = s
	}
}

func (l *timeline) track(vcpu int32) *track {
	if l.vcpus == nil {
		l.vcpus = map[int32]*track{}
	}
	if l.vcpus[vcpu] == nil {
		l.vcpus[vcpu] = &track{first: noSighting, previous: noSighting}
	}
	return l.vcpus[vcpu]
}

func (t *track) advance(now uint64) {
	n := 0
	for ; n < len(t.coming) && t.coming[n].time <= now; n++ {
		t.previous = t.coming[n]
	}
	if n == len(t.coming) {
		t.coming = t.coming[:0]
	} else {
		t.coming = t.coming[n:]
	}
}

// around returns the sightings of a vCPU before and after now, which must not go back.
func (v *vm) around(vcpu int32, now uint64) (previous, next sighting, err error) {
	if err := v.scoutAhead(now); err != nil {
		return previous, next, err
	}
	t := v.timeline.track(vcpu)
	switch t.advance(now); {
	case len(t.coming) > 0:
		return t.previous, t.coming[0], nil
	case t.previous.time == 0:
		return t.previous, t.first, nil
	}
	return t.previous, noSighting, nil
}

func (v *vm) scoutAhead(now uint64) (err error) {
	l := &v.timeline
	if l.scout == nil {
		if l.scout, err = combine.Open(v.Recording, true); err != nil {
			return err
		}
	}
	until := now + horizon
	if l.switches {
		until = now
	}
	for l.reached <= until {
		if len(l.unread) == 0 {
			if l.unread, err = l.scout.Next(); errors.Is(err, io.EOF) {
				l.reached = math.MaxUint64
				return nil
			} else if err != nil {
				return err
			}
		}
		t := l.unread[0]
		if l.unread = l.unread[1:]; !isReal(t.Time) || !l.decoded.Decode(v.From.Decoder, t.Record) {
			continue
		}
		l.reached = v.clock.hostTime(t.Time)
		if s, ok := sight(&l.decoded, l.reached, l.switches); ok {
			track := l.track(v.vcpuOf(&l.decoded))
			track.coming = append(track.coming, s)
			track.advance(now)
		}
	}
	return nil
}

func (l *timeline) close() {
	if l.scout != nil {
		l.scout.Close()
	}
}
