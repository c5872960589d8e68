package tasks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

func fork(pid, tid, parent int32) perfdata.Record {
	return (&perfdata.Task{PID: pid, TID: tid, ParentPID: parent, ParentTID: parent}).Record()
}

func exit(pid int32, time uint64) perfdata.Record {
	return (&perfdata.Task{PID: pid, TID: pid, Exit: true, Time: time}).Record()
}

func exec(pid int32, name string) perfdata.Record {
	return (&perfdata.Comm{PID: pid, TID: pid, Name: name, Exec: true}).Record()
}

func mmap(pid int32, start, size uint64, path string) perfdata.Record {
	return (&perfdata.Mmap{V2: true, PID: pid, TID: pid, Start: start, Len: size, Path: path}).Record()
}

// describe prints names and mappings, and @ for each timed record.
func describe(records []perfdata.Timed) string {
	var words []string
	for _, t := range records {
		switch r := t.Record; {
		case t.Time != 0:
			words = append(words, fmt.Sprint("@", t.Time))
		case r.Type() == perfdata.TypeComm:
			words = append(words, fmt.Sprint(r.Comm().TID, "=", r.Comm().Name))
		case r.Type() == perfdata.TypeMmap2:
			words = append(words, r.Mmap().Path)
		case r.Type() == perfdata.TypeKsymbol:
			words = append(words, r.Ksymbol().Name)
		}
	}
	return strings.Join(words, " ")
}

func TestLedgerDescribesAnyLaterMoment(t *testing.T) {
	l := NewLedger(NewState())
	for time, r := range map[uint64]perfdata.Record{ // a map, since CPUs are drained in no order
		1: exec(10, "sh"), 2: mmap(10, 0, 8, "/sh"), 3: mmap(10, 16, 8, "/old"), 4: mmap(10, 12, 16, "/new"),
		5: fork(20, 20, 10), 6: fork(10, 9, 10), 7: exec(20, "cc"), 8: mmap(20, 0, 8, "/cc"), 9: exit(20, 9),
	} {
		l.Add(time, r)
	}
	for _, step := range []struct {
		time uint64
		want string
	}{
		{7, "10=sh 9=sh /sh /new 20=sh /sh /new @7 @8 @9"},
		{3, "10=sh 9=sh /sh /new 20=sh /sh /new @7 @8 @9"},
		{100, "10=sh 9=sh /sh /new 20=cc /cc"},
		{100 + exitGrace, "10=sh 9=sh /sh /new"},
	} {
		if got := describe(l.Since(step.time)); got != step.want {
			t.Errorf("since %d: %s, want %s", step.time, got, step.want)
		}
	}
}

func TestLedgerStaysBounded(t *testing.T) {
	const limit, step = 10 << 10, exitGrace / 10
	l := NewLedger(NewState())
	l.Add(1, exec(1, "init"))
	for i := range uint64(10000) {
		pid, time, symbol := int32(2+i), (1+i)*step, perfdata.Ksymbol{Addr: i}
		l.Add(time, fork(pid, pid, 1))
		l.Add(time, symbol.Record())
		l.Add(time+1, exit(pid, time+1))
		symbol.Removed = true
		l.Add(time+1, symbol.Record())
		l.Trim(limit)
	}
	if l.size > limit || len(l.state.processes) > 15 || len(l.state.symbols) > 1 || l.Horizon() == 0 {
		t.Errorf("%d bytes of log, %d processes and %d symbols are held", l.size, len(l.state.processes), len(l.state.symbols))
	}
	if got := describe(l.Since(0)); !strings.Contains(got, "1=init") {
		t.Errorf("the live process is forgotten: %s", got)
	}
}

const mappingLine = "7f00-9f00 r-xp 00002000 fe:01 77                 /opt/my app (deleted)\n"

func TestProcText(t *testing.T) {
	want := perfdata.Mmap{
		Mode: perfdata.ModeUser, V2: true, Start: 0x7f00, Len: 0x2000, Pgoff: 0x2000, Major: 0xfe, Minor: 1, Inode: 77,
		Prot: protRead | protExec, Flags: mapPrivate, Path: "/opt/my app (deleted)",
	}
	if m, ok := parseMapping(mappingLine, false); !ok || m != want {
		t.Errorf("%+v", m)
	}
	const data = "1000-2000 rw-s 00000000 00:00 0 \n"
	_, without := parseMapping(data, false)
	if m, with := parseMapping(data, true); without || !with || !m.Data || m.Path != "//anon" || m.Flags != mapShared {
		t.Errorf("%+v", m)
	}
	if name, parent, ok := parseStat("5 (a) R 1 (and more than fits) S 42 5 5"); !ok || name != "a) R 1 (and mor" || parent != 42 {
		t.Errorf("%q, %d", name, parent)
	}
}

func FuzzProcText(f *testing.F) {
	for _, seed := range []string{mappingLine, "5 (a b) S 1 5", "Name:\tx\nTgid:\t5\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if m, ok := parseMapping(text, true); ok && (m.Len == 0 || m.Path == "" || len(m.Record()) > perfdata.MaxRecordSize) {
			t.Errorf("accepted %+v", m)
		}
		if name, _, _ := parseStat(text); len(name) > maxName {
			t.Errorf("the name %q is too long", name)
		}
		if pid, ok := parseTgid(text); ok && pid <= 0 {
			t.Errorf("accepted the pid %d", pid)
		}
	})
}
