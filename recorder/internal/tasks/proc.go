package tasks

import (
	"strconv"
	"strings"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// maxName is the longest name that the kernel's COMM records hold. /proc shows
// longer ones for kernel threads, which perf has no room for.
const maxName = 15

// ShortName cuts a thread's name as the kernel does.
func ShortName(name string) string { return name[:min(len(name), maxName)] }

// parseStat reads "pid (name) state ppid …", where the name may hold anything.
func parseStat(text string) (name string, parent int32, ok bool) {
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	if open < 0 || end < open {
		return "", 0, false
	}
	fields := strings.SplitN(text[end+1:], " ", 4)
	if len(fields) < 3 {
		return "", 0, false
	}
	ppid, err := strconv.ParseInt(fields[2], 10, 32)
	return ShortName(text[open+1 : end]), int32(ppid), err == nil
}

// parseTgid finds a thread's process in its status file.
func parseTgid(text string) (int, bool) {
	_, rest, _ := strings.Cut(text, "\nTgid:")
	value, _, _ := strings.Cut(rest, "\n")
	pid, err := strconv.Atoi(strings.TrimSpace(value))
	return pid, err == nil && pid > 0
}

// The bits of mmap's prot and flags arguments.
const (
	protRead, protWrite, protExec = 1, 2, 4
	mapShared, mapPrivate         = 1, 2
)

// parseMapping reads "start-end perms offset major:minor inode path". Unless
// withData is set, it takes only executable mappings.
func parseMapping(line string, withData bool) (m perfdata.Mmap, ok bool) {
	var fields [5]string
	for i := range fields {
		fields[i], line, _ = strings.Cut(line, " ")
	}
	perms := fields[1]
	if len(perms) != 4 || perms[2] != 'x' && (!withData || perms[0] != 'r') {
		return m, false
	}
	ok = true
	number := func(text string, base int) uint64 {
		n, err := strconv.ParseUint(text, base, 64)
		ok = ok && err == nil
		return n
	}
	from, to, _ := strings.Cut(fields[0], "-")
	major, minor, _ := strings.Cut(fields[3], ":")
	start, end := number(from, 16), number(to, 16)
	m = perfdata.Mmap{
		Mode: perfdata.ModeUser, V2: true, Data: perms[2] != 'x', Start: start, Len: end - start, Pgoff: number(fields[2], 16),
		Major: uint32(number(major, 16)), Minor: uint32(number(minor, 16)), Inode: number(fields[4], 10), Flags: mapPrivate,
		// The copy lets go of the rest of the file.
		Path: strings.Clone(strings.ReplaceAll(strings.TrimLeft(strings.TrimSuffix(line, "\n"), " "), `\012`, "\n")),
	}
	for i, bit := range []uint32{protRead, protWrite, protExec} {
		if perms[i] != '-' {
			m.Prot |= bit
		}
	}
	if perms[3] == 's' {
		m.Flags = mapShared
	}
	if m.Path == "" || strings.HasPrefix(m.Path, "[anon:") {
		m.Path = "//anon" // as in the kernel's records
	}
	return m, ok && end > start
}
