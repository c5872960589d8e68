package machine

import (
	"iter"
	"maps"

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

// Running returns the threads that have not exited, in no order.
func (m *Machine) Running() iter.Seq[*Thread] {
	return func(yield func(*Thread) bool) {
		for t := range maps.Values(m.threads) {
			if !t.exited && !yield(t) {
				return
			}
		}
	}
}

// Find returns the mapping of addr, which has no File if there is none.
func (s *Space) Find(addr uint64) Mapping { return s.find(addr) }
