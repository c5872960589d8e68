//go:build linux

// Package host reads what a recording says about this machine: its identity,
// CPUs, clocks, limits and kernel. What cannot be read is left out, never guessed.
package host

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/perfpipe/perfpipe/internal/cpulist"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// CPUs returns one of the kernel's lists of CPUs: "online" or "present".
func CPUs(which string) ([]int, error) {
	text, err := os.ReadFile("/sys/devices/system/cpu/" + which)
	if err != nil {
		return nil, fmt.Errorf("listing the CPUs, which needs sysfs mounted on /sys: %w", err)
	}
	return cpulist.Parse(string(text))
}

// Sysctl returns the number in /proc/sys/kernel/name.
func Sysctl(name string) (value int, ok bool) {
	text, _ := os.ReadFile("/proc/sys/kernel/" + name) // nothing is no number
	value, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return value, err == nil
}

// Capable reports whether this process has any of the given capabilities.
func Capable(capabilities ...int) bool {
	var sets [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) != nil {
		return false
	}
	for _, c := range capabilities {
		if sets[c/32].Effective>>(c%32)&1 != 0 {
			return true
		}
	}
	return false
}

// Limit returns the soft limit on a resource.
func Limit(resource int) uint64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(resource, &limit) // it fails only for an unknown resource
	return limit.Cur
}

// Describe sets the features that identify the machine.
func Describe(s *perfdata.Session, online []int) {
	var name unix.Utsname
	if unix.Uname(&name) == nil {
		s.SetText(perfdata.FeatureHostname, unix.ByteSliceToString(name.Nodename[:]))
		s.SetText(perfdata.FeatureOSRelease, unix.ByteSliceToString(name.Release[:]))
		s.SetText(perfdata.FeatureArch, unix.ByteSliceToString(name.Machine[:]))
	}
	present, err := CPUs("present")
	if err != nil {
		present = online
	}
	s.SetCPUs(present[len(present)-1]+1, len(online))
	var system unix.Sysinfo_t
	if unix.Sysinfo(&system) == nil {
		s.Set(perfdata.FeatureTotalMem, perfdata.NewWords(uint64(system.Totalram)*uint64(system.Unit)>>10)) //nolint:unconvert // 32 bits on some machines
	}
	var model, id string
	if f, err := os.Open("/proc/cpuinfo"); err == nil {
		model, id = parseCPUInfo(f)
		_ = f.Close()
	}
	midr, _ := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/regs/identification/midr_el1", online[0])) // arm64 only
	id = cmp.Or(id, strings.TrimSpace(string(midr)))
	if id != "" {
		s.SetText(perfdata.FeatureCPUID, id)
	}
	if model != "" {
		s.SetText(perfdata.FeatureCPUDesc, model)
	}
}

// parseCPUInfo reads only the first CPU's entry, as the kernel is slow to make each.
func parseCPUInfo(r io.Reader) (model, id string) {
	fields := map[string]string{}
	for lines := bufio.NewScanner(r); lines.Scan() && lines.Text() != ""; {
		key, value, _ := strings.Cut(lines.Text(), ":")
		fields[strings.TrimSpace(key)] = strings.Join(strings.Fields(value), " ")
	}
	if vendor := fields["vendor_id"]; vendor != "" {
		id = strings.Join([]string{vendor, fields["cpu family"], fields["model"], fields["stepping"]}, ",")
	}
	return fields["model name"], id
}
