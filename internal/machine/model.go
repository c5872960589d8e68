// Package machine knows who ran what when: the threads, mappings and kernels of
// a host and its guests, as of the last record applied.
//
// Records must be applied in time order. Memory follows the number of live
// threads and distinct files: a thread is forgotten a while after it exits.
package machine

import (
	"strconv"
	"strings"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A Model is the state of one recording.
type Model struct {
	*flow.Header
	Host *Machine
	// FinishedBy is a time, in Unix ns, by which the recording had ended, or 0.
	FinishedBy int64

	guests   map[int32]*Machine
	guestIDs map[uint64]guestID
	files    map[File]*File
	names    map[string]*Name
	buildIDs buildIDIndex
	exits    []exit
}

// A guestID says whose records carry an event id.
type guestID struct {
	machine *Machine
	vcpu    int32
}

// A Machine is the host or one guest.
type Machine struct {
	PID int32 // of a guest's hypervisor; 0 for the host
	// Guest is set for every machine but the host, even if PID is not known.
	Guest  bool
	Kernel Kernel

	model     *Model
	threads   map[int32]*Thread
	recent    [256]*Thread // some of threads, by the tid's low byte
	processes map[int32]*Process
}

// New returns the state before a recording's first record.
func New(s *perfdata.Session) (*Model, error) {
	header, err := flow.NewHeader(s)
	m := &Model{
		Header: header, guests: map[int32]*Machine{}, guestIDs: map[uint64]guestID{},
		files: map[File]*File{}, names: map[string]*Name{},
	}
	m.Host, m.buildIDs.inHeader = m.newMachine(0, false), len(s.BuildIDs)
	return m, err
}

func (m *Model) newMachine(pid int32, guest bool) *Machine {
	machine := &Machine{PID: pid, Guest: guest, model: m, threads: map[int32]*Thread{}, processes: map[int32]*Process{}}
	machine.Kernel.Core = Mapping{File: m.file(File{Machine: machine, Kind: KindKernel, Path: KernelName})}
	return machine
}

func (m *Model) guest(pid int32) *Machine {
	if m.guests[pid] == nil {
		m.guests[pid] = m.newMachine(pid, true)
	}
	return m.guests[pid]
}

// Apply takes in any record but a sample.
func (m *Model) Apply(t perfdata.Timed) error {
	r := t.Record
	switch r.Type() {
	case perfdata.TypeMmap, perfdata.TypeMmap2:
		mmap := r.Mmap()
		m.MachineOf(r).mmap(&mmap)
	case perfdata.TypeComm:
		m.MachineOf(r).comm(r.Comm())
	case perfdata.TypeFork:
		m.MachineOf(r).fork(r.Task())
	case perfdata.TypeExit:
		m.exit(m.MachineOf(r), r.Task().TID, t.Time)
	case perfdata.TypeKsymbol:
		m.MachineOf(r).ksymbol(r.Ksymbol())
	case perfdata.TypeIDIndex:
		for _, e := range r.IDIndex() {
			if e.MachinePID != 0 {
				m.guestIDs[e.ID] = guestID{m.guest(int32(e.MachinePID)), int32(e.VCPU)}
			}
		}
	default:
		return m.Follow(r)
	}
	return nil
}

// MachineOf returns the machine that a sideband record describes.
func (m *Model) MachineOf(r perfdata.Record) *Machine {
	if !r.Mode().Guest() {
		return m.Host
	}
	trailer, _ := m.Decoder.Trailer(r)
	if id, ok := m.guestIDs[trailer.ID]; ok {
		return id.machine
	}
	if t := r.Type(); t == perfdata.TypeMmap || t == perfdata.TypeMmap2 {
		return m.guest(r.Mmap().PID) // perf kvm's description of a guest kernel
	}
	// The kernel gives a vCPU thread's own sideband the mode it interrupted.
	return m.Host
}

// A Place is where a sample was taken.
type Place struct {
	// Machine is the one that was running, so a guest for a guest-mode sample.
	Machine *Machine
	VCPU    int32 // -1 on the host, or if not known
	// Thread is nil if the sample has no tid. For a guest-mode sample that
	// nothing has given to a guest task, it is the host's vCPU thread.
	Thread *Thread
}

// Place finds a sample's machine and thread.
func (m *Model) Place(mode perfdata.Mode, s *perfdata.Sample) Place {
	p := Place{Machine: m.Host, VCPU: -1}
	placed := false
	if mode.Guest() {
		var id guestID
		if id, placed = m.guestIDs[s.ID]; placed {
			p.Machine, p.VCPU = id.machine, id.vcpu
		}
	}
	if s.Fields.Has(perfdata.SampleTID) {
		p.Thread = p.Machine.Thread(s.PID, s.TID)
	}
	if mode.Guest() && !placed {
		// perf kvm --guestkallsyms describes one kernel, under pid 0, for all guests.
		if m.guests[s.PID] == nil && m.guests[0] != nil {
			m.guest(s.PID).Kernel = m.guests[0].Kernel
		}
		if p.Machine = m.guest(s.PID); p.Thread != nil {
			p.VCPU = VCPUNumber(p.Thread.Name.Text)
		}
	}
	return p
}

// VCPUNumber returns n for a thread that QEMU named "CPU n/KVM", or that
// Firecracker, crosvm, Cloud Hypervisor or kvmtool named in their ways; else -1.
func VCPUNumber(comm string) int32 {
	for _, affix := range [...][2]string{{"CPU ", "/KVM"}, {"fc_vcpu ", ""}, {"crosvm_vcpu", ""}, {"vcpu", ""}, {"kvm-vcpu-", ""}} {
		rest, hasPrefix := strings.CutPrefix(comm, affix[0])
		if digits, hasSuffix := strings.CutSuffix(rest, affix[1]); hasPrefix && hasSuffix {
			if n, err := strconv.ParseUint(digits, 10, 16); err == nil {
				return int32(n)
			}
		}
	}
	return -1
}
