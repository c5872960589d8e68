//go:build linux

package recorder

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/recorder/internal/event"
	"github.com/perfpipe/perfpipe/recorder/internal/host"
	"github.com/perfpipe/perfpipe/recorder/internal/ring"
	"github.com/perfpipe/perfpipe/recorder/internal/wire"
)

func isAny(err error, errnos ...unix.Errno) bool {
	for _, errno := range errnos {
		if errors.Is(err, errno) {
			return true
		}
	}
	return false
}

func denied(err error) bool { return isAny(err, unix.EACCES, unix.EPERM) }

func unsupported(err error) bool {
	return isAny(err, unix.ENOENT, unix.EOPNOTSUPP, unix.ENODEV, unix.ENXIO)
}

// probeKernel gives up, newest first, what an older kernel does not know. It
// tries a dummy, as a real event has many other reasons to be invalid.
func (p *plan) probeKernel(tids []int) {
	for _, giveUp := range []func(){
		func() { p.missingFormat |= perfdata.ReadLost },                   // 6.0
		func() { p.missingFlags |= wire.FlagBuildID },                     // 5.12
		func() { p.missingFlags |= wire.FlagKsymbol | wire.FlagBPFEvent }, // 5.1
	} {
		r, err := ring.Open([]ring.Event{p.dummy(p.sideband())}, p.online[0], tids[:1])
		if err == nil {
			r.Close()
		}
		if !errors.Is(err, unix.EINVAL) {
			return
		}
		giveUp()
	}
}

// relax gives up one thing that may have caused err, and reports whether there was one.
func (p *plan) relax(err error) bool {
	if _, ok := errors.AsType[*ring.MapError](err); ok {
		return isAny(err, unix.EPERM, unix.ENOMEM) && p.shrinkRings()
	}
	refused, ok := errors.AsType[*ring.OpenError](err)
	if !ok || refused.Event.Attr.Dummy() {
		return false
	}
	e := p.parsed()[refused.Index]
	precision, invalid := wire.Precision(e.Attr.Flags), isAny(err, unix.EINVAL, unix.EOPNOTSUPP)
	switch {
	case denied(err) && !p.userOnly && canDropKernel(e):
		p.userOnly = true
	case invalid && e.BestPrecision && precision > 0:
		e.Attr.Flags = wire.WithPrecision(e.Attr.Flags, precision-1)
	case invalid && !e.ChoseGuests && !p.systemWide():
		e.ChoseGuests = true // some PMUs cannot leave guests out
	case (invalid || unsupported(err) || denied(err)) && len(p.Events) == 0 && !p.fellBack:
		p.fellBack = true
		return p.parseEvents([]string{fallbackEvent}) == nil
	default:
		return false
	}
	return true
}

func (p *plan) shrinkRings() bool {
	switch least := 4 * os.Getpagesize(); {
	case p.RingSize == 0 && p.ringSize >= p.watchSize && p.ringSize > max(least, 4*p.stackSize()):
		p.ringSize, p.shrunk = p.ringSize/2, true
	case p.watchSize > least:
		p.watchSize /= 2
	default:
		return false
	}
	return true
}

const mlockRemedy = "raise ulimit -l or sysctl kernel.perf_event_mlock_kb"

// reportConcessions says what was given up to open the events.
func (p *plan) reportConcessions() {
	if p.fellBack {
		p.notef("this machine cannot sample %s, so %s is recorded instead", defaultEvent, fallbackEvent)
	}
	if p.userOnly {
		level, _ := host.Sysctl("perf_event_paranoid")
		p.warnf("only user space is recorded, as kernel.perf_event_paranoid is %d; to see the kernel too, %s", level, paranoidRemedy(1))
	}
	if p.any(func(e *event.Event) bool { return p.frequency(e) > p.maxFrequency && p.frequency(e) != MaxFrequency }) {
		p.warnf("sampling at %d Hz, the maximum sample rate; for more, raise sysctl kernel.perf_event_max_sample_rate", p.maxFrequency)
	}
	if p.shrunk {
		p.notef("the mlock limit holds each ring buffer to %d KiB; should records be lost, %s", p.ringSize>>10, mlockRemedy)
	}
}

