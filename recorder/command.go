//go:build linux

package recorder

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/recorder/internal/host"
)

// terminateGrace is how long a command gets to act on SIGTERM before it is left to itself.
const terminateGrace = 5 * time.Second

// A CommandError reports that Config.Command could not be started.
type CommandError struct{ Err error }

func (e *CommandError) Error() string { return "starting the command: " + e.Err.Error() }

func (e *CommandError) Unwrap() error { return e.Err }

// A launcher starts the command from a thread that does nothing else.
//
// Go cannot pause a child between fork and exec, which is where perf opens its
// events. They are opened on this thread instead, disabled; the child inherits
// them, and its exec enables its copies. Events that cannot be inherited are
// opened on a child that ptrace holds just after its exec.
type launcher struct {
	cmd    *exec.Cmd
	tid    int
	calls  chan func()
	exited chan struct{} // nil until the command runs
}

func newLauncher(cmd *exec.Cmd) (*launcher, error) {
	if cmd.Err != nil {
		return nil, &CommandError{cmd.Err}
	}
	if _, err := exec.LookPath(cmd.Path); err != nil && cmd.Dir == "" && !errors.Is(err, exec.ErrDot) && !errors.Is(err, exec.ErrNotFound) {
		return nil, &CommandError{err}
	}
	l := &launcher{cmd: cmd, calls: make(chan func())}
	host.Spawn(func() {
		for call := range l.calls {
			call()
		}
	})
	return l, l.call(func() error {
		l.tid = unix.Gettid()
		return nil
	})
}

func (l *launcher) call(f func() error) error {
	result := make(chan error)
	l.calls <- func() { result <- f() }
	return <-result
}

// hold starts the command and stops it before its first instruction.
func (l *launcher) hold() error {
	if l.cmd.SysProcAttr == nil {
		l.cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	l.cmd.SysProcAttr.Ptrace = true
	return l.call(func() error {
		if err := l.cmd.Start(); errors.Is(err, unix.EPERM) {
			return fmt.Errorf("events that are not inherited need ptrace to hold the command, and that is denied: %w; use -p", err)
		} else if err != nil {
			return &CommandError{err}
		}
		for {
			if _, err := unix.Wait4(l.cmd.Process.Pid, nil, 0, nil); !errors.Is(err, unix.EINTR) {
				return os.NewSyscallError("wait4", err)
			}
		}
	})
}

// run lets the command run.
func (l *launcher) run() error {
	err := l.call(func() error {
		if l.cmd.Process != nil {
			return os.NewSyscallError("ptrace", unix.PtraceDetach(l.cmd.Process.Pid))
		}
		return l.cmd.Start()
	})
	if err != nil {
		return &CommandError{err}
	}
	l.exited = make(chan struct{})
	go func() {
		defer close(l.exited)
		_ = l.cmd.Wait() // the outcome is in ProcessState
	}()
	return nil
}

// terminate reports whether the command was still there to be sent SIGTERM.
func (l *launcher) terminate() bool { return l.cmd.Process.Signal(unix.SIGTERM) == nil }

// wait returns nil if the command outlasts terminateGrace.
func (l *launcher) wait() *os.ProcessState {
	select {
	case <-l.exited:
		return l.cmd.ProcessState
	case <-time.After(terminateGrace):
		return nil
	}
}

// close ends the thread, and a command that is still held.
func (l *launcher) close() {
	if l.cmd.Process != nil && l.exited == nil {
		_ = l.cmd.Process.Kill() // it has run nothing, so there is nothing to report
		_ = l.cmd.Wait()
	}
	close(l.calls)
}
