package event

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// System returns this machine's catalog.
func System() *Catalog {
	return &Catalog{PMUs: os.DirFS("/sys/bus/event_source/devices"), Tracefs: findTracefs}
}

func findTracefs() (fs.FS, error) {
	dirs := []string{"/sys/kernel/tracing", "/sys/kernel/debug/tracing"}
	mounts, _ := os.ReadFile("/proc/mounts") // the usual places remain
	for line := range strings.Lines(string(mounts)) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[2] == "tracefs" {
			dirs = append(dirs, fields[1])
		}
	}
	failure := errors.New("tracefs is not mounted; run mount -t tracefs tracefs /sys/kernel/tracing")
	for _, dir := range dirs {
		_, err := os.ReadFile(dir + "/events/header_page")
		if err == nil {
			return os.DirFS(dir), nil
		}
		if errors.Is(err, fs.ErrPermission) {
			failure = fmt.Errorf("no permission to read tracefs; run as root, or mount -o remount,mode=755 %s", dirs[0])
		}
	}
	return nil, fmt.Errorf("%w: %w", ErrUnavailable, failure)
}

func (c *Catalog) tracepoints(system, pattern string, s spelling) ([]Event, error) {
	tracefs, err := c.Tracefs()
	if err != nil {
		return nil, err
	}
	ids, err := fs.Glob(tracefs, "events/"+system+"/"+pattern+"/id")
	if err != nil {
		return nil, err
	}
	if len(ids) == 0 {
		return nil, errors.New("this kernel has no such tracepoint; /sys/kernel/tracing/available_events lists those it has")
	}
	var events []Event
	for _, file := range ids {
		text, err := fs.ReadFile(tracefs, file)
		if err != nil {
			return nil, fmt.Errorf("%w: in tracefs: %w; run as root", ErrUnavailable, err)
		}
		e := Event{Tracepoint: strings.TrimPrefix(path.Dir(file), "events/"), Attr: perfdata.Attr{Type: perfdata.PMUTracepoint}}
		if e.Attr.Config, err = strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err != nil {
			return nil, fmt.Errorf("%w: tracefs's %s: %w", ErrUnavailable, file, err)
		}
		e.Name = strings.Replace(e.Tracepoint, "/", ":", 1)
		if err := e.setAll(s.terms); err != nil {
			return nil, err
		}
		events = append(events, e)
	}
	return events, nil
}
