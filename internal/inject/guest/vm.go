package guest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/inject/combine"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A vm is one guest that is being injected.
type vm struct {
	Guest
	*combine.Recoder
	union *combine.Union
	dir   string
	clock clock
	span  // in the host's time

	threads []*vcpuThread
	byVCPU  map[int32]*vcpuThread
	ids     map[idKey]uint64
	index   []perfdata.IDEntry
	// initial are the records that follow the host's FINISHED_INIT.
	initial []perfdata.Record

	timeline timeline
	tally    tally
	probes   probes
}

// An idKey is all that an id of the result stands for. ID_INDEX gives each id
// one vCPU, so that one of the guest's can become several.
type idKey struct {
	event int
	id    uint64
	vcpu  int32
}

// newVM adds a guest's events to the union. It reads the guest's recording
// once, for the ids that will be needed and for what ran first on each vCPU.
func newVM(g Guest, host *hostSurvey, union *combine.Union, report flow.Reporter) (*vm, error) {
	start, err := combine.Open(g.Recording, true)
	if err != nil {
		return nil, err
	}
	defer start.Close()
	v := &vm{Guest: g, union: union, dir: start.Dir, ids: map[idKey]uint64{}, byVCPU: map[int32]*vcpuThread{}}
	if err := v.addEvents(start); err != nil {
		return nil, err
	}
	if v.clock, err = newClock(&v.Spec, start, host.Start); err != nil {
		return nil, err
	}
	v.threads = host.vcpus(v.PID, report)
	for _, t := range v.threads {
		t.vm, v.byVCPU[t.number] = v, t
	}
	own, err := v.survey(start)
	if err != nil {
		return nil, err
	}
	if err := v.checkOverlap(own, host); err != nil {
		return nil, err
	}
	if v.clock.lacksConv != "" {
		report.Warnf("%s has no TIME_CONV, so the offset of guest %d is taken as nanoseconds, not as cycles", v.clock.lacksConv, v.PID)
	}
	return v, v.translateInitial(start)
}

func (v *vm) addEvents(start *combine.Start) (err error) {
	if v.Recoder, err = v.union.Append(start); err != nil {
		return err
	}
	v.MapID = v.mapID
	for _, e := range v.Index {
		if e.MachinePID != 0 {
			return fmt.Errorf("%s has guests of its own injected, and a recording has room for only one level; give the guest's own recording", start.Name)
		}
	}
	for _, i := range v.Events {
		e := &v.union.Session.Events[i]
		e.Attr.Flags = e.Attr.Flags&^perfdata.FlagExcludeGuest | perfdata.FlagExcludeHost
		e.Name = guestEventName(e.Name, v.union.Session.Events[:v.Events[0]], v.PID)
	}
	return nil
}

// guestEventName marks a name with perf's modifier, and with the guest's pid if it is still not unique.
func guestEventName(name string, others []perfdata.Event, pid int32) string {
	name += ":G"
	if slices.ContainsFunc(others, func(e perfdata.Event) bool { return e.Name == name }) {
		return fmt.Sprintf("%s@%d", name, pid)
	}
	return name
}

// vcpuOf returns the vCPU of a decoded record, or -1.
func (v *vm) vcpuOf(d *combine.Decoded) int32 {
	if d.Fields.Has(perfdata.SampleCPU) {
		return d.CPU
	}
	return v.CPUOf(d.ID)
}

// mapID makes ids as it meets the need for them, all of which the survey does.
func (v *vm) mapID(event int, id uint64) uint64 {
	key := idKey{event, id, v.CPUOf(id)}
	// A count that follows a thread from CPU to CPU must keep one id.
	_, listed := v.Index[id]
	if roams := listed && v.Fields.Has(perfdata.SampleRead); key.vcpu < 0 && !roams {
		key.vcpu = v.vcpuOf(&v.Decoded)
	}
	if _, ok := v.ids[key]; !ok {
		v.ids[key] = v.newID(v.Events[event], key.vcpu)
	}
	return v.ids[key]
}

// newID adds an id of one of the union's events for the records of a vCPU.
func (v *vm) newID(event int, vcpu int32) uint64 {
	entry := perfdata.IDEntry{ID: v.union.NewID(event), CPU: -1, TID: -1, MachinePID: int64(v.PID), VCPU: int64(vcpu)}
	if t := v.byVCPU[vcpu]; t != nil {
		entry.TID = int64(t.tid)
	}
	v.index = append(v.index, entry)
	return entry.ID
}

// maxIDs is far above the events times the CPUs of any guest.
const maxIDs = 1 << 18

