//go:build linux

package host

import "golang.org/x/sys/unix"

// These change the calling thread, which must stay locked to its goroutine for good.

// Pin binds the thread to cpu, unless that is outside its cpuset: a ring can be
// drained from anywhere, only at a higher cost.
func Pin(cpu int) {
	set := unix.NewCPUSet(cpu + 1)
	set.Set(cpu)
	_ = unix.SchedSetaffinityDynamic(0, set)
}

// Hurry puts the thread ahead of the work that it records, where that is
// allowed. It runs no longer for it, since all it does is what that work gives it.
func Hurry() {
	const steps, rawOfNice0 = 10, 20 // the system call gives 20 - nice
	if raw, err := unix.Getpriority(unix.PRIO_PROCESS, unix.Gettid()); err == nil {
		_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), rawOfNice0-raw-steps)
	}
}
