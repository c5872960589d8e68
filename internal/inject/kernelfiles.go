package inject

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/origin"
	"github.com/perfpipe/perfpipe/internal/safefile"
	"github.com/perfpipe/perfpipe/internal/symbol"
	"github.com/perfpipe/perfpipe/internal/vdso"
	"github.com/perfpipe/perfpipe/pkg/buildid"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

const kernelDirName = "kcore_dir"

// maxVDSO is far above the few pages of any vDSO.
const maxVDSO = 1 << 20

// A kernelDir is a folder in a recording's directory.
type kernelDir struct{ root, name string }

func (d kernelDir) open(file string) (io.ReadCloser, error) {
	return safefile.OpenIn(d.root, d.name+"/"+file)
}

// KernelDirs are the kernel files that recordings hold, by machine: 0 for the
// host, else a hypervisor's pid.
type KernelDirs map[int32]kernelDir

// Add adds those of a recording's directory, which may be "", in place of any
// earlier ones. pid is the machine on which it was recorded.
func (k KernelDirs) Add(dir string, pid int32) {
	entries, _ := os.ReadDir(dir) // opening the recording reports this
	for _, entry := range entries {
		name := entry.Name()
		digits, ofGuest := strings.CutPrefix(name, kernelDirName+"__")
		if name == kernelDirName {
			k[pid] = kernelDir{dir, name}
		} else if guest, err := strconv.ParseInt(digits, 10, 32); ofGuest && err == nil && guest > 0 && pid == 0 {
			k[int32(guest)] = kernelDir{dir, name}
		}
	}
}

// Keep is the Stage that puts each kallsyms and vDSO in the cache and lists
// their ids, since a file or a pipe has no room for them.
func (k KernelDirs) Keep(src flow.Source, env *Env) (flow.Source, error) {
	if len(k) == 0 || !env.keeps() {
		return src, nil
	}
	model, err := env.newModel(src)
	return &kernelFiles{Source: src, env: env, dirs: k, model: model}, err
}

type kernelFiles struct {
	flow.Source
	env     *Env
	dirs    KernelDirs
	model   *machine.Model // of the initial records; nil after them
	started bool
	ids     []perfdata.Timed
}

func (k *kernelFiles) Next() ([]perfdata.Timed, error) {
	records, err := k.Source.Next()
	if k.model == nil || err != nil && !errors.Is(err, io.EOF) {
		return records, err
	}
	n := 0
	for ; n < len(records) && (!k.started || !endsInitial(records[n])); n++ {
		t := records[n]
		k.started = k.started || t.Record.Type() == perfdata.TypeFinishedInit
		if err := k.model.Apply(t); err != nil {
			return nil, err
		}
	}
	if n == len(records) && err == nil {
		return records, nil
	}
	for _, pid := range slices.Sorted(maps.Keys(k.dirs)) {
		m := k.model.Machine(pid)
		if err := errors.Join(k.keepKallsyms(m, k.dirs[pid]), k.keepVDSO(m, k.dirs[pid])); err != nil {
			return nil, err
		}
	}
	if k.model = nil; len(k.ids) == 0 {
		return records, err
	}
	return slices.Concat(records[:n], k.ids, records[n:]), nil
}

// endsInitial reports whether a record that follows FINISHED_INIT is no part of a guest's initial state.
func endsInitial(t perfdata.Timed) bool {
	return t.Time > flow.Initial || t.Record.Type() == perfdata.TypeSample
}

// readable reports whether opening a file went well. It need not exist.
func (k *kernelFiles) readable(dir kernelDir, err error) bool {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		k.env.Report.Warnf("%s: %v; kernel frames may lose their names", dir.root, err)
	}
	return err == nil
}

func (k *kernelFiles) keepKallsyms(m *machine.Machine, dir kernelDir) error {
	part := symbol.Part{Kind: buildid.Kallsyms, Name: machine.KernelName, Open: func() (io.ReadCloser, error) { return dir.open("kallsyms") }}
	f, err := part.Open()
	if !k.readable(dir, err) {
		return nil
	}
	_ = f.Close() // it was not even read
	core := m.Kernel.Core.File
	if part.ID = k.model.BuildID(core); part.ID == "" {
		part.ID = k.env.Store.Kernel(origin.Of(k.model, m, ""), origin.KernelMap(k.model, core)).BuildID()
		if part.ID == "" && !k.readable(dir, k.env.nameKallsyms(&part)) {
			return nil
		}
		k.ids = append(k.ids, idRecord(core, part.ID))
	}
	return k.env.keep(part)
}

func (k *kernelFiles) keepVDSO(m *machine.Machine, dir kernelDir) error {
	f, err := dir.open("vdso")
	if !k.readable(dir, err) {
		return nil
	}
	image, err := io.ReadAll(io.LimitReader(f, maxVDSO))
	if !k.readable(dir, errors.Join(err, f.Close())) {
		return nil
	}
	file := &machine.File{Machine: m, Kind: machine.KindVDSO, Path: vdso.Name}
	id, _ := buildid.Read(bytes.NewReader(image))
	switch recorded := k.model.BuildID(file); {
	case id == "" || recorded != "" && !buildid.Match(recorded, id):
		k.env.Report.Warnf("%s: %s/vdso is damaged or not the recorded one, and is left out", dir.root, dir.name)
		return nil
	case recorded == "":
		k.ids = append(k.ids, idRecord(file, id))
	}
	return k.env.keep(symbol.Part{
		Kind: buildid.VDSO, ID: id, Name: vdso.Name,
		Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(image)), nil },
	})
}

// idRecord returns the BUILD_ID record for a file.
func idRecord(f *machine.File, id string) perfdata.Timed {
	entry := perfdata.BuildID{Mode: perfdata.ModeUser, PID: perfdata.HostPID, ID: id, Path: f.Path}
	if f.Kind == machine.KindKernel || f.Kind == machine.KindModule {
		entry.Mode = perfdata.ModeKernel
	}
	if f.Narrow {
		entry.Path = "[vdso32]"
	}
	if f.Machine.Guest {
		entry.Mode, entry.PID = machine.GuestMode(entry.Mode), f.Machine.PID
	}
	return perfdata.Timed{Record: entry.Record()}
}
