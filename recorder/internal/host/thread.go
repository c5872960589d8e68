//go:build linux

package host

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Spawn runs f on a thread of its own, which ends with it, so that f may call Pin
// and Hurry. It is never the main thread, which cannot end, and whose affinity
// and priority pass for the process's.
func Spawn(f func()) {
	locked := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			Spawn(f) // which cannot get this thread while it is held
			runtime.UnlockOSThread()
			close(locked)
			return
		}
		close(locked)
		f()
	}()
	<-locked
}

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