func paranoidRemedy(level int) string {
	return fmt.Sprintf("run as root or with CAP_PERFMON, or set sysctl kernel.perf_event_paranoid=%d", level)
}

// explain adds the cause and the remedy to the kernel's refusal.
func (p *plan) explain(err error) error {
	refused, isOpen := errors.AsType[*ring.OpenError](err)
	_, isMap := errors.AsType[*ring.MapError](err)
	var why string
	switch {
	case isAny(err, unix.EMFILE):
		why = fmt.Sprintf("the open-file limit is %d, and each event takes a file for every CPU and thread: raise ulimit -n, or record fewer",
			host.Limit(unix.RLIMIT_NOFILE))
	case isMap && denied(err):
		perCPU, _ := host.Sysctl("perf_event_mlock_kb")
		why = fmt.Sprintf("the mlock limit allows this user %d KiB per CPU and this process %d KiB more: lower -m, or %s",
			perCPU, host.Limit(unix.RLIMIT_MEMLOCK)>>10, mlockRemedy)
	case isMap:
		why = "lower -m"
	case isOpen:
		why = p.explainOpen(refused)
	}
	if why == "" {
		return err
	}
	return fmt.Errorf("%w; %s", err, why)
}

func (p *plan) explainOpen(e *ring.OpenError) string {
	a := &e.Event.Attr
	switch {
	case denied(e):
		return p.explainDenial(e)
	case isAny(e, unix.ENOSYS):
		return "this kernel or sandbox has no perf events"
	case isAny(e, unix.EOVERFLOW):
		return "the call graph is deeper than sysctl kernel.perf_event_max_stack allows"
	case isAny(e, unix.EBUSY):
		return "another program has exclusive use of the PMU"
	case isAny(e, unix.EINVAL, unix.EOPNOTSUPP) && wire.Precision(a.Flags) > 0:
		return "the PMU may not offer that precision: try fewer :p, or :P"
	case unsupported(e):
		return "this machine cannot sample that event (many virtual machines have no hardware counters): try -e cpu-clock"
	case isAny(e, unix.EINVAL) && a.Type != perfdata.PMUSoftware && p.clock != unix.CLOCK_MONOTONIC && p.clock != unix.CLOCK_MONOTONIC_RAW:
		return "hardware events need -k monotonic or -k monotonic_raw"
	case isAny(e, unix.EINVAL) && e.Event.Member:
		return "the group may have more events than the PMU has counters, or mix PMUs"
	case isAny(e, unix.EINVAL):
		return "its PMU may be one that only counts and cannot sample, or may refuse these modifiers"
	}
	return ""
}

func (p *plan) explainDenial(e *ring.OpenError) string {
	what, needed := "recording", 2
	switch a := &e.Event.Attr; {
	case a.Type == perfdata.PMUTracepoint:
		what, needed = "recording a tracepoint", -1
	case e.TID == ring.AnyTask:
		what, needed = "recording whole CPUs", 0
	case !a.Flags.Has(perfdata.FlagExcludeKernel):
		what, needed = "recording the kernel", 1
	}
	level, known := host.Sysctl("perf_event_paranoid")
	privileged := host.Capable(unix.CAP_PERFMON, unix.CAP_SYS_ADMIN)
	switch {
	case known && level > needed && !privileged:
		return fmt.Sprintf("kernel.perf_event_paranoid is %d, which forbids %s: %s", level, what, paranoidRemedy(needed))
	case p.attaches() && !privileged:
		return fmt.Sprintf("there is no permission to observe thread %d: run as its owner, as root or with CAP_PERFMON", e.TID)
	}
	return fmt.Sprintf("kernel.perf_event_paranoid is %d; a seccomp filter, a security module or a user namespace denies permission: "+
		"in a container, add CAP_PERFMON and allow perf_event_open", level)
}
