package machine

import (
	"testing"

	"github.com/perfpipe/perfpipe/internal/synth"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A history applies records to a model, and asks it about samples.
type history struct {
	*testing.T
	model *Model
	now   uint64
}

func newHistory(t *testing.T) *history {
	model, err := New(synth.New().Header)
	if err != nil {
		t.Fatal(err)
	}
	return &history{T: t, model: model}
}

func (h *history) add(records ...interface{ Record() perfdata.Record }) {
	h.Helper()
	for _, r := range records {
		h.now++
		if err := h.model.Apply(perfdata.Timed{Time: h.now, Record: synth.Attr.WithTrailer(r.Record(), perfdata.Stamp{Time: h.now})}); err != nil {
			h.Fatal(err)
		}
	}
}

// expect checks a sample's thread name and the path of its mapping.
func (h *history) expect(mode perfdata.Mode, pid, tid int32, addr uint64, want string) {
	h.Helper()
	place := h.model.Place(mode, &perfdata.Sample{Fields: perfdata.SampleTID, Stamp: perfdata.Stamp{PID: pid, TID: tid}})
	var l Locator
	l.Reset(place, mode)
	got := place.Thread.Name.Text
	if l.Find(addr); l.File != nil {
		got += " " + l.File.Path
	}
	if got != want {
		h.Errorf("%d/%d at %#x: got %q, want %q", pid, tid, addr, got, want)
	}
}

const user, kernel = perfdata.ModeUser, perfdata.ModeKernel

func mmap(mode perfdata.Mode, pid int32, start uint64, path string) *perfdata.Mmap {
	return &perfdata.Mmap{Mode: mode, PID: pid, TID: pid, Start: start, Len: 0x1000, Path: path}
}

func fork(pid, tid, parent int32) *perfdata.Task {
	return &perfdata.Task{PID: pid, TID: tid, ParentPID: parent, ParentTID: parent}
}

func TestThreadsShareMapsAndProcessesCopyThem(t *testing.T) {
	h := newHistory(t)
	h.add(&perfdata.Comm{PID: 10, TID: 10, Name: "sh"}, mmap(user, 10, 0x1000, "/bin/sh"), fork(10, 11, 10), fork(20, 20, 10))
	h.add(mmap(user, 10, 0x5000, "/lib/a.so"), &perfdata.Comm{PID: 20, TID: 20, Name: "ls", Exec: true})
	h.expect(user, 10, 11, 0x5000, "sh /lib/a.so")
	h.expect(user, 20, 20, 0x5000, "ls")
	h.expect(user, 20, 20, 0x1000, "ls /bin/sh")
	h.add(mmap(user, 20, 0x1000, "/bin/ls"))
	h.expect(user, 20, 20, 0x1000, "ls /bin/ls")
	h.expect(user, 10, 10, 0x1000, "sh /bin/sh")
	h.expect(user, 10, 12, 0x1000, ":12 /bin/sh")
	h.expect(user, 0, 0, 0x1000, "swapper")

	existing := fork(30, 30, 10)
	existing.Existing = true
	h.add(existing, fork(20, 20, 1))
	h.expect(user, 30, 30, 0x1000, "sh")
	h.expect(user, 20, 20, 0x1000, ":20") // the pid's next owner
}

func TestExitedThreadsAreKeptForAWhile(t *testing.T) {
	h := newHistory(t)
	exit := func(pid int32) *perfdata.Task { return &perfdata.Task{PID: pid, TID: pid, Exit: true} }
	h.add(&perfdata.Comm{PID: 10, TID: 10, Name: "sh"}, mmap(user, 10, 0x1000, "/bin/sh"), exit(10))
	h.expect(user, 10, 10, 0x1000, "sh /bin/sh")
	for pid := int32(100); pid < 1000; pid++ {
		h.now += 1e9
		h.add(fork(pid, pid, 1), exit(pid))
	}
	if threads, processes := len(h.model.Host.threads), len(h.model.Host.processes); max(threads, processes) > exitGrace/1e9+2 {
		t.Errorf("%d threads and %d processes are remembered", threads, processes)
	}
}

func TestKernelCodeGoesByModeAndTime(t *testing.T) {
	const core, module = 0xffffffff81000000, 0xffffffffc0000000
	h := newHistory(t)
	h.add(mmap(kernel, -1, core, "[kernel.kallsyms]_text"), mmap(kernel, -1, module, "[kvm]"))
	h.add(&perfdata.Ksymbol{Addr: module + 0x2000, Len: 16, Name: "bpf_a"})
	h.expect(kernel, 0, 0, core, "swapper [kernel.kallsyms]")
	h.expect(user, 0, 0, core, "swapper")
	h.expect(kernel, 0, 0, module, "swapper [kvm]")
	h.expect(kernel, 0, 0, module+0x2000, "swapper bpf_a")
	h.add(&perfdata.Ksymbol{Addr: module + 0x2000, Len: 16, Name: "bpf_a", Removed: true}, &perfdata.Ksymbol{Addr: module + 0x2000, Len: 8, Name: "bpf_b"})
	h.expect(kernel, 0, 0, module+0x2000, "swapper bpf_b")
	h.expect(kernel, 0, 0, module+0x2008, "swapper [kernel.kallsyms]")
}

func TestGuestCodeNeverGetsTheHostsMappings(t *testing.T) {
	h := newHistory(t)
	h.add(&perfdata.Comm{PID: 10, TID: 10, Name: "CPU 3/KVM"}, mmap(user, 10, 0x1000, "/bin/qemu"), mmap(kernel, -1, 0x9000, "[kvm]"))
	h.expect(perfdata.ModeGuestUser, 10, 10, 0x1000, "CPU 3/KVM")
	h.expect(perfdata.ModeGuestKernel, 10, 10, 0x9000, "CPU 3/KVM [kernel.kallsyms]")
}

func TestMemfdWithBuildIDIsBinary(t *testing.T) {
	for id, want := range map[string]Kind{"": KindAnonymous, "0000": KindAnonymous, "12ab": KindBinary} {
		if got := KindOf(&perfdata.Mmap{Path: "/memfd:prog (deleted)", BuildID: id}); got != want {
			t.Errorf("with the build-id %q its kind is %d, want %d", id, got, want)
		}
	}
}

func TestPathListedWithSeveralIDs(t *testing.T) {
	entry := func(path, id string) perfdata.BuildID {
		return perfdata.BuildID{Mode: user, PID: perfdata.HostPID, ID: id, Path: path}
	}
	header := synth.New().Header
	header.BuildIDs = []perfdata.BuildID{entry("/two", "11"), entry("/two", "22"), entry("/padded", "11"), entry("/padded", "1100"), entry("/later", "11")}
	model, err := New(header)
	later := entry("/later", "22")
	if err != nil || model.Apply(perfdata.Timed{Record: later.Record()}) != nil {
		t.Fatal("the model refuses the ids")
	}
	for path, want := range map[string]string{"/two": "", "/padded": "1100", "/later": "22"} {
		if got := model.BuildID(&File{Machine: model.Host, Path: path}); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}
