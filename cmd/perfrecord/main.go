//go:build linux

// Perfrecord records perf events to a directory that perf reads, or to a pipe.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/recorder"
)

// The statuses that shells and env give for a command that cannot be run, and
// what they add to the number of the signal that killed one.
const (
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignaled  = 128
)

// patience is how long after a signal to stop another one still means the
// same; timeout(1) sends two at once. A later one kills a recorder that is
// stuck, say on a pipe that nobody reads.
const patience = 2 * time.Second

func main() {
	command := cli.Command{
		Name: "perfrecord", Summary: "record perf events, with one thread and one file per CPU",
		Args: "[-- COMMAND…]", Flags: flags(), TakesCommand: true, Run: run,
		Description: `Examples:
   perfrecord -g -o run -- ./server                 # a command, with call graphs
   perfrecord -p 1234 --call-graph dwarf -z --duration 30s
   perfrecord -a -e 'sched:sched_*' -o run -- sleep 5
   perfrecord -g -o - -- ./server | perfconv --to arrow > run.arrow
   perfrecord -a -g --overwrite -o flight           # SIGUSR2 dumps the newest samples
   perfrecord -a -g -z --switch-output 10m -o run   # a directory every ten minutes

SIGINT or SIGTERM ends the recording cleanly. The exit status is the command's.`,
	}
	command.Main()
}

func run(job *cli.Job) error {
	config, err := configure(job)
	if err != nil {
		return err
	}
	// Signals are caught from before the output exists. With SIGPIPE among them,
	// a closed pipe is an error, so that the command is not left behind.
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR2, syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	r, err := recorder.Start(config)
	if err != nil {
		return startFailure(err)
	}
	var stoppedBy atomic.Int32
	go relay(signals, r, &stoppedBy)
	if config.Command == nil { // else the terminal is the command's
		job.ShowProgress(func() string { return fmt.Sprintf("recording, %.1f MB; Ctrl-C stops", megabytes(r.Written())) })
	}
	summary, err := r.Wait()
	summarize(job, summary)
	if err != nil {
		return err
	}
	return commandStatus(summary, syscall.Signal(stoppedBy.Load()))
}

func relay(signals <-chan os.Signal, r *recorder.Recorder, stoppedBy *atomic.Int32) {
	for s := range signals {
		switch s {
		case syscall.SIGPIPE:
		case syscall.SIGUSR2:
			r.Rotate()
		default:
			stoppedBy.Store(int32(s.(syscall.Signal)))
			r.Stop()
			time.AfterFunc(patience, func() { signal.Reset(syscall.SIGINT, syscall.SIGTERM) })
		}
	}
}

func startFailure(err error) error {
	if errors.Is(err, recorder.ErrConfig) {
		return cli.Usagef("%v", err)
	}
	if _, ok := errors.AsType[*recorder.CommandError](err); !ok {
		return err
	}
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return cli.WithStatus(exitNotFound, err)
	}
	return cli.WithStatus(exitCannotRun, err)
}

func megabytes(n int64) float64 { return float64(n) / 1e6 }

func summarize(job *cli.Job, s recorder.Summary) {
	where := "the pipe"
	if n := len(s.Dirs); n > 1 {
		where = fmt.Sprintf("%d directories, the last of them %s", n, s.Dirs[n-1])
	} else if n == 1 {
		where = s.Dirs[0]
	}
	job.Notef("wrote %d samples (%.1f MB) to %s; %d lost", s.Samples, megabytes(s.Bytes), where, s.Lost)
	job.Stat("samples", s.Samples)
	job.Stat("lost", s.Lost)
	job.Stat("throttled", s.Throttled)
	job.Stat("bytes", s.Bytes)
	job.Stat("outputs", append([]string{}, s.Dirs...))
}

// commandStatus passes on the command's status, unless all that ended it was
// the end of the recording: our SIGTERM, or the Ctrl-C that reached both of us.
func commandStatus(s recorder.Summary, stoppedBy syscall.Signal) error {
	if s.Command == nil || s.Command.Success() {
		return nil
	}
	status := s.Command.Sys().(syscall.WaitStatus)
	switch {
	case !status.Signaled():
		return cli.Status(status.ExitStatus())
	case status.Signal() == stoppedBy || status.Signal() == syscall.SIGTERM && s.Terminated:
		return nil
	}
	return cli.Status(exitSignaled + int(status.Signal()))
}
