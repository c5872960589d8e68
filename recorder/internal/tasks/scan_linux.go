package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/perfpipe/perfpipe/internal/safefile"
	"github.com/perfpipe/perfpipe/pkg/buildid"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// maxScanners is where /proc's own locks stop more threads from helping.
const maxScanners = 8

// All returns the pid of every process.
func All() ([]int, error) { return numbersIn("/proc") }

// Threads returns the tids of a process.
func Threads(pid int) ([]int, error) { return numbersIn(fmt.Sprintf("/proc/%d/task", pid)) }

// ProcessOf returns the pid of a thread's process.
func ProcessOf(tid int) (int, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", tid))
	pid, ok := parseTgid(string(text))
	if !ok {
		return 0, cmp.Or(err, fs.ErrNotExist)
	}
	return pid, nil
}

func numbersIn(dir string) ([]int, error) {
	entries, err := os.ReadDir(dir)
	var numbers []int
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers, err
}

// Scan adds the given processes from /proc, using several threads, and skips
// those that have gone. It returns how many would not show their mappings.
func (s *State) Scan(pids []int, withData bool) (refused int, err error) {
	scan := scanner{withData: withData}
	found, failures := make([]*process, len(pids)), make([]error, len(pids))
	var next atomic.Int64
	var scanners sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxScanners, len(pids)) {
		scanners.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(pids)); i = next.Add(1) - 1 {
				found[i], failures[i] = scan.process(pids[i])
			}
		})
	}
	scanners.Wait()
	for i, p := range found {
		if len(p.threads) > 0 {
			s.processes[int32(pids[i])] = p
		}
		if errors.Is(failures[i], fs.ErrPermission) {
			refused++
		} else if failures[i] != nil && !gone(failures[i]) {
			return refused, failures[i]
		}
	}
	return refused, nil
}

func gone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) }

type scanner struct {
	withData bool
	ids      sync.Map // fileKey to build-id
}

type fileKey struct {
	major, minor uint32
	inode        uint64
	path         string // subvolumes of one device repeat inode numbers
}

// process returns what it has read even with an error.
func (s *scanner) process(pid int) (*process, error) {
	p := &process{threads: map[int32]thread{}}
	tids, err := Threads(pid)
	if err != nil {
		return p, err
	}
	for _, tid := range tids {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/stat", pid, tid))
		if name, parent, ok := parseStat(string(text)); ok {
			p.parent, p.threads[int32(tid)] = parent, thread{name: name}
		} else if err != nil && !gone(err) {
			return p, err
		}
	}
	// A leader that has exited ahead of its threads shows no mappings.
	for _, tid := range tids {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", tid))
		if err != nil && !gone(err) {
			return p, err
		}
		for line := range strings.Lines(string(text)) {
			if m, ok := parseMapping(line, s.withData); ok {
				m.BuildID = s.buildID(tid, &m)
				p.maps = append(p.maps, m)
			}
		}
		if len(text) > 0 {
			break
		}
	}
	return p, nil
}

// buildID reads the file that is mapped, which need not be the one now at its
// path. It returns "" if that file cannot be reached.
func (s *scanner) buildID(tid int, m *perfdata.Mmap) string {
	if m.Inode == 0 {
		return ""
	}
	key := fileKey{m.Major, m.Minor, m.Inode, m.Path}
	if id, ok := s.ids.Load(key); ok {
		return id.(string)
	}
	dir := fmt.Sprintf("/proc/%d/", tid)
	// Only the first is sure to be the mapped file, but it needs privilege.
	for i, path := range []string{fmt.Sprintf("map_files/%x-%x", m.Start, m.Start+m.Len), "root" + m.Path, "exe"} {
		if id, ok := readID(dir+path, m.Inode, i == 0); ok {
			s.ids.Store(key, id)
			return id
		}
	}
	return ""
}

func readID(path string, inode uint64, anyInode bool) (id string, reached bool) {
	f, err := safefile.Open(path)
	if err != nil {
		return "", false
	}
	defer f.Close()
	if stat, err := f.Stat(); err != nil || !anyInode && stat.Sys().(*syscall.Stat_t).Ino != inode {
		return "", false
	}
	id, _ = buildid.Read(f) // a file without one keeps its inode
	return id, true
}
