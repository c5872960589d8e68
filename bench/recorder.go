//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

const (
	ourRecorder  = "perfrecord -q -e cpu-clock -o out"
	peerRecorder = "perf record --threads -q -e cpu-clock -o out"
	// busyWorkload keeps two CPUs busy for a few seconds. record.sh builds it.
	busyWorkload = "./inlined 25"

	startFaster    = 5
	recorderPeakMB = 64
)

// recorderJobs are flags for both recorders, with the most CPU time that ours
// may take as a multiple of perf's.
var recorderJobs = []struct {
	flags string
	cpu   float64
}{
	{"-g", 1}, {"-g -z", 1.5}, {"--call-graph dwarf", 1}, {"--call-graph dwarf -z", 1.5},
}

func compareStart(selected func(string) bool) (bool, error) {
	const name = "start and stop"
	if !selected(name) {
		return true, nil
	}
	var costs [2]cost
	for range *runs {
		for i, recorder := range []string{ourRecorder, peerRecorder} {
			c, err := measure(recorder + " -- true")
			if err != nil {
				return false, err
			}
			costs[i] = costs[i].best(c)
		}
	}
	ours, peer := costs[0], costs[1]
	ratio := peer.wall.Seconds() / ours.wall.Seconds()
	met := ratio >= startFaster
	return met, printTable([]string{"job", "s", "MB", "peer s", "peer MB", "ratio", "bar", "", "peer"}, [][]string{{
		name, seconds(ours), fmt.Sprintf("%.0f", ours.peakMB), seconds(peer), fmt.Sprintf("%.0f", peer.peakMB),
		fmt.Sprintf("%.1fx as fast", ratio), fmt.Sprintf(">= %dx", startFaster), verdict(met), peerRecorder + " -- true",
	}})
}

func compareRecording(selected func(string) bool) (bool, error) {
	var rows [][]string
	allMet := true
	for _, job := range recorderJobs {
		if !selected(job.flags) {
			continue
		}
		var ours, peer overhead
		for range *runs {
			rest := " -F 20000 " + job.flags + " -- " + busyWorkload
			if err := ours.add(ourRecorder + rest); err != nil {
				return false, err
			}
			if err := peer.add(peerRecorder + rest); err != nil {
				return false, err
			}
		}
		ratio := ours.cpuPerSample() / peer.cpuPerSample()
		met := ratio <= job.cpu && ours.lostShare() <= peer.lostShare()/2 && ours.peakMB <= recorderPeakMB
		allMet = allMet && met
		rows = append(rows, slices.Concat([]string{job.flags}, ours.cells(), peer.cells(), []string{
			fmt.Sprintf("%.2fx the CPU a sample", ratio), fmt.Sprintf("<= %gx, half the loss, %d MB", job.cpu, recorderPeakMB), verdict(met),
		}))
	}
	return allMet, printTable([]string{
		"at 20 kHz", "samples", "lost", "CPU s", "MB", "peer samples", "peer lost", "peer CPU s", "peer MB", "ratio", "bar", "",
	}, rows)
}

// An overhead is what a recorder took and lost, its workload apart. Losses come
// in bursts, so here runs add up, and none is dropped as the slowest.
type overhead struct {
	runs          uint64
	samples, lost uint64
	cpu           time.Duration
	peakMB        float64
}

func (o *overhead) lostShare() float64 { return float64(o.lost) / float64(o.lost+o.samples) }

// cpuPerSample is what is compared, as the workload's own speed varies between runs.
func (o *overhead) cpuPerSample() float64 { return o.cpu.Seconds() / float64(o.samples) }

func (o *overhead) cells() []string {
	return []string{
		fmt.Sprint(o.samples / o.runs), fmt.Sprintf("%.2f%%", 100*o.lostShare()),
		fmt.Sprintf("%.2f", o.cpu.Seconds()/float64(o.runs)), fmt.Sprintf("%.0f", o.peakMB),
	}
}

// add runs a recorder once, and counts its samples and losses in what it wrote.
// Only a full ring is a recorder's loss, so only LOST records count: the events'
// counters also have samples that the kernel gave up by itself.
func (o *overhead) add(line string) error {
	if err := clearOutput(); err != nil {
		return err
	}
	var stderr bytes.Buffer
	args := strings.Fields(line)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	watchErr := o.watch(cmd.Process.Pid)
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%s: %w\n%s", line, err, stderr.Bytes())
	} else if watchErr != nil {
		return fmt.Errorf("%s: %w", line, watchErr)
	}
	o.runs++
	return eachTimed("out", func(t perfdata.Timed) {
		if t.Record.Type() == perfdata.TypeSample {
			o.samples++
		} else if t.Record.Type() == perfdata.TypeLost {
			o.lost += t.Record.Lost().Count
		}
	})
}

// watch follows a process until it exits, and leaves it to be reaped. What
// wait4 then says of time and memory would include the workload.
func (o *overhead) watch(pid int) error {
	for exited := (unix.Siginfo{}); exited.Signo == 0; time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if _, rest, alive := strings.Cut(string(status), "VmHWM:"); alive {
			kib, _ := strconv.ParseFloat(strings.Fields(rest)[0], 64)
			o.peakMB = max(o.peakMB, kib*1024/1e6)
		}
		if err := unix.Waitid(unix.P_PID, pid, &exited, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil); err != nil {
			return err
		}
	}
	const schedulerClock = 2 // of the process's CPU-time clocks, as in clock_getcpuclockid
	var used unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &used)
	o.cpu += time.Duration(used.Nano())
	return err
}
