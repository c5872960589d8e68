// Package guest adds the recordings of KVM guests to their host's.
//
// A guest's records are moved to the host's clock, given guest modes and ids of
// their own, and merged in. A sample that the host took in guest mode is given
// to the task that the guest ran on that vCPU, so that any reader finds its
// mappings. The share of those that land in a mapping checks the alignment.
//
// The header needs every id before the first record, so each recording is read
// more than once. Memory does not follow their length.
package guest

import (
	"errors"
	"io"
	"slices"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/inject/combine"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Guest is a recording, which must be one that can be reopened, and how it relates to the host's.
type Guest struct {
	Spec
	Recording flow.Recording
}

// An Injection is a host's recording with its guests', as a flow.Source. It must be closed.
type Injection struct {
	*combine.Merged
	// Dirs has each recording's directory, or "", by machine: 0 for the host, else a hypervisor's pid.
	Dirs map[int32]string

	report     flow.Reporter
	vms        []*vm
	hostEvents int
	model      *machine.Model
	threads    map[task]*vcpuThread
	// owners has the ids of the guests' records, with their vCPU's thread or nil.
	owners map[uint64]*vcpuThread

	decoded combine.Decoded
	data    []byte // the records that have been rewritten
}

// Inject reads the recordings once, and fails if they do not belong together.
func Inject(host flow.Recording, guests []Guest, report flow.Reporter) (*Injection, error) {
	survey, err := surveyHost(host)
	if err != nil {
		return nil, err
	}
	guests = slices.Clone(guests)
	if err := survey.assignPIDs(guests); err != nil {
		return nil, err
	}
	union := combine.NewUnion(survey.Session())
	member, err := union.Join(survey.Start)
	if err != nil {
		return nil, err
	}
	in := &Injection{
		Dirs: map[int32]string{0: survey.Dir}, report: report, hostEvents: len(union.Session.Events),
		threads: map[task]*vcpuThread{}, owners: map[uint64]*vcpuThread{},
	}
	parts := []combine.Part{{
		Open: func() (*combine.Start, error) { return combine.Open(host, false) }, Prologue: member.Recode,
		Record: func(b []byte, t *perfdata.Timed) ([]byte, error) { return member.Recode(b, t.Record) },
	}}
	for _, g := range guests {
		v, err := newVM(g, survey, union, report)
		if err != nil {
			return nil, err
		}
		in.add(v)
		parts = append(parts, combine.Part{Open: func() (*combine.Start, error) { return combine.Open(g.Recording, false) }, Record: v.translate})
	}
	if in.model, err = machine.New(union.Session); err != nil {
		return nil, err
	}
	in.Merged = combine.Merge(union.Session, parts)
	return in, nil
}

func (in *Injection) add(v *vm) {
	in.vms, in.Dirs[v.PID] = append(in.vms, v), v.dir
	for _, t := range v.threads {
		in.threads[t.task] = t
	}
	for key, id := range v.ids {
		in.owners[id] = v.byVCPU[key.vcpu]
	}
}

// Next returns the next records, and at the end reports on each guest.
func (in *Injection) Next() ([]perfdata.Timed, error) {
	records, err := in.Merged.Next()
	if errors.Is(err, io.EOF) {
		summaries := make([]summary, len(in.vms))
		for i, v := range in.vms {
			summaries[i] = v.summarize(in.report)
		}
		in.report.Stat("guests", summaries)
	}
	if err != nil {
		return nil, err
	}
	if i := afterInit(records); i > 0 {
		var initial []perfdata.Timed
		for _, v := range in.vms {
			for _, r := range v.initial {
				initial = append(initial, perfdata.Timed{Time: flow.Initial, Record: r})
			}
			v.initial = nil
		}
		records = slices.Concat(records[:i], initial, records[i:])
	}
	in.data = in.data[:0]
	for i := range records {
		if err := in.follow(&records[i]); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// afterInit returns the index that follows FINISHED_INIT, or 0.
func afterInit(records []perfdata.Timed) int {
	return 1 + slices.IndexFunc(records, func(t perfdata.Timed) bool { return t.Record.Type() == perfdata.TypeFinishedInit })
}

// follow takes in a record of the merged sequence, and completes it.
func (in *Injection) follow(t *perfdata.Timed) error {
	d := &in.decoded
	if !d.Decode(in.model.Decoder, t.Record) {
		return in.model.Apply(*t)
	}
	if thread, ofGuest := in.owners[d.ID]; ofGuest {
		return in.followGuest(t, thread)
	}
	return in.followHost(t)
}

// followGuest gives a guest's record the host's CPU, as perf inject does.
func (in *Injection) followGuest(t *perfdata.Timed, thread *vcpuThread) error {
	if in.decoded.CPU = -1; thread != nil {
		in.decoded.CPU = thread.cpu
	}
	if err := in.rewrite(t); err != nil || in.decoded.IsSample() {
		return err
	}
	return applyStrictly(in.model, *t)
}

// followHost tracks the vCPU threads, and gives their guest-mode samples to the guest's tasks.
func (in *Injection) followHost(t *perfdata.Timed) error {
	d := &in.decoded
	thread := in.threads[task{d.PID, d.TID}]
	if thread == nil {
		return nil
	}
	if d.Fields.Has(perfdata.SampleCPU) && d.Time != 0 {
		thread.cpu = d.CPU
	}
	id, sampled := thread.ids[d.Event]
	if !sampled || !d.IsSample() || !t.Record.Mode().Guest() || in.model.InGuest(d.ID) {
		return nil
	}
	who, err := thread.vm.place(in.model.Machine(thread.pid), thread.number, d)
	if err != nil {
		return err
	}
	d.ID, d.PID, d.TID = id, who.pid, who.tid
	d.SetLeafChain() // the host's holds no frame of the guest
	return in.rewrite(t)
}

func (in *Injection) rewrite(t *perfdata.Timed) error {
	data, err := in.decoded.Append(in.data, &in.model.Events[in.decoded.Event].Attr)
	in.data, t.Record = data, data[len(in.data):len(data):len(data)]
	return err
}

// Close closes the recordings.
func (in *Injection) Close() {
	for _, v := range in.vms {
		v.timeline.close()
	}
	in.Merged.Close()
}
