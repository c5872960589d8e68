package machine

import "github.com/perfpipe/perfpipe/pkg/perfdata"

// A Locator finds the mappings of one sample's addresses. The mode picks the
// address space, never the address's value. It is valid until the next Apply.
type Locator struct {
	// Mapping is what the last Find found; with no File, a range where nothing is mapped.
	Mapping

	place  Place
	mode   perfdata.Mode
	kernel *Kernel
	user   *Space
}

// Reset starts on a sample.
func (l *Locator) Reset(p Place, mode perfdata.Mode) {
	l.place = p
	l.setMode(mode)
}

// switchMode keeps Mapping if the mode stays, as at the start of most call chains.
func (l *Locator) switchMode(mode perfdata.Mode) {
	if mode != l.mode {
		l.setMode(mode)
	}
}

func (l *Locator) setMode(mode perfdata.Mode) {
	l.Mapping, l.mode, l.kernel, l.user = Mapping{}, mode, nil, nil
	machine, thread := l.place.Machine, l.place.Thread
	if !mode.Guest() && thread != nil {
		machine = thread.Process.Machine // an injected guest's chains keep their plain markers
	}
	switch {
	case mode.Guest() && !machine.Guest:
	case mode == perfdata.ModeKernel || mode == perfdata.ModeGuestKernel:
		l.kernel = &machine.Kernel
	case (mode == perfdata.ModeUser || mode == perfdata.ModeGuestUser) && thread != nil && thread.Process.Machine == machine:
		l.user = &thread.Process.Space
	}
}

// Marker follows a call chain's context marker.
func (l *Locator) Marker(marker uint64) {
	switch marker {
	case perfdata.ContextKernel:
		l.switchMode(perfdata.ModeKernel)
	case perfdata.ContextUser, perfdata.ContextUserDeferred:
		l.switchMode(perfdata.ModeUser)
	case perfdata.ContextGuestKernel:
		l.switchMode(perfdata.ModeGuestKernel)
	case perfdata.ContextGuestUser:
		l.switchMode(perfdata.ModeGuestUser)
	default:
		l.switchMode(perfdata.ModeUnknown)
	}
}

// Holds reports whether Mapping is still the answer for addr.
func (l *Locator) Holds(addr uint64) bool { return addr-l.Start < l.End-l.Start }

// Find sets Mapping for addr.
func (l *Locator) Find(addr uint64) {
	switch {
	case l.kernel != nil:
		l.Mapping = l.kernel.find(addr)
	case l.user != nil:
		l.Mapping = l.user.find(addr)
	default:
		l.Mapping = Mapping{}
	}
}

// FindAnywhere is Find for an address that has no mode, such as a branch's.
// It leaves the mode undefined.
func (l *Locator) FindAnywhere(addr uint64) {
	l.setMode(perfdata.ModeUser)
	if l.Find(addr); l.File == nil {
		l.setMode(perfdata.ModeKernel)
		l.Find(addr)
	}
}
