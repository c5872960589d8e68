//go:build linux

// Package ring opens perf events on one CPU and reads the buffer they share.
//
// It is the only place that calls perf_event_open. Reading hands out whole
// records, in place where it can, and allocates nothing. A Ring is not safe for
// concurrent use.
package ring

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/internal/cpulist"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/wire"
)

// AnyTask is the tid that stands for every task on a CPU.
const AnyTask = -1

// ErrTasksGone reports that every thread to be recorded has exited.
var ErrTasksGone = errors.New("no such process")

// An Event is what to open for each thread.
type Event struct {
	Name string
	Attr perfdata.Attr
	CPUs []int // nil for all
	// Member is set for an event of the group that the last other event leads.
	Member bool
}

// A Counter is one event, opened for one thread.
type Counter struct {
	Event, TID int
	ID         uint64
	attr       *perfdata.Attr
	fd         int
}

// An OpenError is the kernel's refusal of an event.
type OpenError struct {
	Event    *Event
	Index    int // of Event
	CPU, TID int
	Err      error
}

func (e *OpenError) Error() string {
	return fmt.Sprintf("opening %s on CPU %d: %v", e.Event.Name, e.CPU, e.Err)
}

func (e *OpenError) Unwrap() error { return e.Err }

// A MapError is the kernel's refusal of a buffer.
type MapError struct {
	Size int
	Err  error
}

func (e *MapError) Error() string {
	return fmt.Sprintf("mapping a ring buffer of %d KiB: %v", e.Size>>10, e.Err)
}

func (e *MapError) Unwrap() error { return e.Err }

// A Ring is the counters of one CPU and, after Map, their buffer.
type Ring struct {
	CPU      int
	Counters []Counter

	mapping []byte
	control *unix.PerfEventMmapPage
	data    []byte
	spare   []byte // for a record that wraps, or a copy of a backward ring
	read    uint64 // the head up to which records were handed out
	crowded bool
	polled  int // the first counter that has not hung up
}

// Open opens those of events that exist on cpu, for each thread that still runs.
func Open(events []Event, cpu int, tids []int) (*Ring, error) {
	r := &Ring{CPU: cpu}
	for _, tid := range tids {
		if err := r.openThread(events, tid); err != nil && !errors.Is(err, unix.ESRCH) {
			r.Close()
			return nil, err
		}
	}
	if len(r.Counters) == 0 {
		return nil, ErrTasksGone
	}
	return r, nil
}

func (r *Ring) openThread(events []Event, tid int) error {
	leader := -1
	for i := range events {
		e := &events[i]
		if !cpulist.Has(e.CPUs, r.CPU) {
			continue
		}
		if !e.Member {
			leader = -1
		}
		attr := e.Attr.Append(nil, e.Attr.Size())
		fd, _, errno := unix.Syscall6(unix.SYS_PERF_EVENT_OPEN, uintptr(unsafe.Pointer(&attr[0])),
			uintptr(tid), uintptr(r.CPU), uintptr(leader), unix.PERF_FLAG_FD_CLOEXEC, 0)
		if errno != 0 {
			return &OpenError{Event: e, Index: i, CPU: r.CPU, TID: tid, Err: errno}
		}
		c := Counter{Event: i, TID: tid, attr: &e.Attr, fd: int(fd)}
		_, _, errno = unix.Syscall(unix.SYS_IOCTL, fd, unix.PERF_EVENT_IOC_ID, uintptr(unsafe.Pointer(&c.ID)))
		if r.Counters = append(r.Counters, c); errno != 0 {
			return &OpenError{Event: e, Index: i, CPU: r.CPU, TID: tid, Err: errno}
		}
		if !e.Member {
			leader = c.fd
		}
	}
	return nil
}

