package guest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/inject/combine"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A span is the times of a recording's first and last records.
type span struct{ first, last uint64 }

func (s *span) add(time uint64) {
	if isReal(time) {
		s.first, s.last = min(cmp.Or(s.first, time), time), max(s.last, time)
	}
}

// A task is a thread of the host or of a guest.
type task struct{ pid, tid int32 }

// A vcpuThread is a thread of the host that runs a guest.
type vcpuThread struct {
	task
	number  int32 // -1 until it is known
	samples int   // in guest mode
	// ids has, for each of the host's events with such samples, the id that they get.
	ids map[int]uint64
	vm  *vm   // nil unless its guest is being injected
	cpu int32 // where it was last seen, or -1
}

// A hostSurvey is what a first reading of the host's recording tells.
type hostSurvey struct {
	*combine.Start
	span
	threads  map[task]*vcpuThread
	index    map[uint64]perfdata.IDEntry
	injected map[int32]bool // the guests that it has already
}

func surveyHost(r flow.Recording) (*hostSurvey, error) {
	start, err := combine.Open(r, true)
	if err != nil {
		return nil, err
	}
	defer start.Close()
	h := &hostSurvey{Start: start, threads: map[task]*vcpuThread{}, index: start.IDIndex(), injected: map[int32]bool{}}
	for _, e := range h.index {
		h.injected[int32(e.MachinePID)] = true
	}
	var d combine.Decoded
	for _, r := range start.Prologue {
		h.add(r, &d)
	}
	return h, cmp.Or(start.CheckTimes(), flow.Each(start, func(records []perfdata.Timed) error {
		for _, t := range records {
			h.span.add(t.Time)
			h.add(t.Record, &d)
		}
		return nil
	}))
}

func (h *hostSurvey) add(r perfdata.Record, d *combine.Decoded) {
	kind := r.Type()
	if kind != perfdata.TypeComm && (kind != perfdata.TypeSample || !r.Mode().Guest()) {
		return
	}
	if !d.Decode(h.Header.Decoder, r) || h.index[d.ID].MachinePID != 0 {
		return
	}
	if kind == perfdata.TypeComm {
		c := r.Comm()
		if number := machine.VCPUNumber(c.Name); number >= 0 {
			h.thread(task{c.PID, c.TID}).number = number
		}
	} else if d.Fields.Has(perfdata.SampleTID) && d.PID > 0 {
		t := h.thread(task{d.PID, d.TID})
		t.samples, t.ids[d.Event] = t.samples+1, 0
	}
}

func (h *hostSurvey) thread(id task) *vcpuThread {
	if h.threads[id] == nil {
		h.threads[id] = &vcpuThread{task: id, number: -1, cpu: -1, ids: map[int]uint64{}}
	}
	return h.threads[id]
}

// hypervisors returns the pids of the VMs that have not been injected yet.
func (h *hostSurvey) hypervisors() []int32 {
	var pids []int32
	for id := range h.threads {
		if !h.injected[id.pid] {
			pids = append(pids, id.pid)
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

// assignPIDs checks each guest's pid, and fills in one that is left out.
func (h *hostSurvey) assignPIDs(guests []Guest) error {
	all := h.hypervisors()
	free := slices.Clone(all)
	shown := fmt.Sprintf("%s shows VMs with the pids %s", h.Name, strings.ReplaceAll(strings.Trim(fmt.Sprint(all), "[]"), " ", ", "))
	if len(all) == 0 {
		shown = h.Name + " shows no VM to add: it has no sample in guest mode and no thread named like \"CPU 0/KVM\". " +
			"Record the host with -a while the guest runs, and with an event that counts in guests, such as cpu-clock:GH"
	}
	for _, g := range guests {
		switch i := slices.Index(free, g.PID); {
		case g.PID == 0:
		case i >= 0:
			free = slices.Delete(free, i, i+1)
		case h.injected[g.PID]:
			return fmt.Errorf("%s has guest %d already; start from the host's own recording", h.Name, g.PID)
		case slices.Contains(all, g.PID):
			return fmt.Errorf("guest %d is given twice; combine its recordings with perfmerge first", g.PID)
		default:
			return fmt.Errorf("no VM has the pid %d: %s", g.PID, shown)
		}
	}
	for i := range guests {
		switch g := &guests[i]; {
		case g.PID != 0:
		case len(all) == 0:
			return errors.New(shown)
		case len(free) == 0:
			return fmt.Errorf("no VM is left for %s: %s; combine several recordings of one guest with perfmerge first", g.Path, shown)
		case len(free) > 1:
			return fmt.Errorf("%s; say which one %s is from: --guest %[2]s,PID", shown, g.Path)
		default:
			g.PID, free = free[0], nil
		}
	}
	return nil
}

// vcpus returns a VM's threads by tid, all numbered. Hypervisors start their
// vCPUs in order, which is all there is to go by for threads that have no names.
func (h *hostSurvey) vcpus(pid int32, report flow.Reporter) []*vcpuThread {
	threads := slices.DeleteFunc(slices.Collect(maps.Values(h.threads)), func(t *vcpuThread) bool { return t.pid != pid })
	slices.SortFunc(threads, func(a, b *vcpuThread) int { return cmp.Compare(a.tid, b.tid) })
	// A thread that a vCPU starts inherits its name.
	threads = slices.DeleteFunc(slices.Clone(threads), func(t *vcpuThread) bool {
		return t.samples == 0 && slices.ContainsFunc(threads, func(o *vcpuThread) bool { return o.number == t.number && (o.samples > 0 || o.tid < t.tid) })
	})
	var next int32
	for _, t := range threads {
		for t.number < 0 && slices.ContainsFunc(threads, func(o *vcpuThread) bool { return o.number == next }) {
			next++
		}
		if t.number < 0 {
			t.number = next
			report.Warnf("the vCPU threads of VM %d have no names, so those that were sampled are numbered in the order of their tids; "+
				"start QEMU with -name debug-threads=on", pid)
		}
	}
	return threads
}
