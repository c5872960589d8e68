package symbol

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
)

// OpenWritten opens a file that process f.PID wrote to name its code, such as a
// jitdump. It looks where it would look for a binary. A container's process has
// another pid for itself, which takes the place of f.PID in the file's name.
func (s *Store) OpenWritten(o Origin, f File) (*os.File, error) {
	f.BuildID = ""
	b := &Binary{binaryKey: binaryKey{origin: o, file: f}, store: s, pids: []int32{f.PID}}
	places := b.candidates()
	if last := len(places) - 1; last >= 0 && b.mayUseProc() {
		dir, base := path.Split(f.Path)
		pid := strconv.Itoa(int(f.PID))
		places[last].name = dir + strings.Replace(base, "-"+pid+".", "-"+s.host.innerPID(pid)+".", 1)
	}
	var first *os.File
	var failure error
	for _, at := range places {
		file, err := at.open()
		switch {
		case isAbsent(err):
		case err != nil:
			failure = cmp.Or(failure, err)
		case first == nil:
			first = file
		case s.host.isMachine(o) && identify(file, f) == sameFile:
			_ = first.Close() // a namesake outside the container
			first = file
		default:
			_ = file.Close()
		}
	}
	if first == nil {
		return nil, cmp.Or(failure, fmt.Errorf("%w; pass the recorded machine's files with --symfs", ErrNotFound))
	}
	if s.config.Symfs == "" && !o.isGuest() && o.Hostname != "" && o.Hostname != s.host.name {
		s.warnf("the recording is from %s, and this machine's %s is used unchecked; if another process wrote it, names are wrong: pass the right one with --symfs", o.Hostname, f.Path)
	}
	return first, nil
}

// innerPID returns the pid that a living process has in its own namespace, or else pid.
func (h *host) innerPID(pid string) string {
	for line := range strings.Lines(string(location{h.root, path.Join("proc", pid, "status")}.readSmall())) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "NSpid:" {
			return fields[len(fields)-1]
		}
	}
	return pid
}

// Inline returns Config.Inline.
func (s *Store) Inline() bool { return s.config.Inline }