// Map gives the counters a buffer of size bytes, a power of two pages. If they
// write backward, new records overwrite the oldest. The memory that the Ring
// needs is touched here, and so lies on the calling thread's NUMA node.
func (r *Ring) Map(size int) (err error) {
	owner, page := r.Counters[0], os.Getpagesize()
	protection, spare := unix.PROT_READ|unix.PROT_WRITE, perfdata.MaxRecordSize
	if owner.attr.Flags.Has(perfdata.FlagWriteBackward) {
		protection, spare = unix.PROT_READ, size
	}
	if r.mapping, err = unix.Mmap(owner.fd, 0, page+size, protection, unix.MAP_SHARED); err != nil {
		return &MapError{Size: size, Err: err}
	}
	r.control, r.data = (*unix.PerfEventMmapPage)(unsafe.Pointer(&r.mapping[0])), r.mapping[page:]
	r.spare = Touched(spare)
	for _, c := range r.Counters[1:] {
		if err := unix.IoctlSetInt(c.fd, unix.PERF_EVENT_IOC_SET_OUTPUT, owner.fd); err != nil {
			return fmt.Errorf("joining the events of CPU %d in one ring buffer: %w", r.CPU, err)
		}
	}
	return nil
}

// Touched returns size bytes whose pages the calling thread has written to.
func Touched(size int) []byte {
	b := make([]byte, size)
	for i := 0; i < size; i += os.Getpagesize() {
		b[i] = 0
	}
	return b
}

// Enable starts the counters of the events that pick chooses, except those
// that wait for an exec or start with their group's leader.
func (r *Ring) Enable(pick func(event int) bool) error {
	for _, c := range r.Counters {
		if c.attr.Flags&(wire.FlagDisabled|wire.FlagEnableOnExec) == wire.FlagDisabled && pick(c.Event) {
			if err := unix.IoctlSetInt(c.fd, unix.PERF_EVENT_IOC_ENABLE, 0); err != nil {
				return fmt.Errorf("starting the events of CPU %d: %w", r.CPU, err)
			}
		}
	}
	return nil
}

// Disable stops every counter.
func (r *Ring) Disable() {
	for _, c := range r.Counters {
		_ = unix.IoctlSetInt(c.fd, unix.PERF_EVENT_IOC_DISABLE, 0) // it fails only for a counter that is gone
	}
}

// Lost returns how many of c's records have not fitted in the buffer, or 0 if
// the kernel does not count them.
func (c *Counter) Lost() uint64 {
	format := c.attr.ReadFormat
	if format&perfdata.ReadLost == 0 {
		return 0
	}
	// A counter reads as value, id and lost; a group as its size, then those for each.
	const entrySize = 24
	var buffer [8 + 128*entrySize]byte
	n, _ := unix.Read(c.fd, buffer[:]) // a counter in the error state has nothing to add
	for end := n; end >= entrySize; end -= entrySize {
		if binary.LittleEndian.Uint64(buffer[end-16:]) == c.ID {
			return binary.LittleEndian.Uint64(buffer[end-8:])
		}
	}
	return 0
}

// PollFD returns what to poll for a buffer that has passed its watermark.
func (r *Ring) PollFD() unix.PollFd {
	if r.Ended() {
		return unix.PollFd{Fd: -1}
	}
	return unix.PollFd{Fd: int32(r.Counters[r.polled].fd), Events: unix.POLLIN}
}

// Polled takes in poll's answer. Any counter wakes for the whole buffer, but
// one whose threads have exited no longer blocks, so the next takes its place.
func (r *Ring) Polled(answer unix.PollFd) {
	if answer.Revents&(unix.POLLHUP|unix.POLLERR) != 0 {
		r.polled++
	}
}

// Ended reports whether all the threads, and all they started, have exited.
func (r *Ring) Ended() bool { return r.polled == len(r.Counters) }

// Close releases the buffer and the counters.
func (r *Ring) Close() {
	if r.mapping != nil {
		_ = unix.Munmap(r.mapping) // it is a mapping of ours
	}
	for _, c := range r.Counters {
		_ = unix.Close(c.fd) // nothing was written to it
	}
	*r = Ring{}
}