// survey returns the recording's span in its own time.
func (v *vm) survey(start *combine.Start) (own span, err error) {
	for event, i := range v.Events { // a name and a unit need an id
		v.ids[idKey{event, 0, 0}] = v.newID(i, 0)
	}
	var scratch []byte
	err = flow.Each(start, func(records []perfdata.Timed) (err error) {
		for i := 0; i < len(records) && err == nil; i++ {
			t := &records[i]
			if own.add(t.Time); isReal(t.Time) && v.Decode(t.Record) {
				v.timeline.survey(v.vcpuOf(&v.Decoded), &v.Decoded, v.clock.hostTime(t.Time))
			}
			if scratch, err = v.translate(scratch[:0], t); len(v.ids) > maxIDs {
				err = fmt.Errorf("its records name more than the limit of %d events and CPUs", maxIDs)
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", start.Name, err)
		}
		return nil
	})
	v.span, v.tally = span{v.clock.hostTime(own.first), v.clock.hostTime(own.last)}, tally{}
	return own, err
}

func (v *vm) checkOverlap(own span, host *hostSurvey) error {
	if own.first == 0 {
		return fmt.Errorf("%s has no timed record, so nothing says what ran when; record the guest with -a --switch-events", v.Recording.Name)
	}
	first, last := v.clock.signedTime(own.first), v.clock.signedTime(own.last)
	var gap string
	switch {
	case first > int64(host.last):
		gap = fmt.Sprintf("starts %.3f s after the host's ends", (float64(first)-float64(host.last))/1e9)
	case last < int64(host.first):
		gap = fmt.Sprintf("ends %.3f s before the host's starts", (float64(host.first)-float64(last))/1e9)
	default:
		return nil
	}
	return fmt.Errorf("%s and %s do not overlap in time: aligned %v, the guest's recording %s. If they were made together, %s",
		v.Recording.Name, host.Name, &v.clock, gap, v.clock.suspicion())
}

// translateInitial puts ID_INDEX first, which is what tells a reader of the guest.
func (v *vm) translateInitial(start *combine.Start) error {
	var state []perfdata.Record
	for _, b := range start.Header.BuildIDs {
		state = append(state, v.buildIDRecord(b))
	}
	for _, r := range start.Prologue {
		translated, err := v.translate(nil, &perfdata.Timed{Record: r})
		if err != nil {
			return fmt.Errorf("%s: %w", start.Name, err)
		}
		state = append(state, translated)
	}
	for _, t := range v.threads {
		for _, event := range slices.Sorted(maps.Keys(t.ids)) {
			t.ids[event] = v.newID(event, t.number) // the host's events come first in the union
		}
	}
	v.initial = append(perfdata.IDIndexRecords(v.index), slices.DeleteFunc(state, func(r perfdata.Record) bool { return len(r) == 0 })...)
	return nil
}

func (v *vm) buildIDRecord(b perfdata.BuildID) perfdata.Record {
	if b.Mode.Guest() {
		return nil // of a guest's guest
	}
	b.Mode, b.PID = machine.GuestMode(b.Mode), v.PID
	return b.Record()
}

// cgroupShift puts the guest's pid above any cgroup's number, which is an inode's.
const cgroupShift = 40

// translate appends one of the guest's records as the host's recording has it.
// Its CPU is still the guest's.
func (v *vm) translate(b []byte, t *perfdata.Timed) ([]byte, error) {
	r := t.Record
	switch kind := r.Type(); {
	case kind == perfdata.TypeBuildID:
		return append(b, v.buildIDRecord(r.BuildID())...), nil
	case kind == perfdata.TypeEventUpdate:
		return v.AppendUpdate(b, r), nil
	case kind == perfdata.TypeAuxtrace:
		v.tally.traces++
		return b, nil
	case kind == perfdata.TypeSample && r.Mode().Guest():
		v.tally.nested++
		return b, nil
	case describesWhatIsLeftOut(kind) || !v.Decode(r):
		return b, nil
	case kind == perfdata.TypeCgroup:
		id, _ := r.Cgroup()
		copy(r[perfdata.HeaderSize:], perfdata.NewWords(id^uint64(v.PID)<<cgroupShift))
	case kind == perfdata.TypeSample:
		v.tally.Own++
		v.Cgroup ^= uint64(v.PID) << cgroupShift
	case r.Mode().Guest() && (kind == perfdata.TypeMmap || kind == perfdata.TypeMmap2):
		return b, nil // perf kvm's description of a guest's guest
	}
	r[4] = r[4]&^7 | byte(machine.GuestMode(r.Mode())) // the low bits of misc
	if t.Time = v.clock.hostTime(t.Time); isReal(v.Time) {
		v.SetTime(v.clock.hostTime(v.Time))
	}
	return v.Encode(b)
}

// describesWhatIsLeftOut is true of records that point into a hardware trace or
// the header's BPF programs, which perf would look up in the host's. KSYMBOL
// records still name the guest's programs.
func describesWhatIsLeftOut(t perfdata.Type) bool {
	return t == perfdata.TypeAux || t == perfdata.TypeItraceStart || t == perfdata.TypeAuxOutputHWID || t == perfdata.TypeBPFEvent
}
