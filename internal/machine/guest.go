package machine

import (
	"iter"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// Machine returns the host for pid 0, else the guest of that hypervisor.
func (m *Model) Machine(pid int32) *Machine {
	if pid == 0 {
		return m.Host
	}
	return m.guest(pid)
}

// GuestMode returns the mode that a guest's own record has in its host's recording.
func GuestMode(own perfdata.Mode) perfdata.Mode {
	if own == perfdata.ModeUnknown || own == perfdata.ModeKernel || own == perfdata.ModeGuestKernel {
		return perfdata.ModeGuestKernel
	}
	return perfdata.ModeGuestUser
}

// InGuest reports whether ID_INDEX has given an id to a guest.
func (m *Model) InGuest(id uint64) bool { return m.guestIDs[id].machine != nil }

// Process returns a process, or nil if it is not known.
func (m *Machine) Process(pid int32) *Process { return m.processes[pid] }

// Running returns the processes whose main thread has not exited, in no order.
func (m *Machine) Running() iter.Seq[*Process] {
	return func(yield func(*Process) bool) {
		for _, p := range m.processes {
			if (p.Leader == nil || !p.Leader.exited) && !yield(p) {
				return
			}
		}
	}
}

// Find returns the mapping of addr, which has no File if there is none.
func (s *Space) Find(addr uint64) Mapping { return s.find(addr) }
