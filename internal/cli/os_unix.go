//go:build unix

package cli

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// appends reports whether f was opened as by >>, where writes ignore offsets.
func appends(f *os.File) bool {
	flags, err := unix.FcntlInt(f.Fd(), unix.F_GETFL, 0)
	return err != nil || flags&unix.O_APPEND != 0
}

// dieOf ends the process by the signal itself, which is how a shell knows to stop a script.
func dieOf(s os.Signal) {
	number, _ := s.(syscall.Signal)
	if number != syscall.SIGQUIT && unix.Kill(os.Getpid(), number) == nil {
		time.Sleep(time.Second)
	}
	os.Exit(128 + int(number))
}
