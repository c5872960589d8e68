//go:build linux

package ring

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A Waiter blocks one thread until one of its rings needs draining or another
// thread wakes it.
type Waiter struct {
	rings []*Ring
	fds   []unix.PollFd // one for each ring, then the eventfd
	bell  int
}

// NewWaiter returns a Waiter for rings.
func NewWaiter(rings ...*Ring) (*Waiter, error) {
	bell, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	fds := append(make([]unix.PollFd, len(rings)), unix.PollFd{Fd: int32(bell), Events: unix.POLLIN})
	return &Waiter{rings: rings, fds: fds, bell: bell}, nil
}

// Wait returns within timeout, and perhaps early for no reason.
func (w *Waiter) Wait(timeout time.Duration) error {
	for i, r := range w.rings {
		w.fds[i] = r.PollFD()
	}
	if _, err := unix.Poll(w.fds, int(timeout.Milliseconds())); errors.Is(err, unix.EINTR) {
		return nil
	} else if err != nil {
		return os.NewSyscallError("poll", err)
	}
	for i, r := range w.rings {
		r.Polled(w.fds[i])
	}
	if w.fds[len(w.rings)].Revents != 0 {
		var count [8]byte
		_, _ = unix.Read(w.bell, count[:]) // it is readable, and reading only resets it
	}
	return nil
}

// Wake ends the current or the next Wait. Any thread may call it.
func (w *Waiter) Wake() {
	_, _ = unix.Write(w.bell, []byte{1, 7: 0}) // should it fail, the timeout serves
}

// Close releases the Waiter, and not its rings.
func (w *Waiter) Close() { _ = unix.Close(w.bell) }
