// Package origin describes what package machine knows of a recording in the
// terms by which package symbol finds files. Neither imports the other.
package origin

import (
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/internal/symbol"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// Of describes a machine to the symbol store. dir is the recording's directory, if any.
func Of(model *machine.Model, m *machine.Machine, dir string) symbol.Origin {
	o := symbol.Origin{Arch: model.Text(perfdata.FeatureArch), KernelBuildID: model.BuildID(m.Kernel.Core.File), Dir: dir, MachinePID: m.PID}
	switch {
	case !m.Guest:
		o.Hostname, o.Release = model.Text(perfdata.FeatureHostname), model.Text(perfdata.FeatureOSRelease)
	case m.PID == 0:
		o.MachinePID = -1 // some guest, and so never the host
	}
	return o
}

// File describes a user-space mapping to the symbol store.
func File(model *machine.Model, m machine.Mapping, place machine.Place) symbol.File {
	f := m.File
	file := symbol.File{
		Path: f.Path, BuildID: model.BuildID(f), Start: m.Start,
		Major: f.Major, Minor: f.Minor, Inode: f.Inode, Generation: f.Generation,
	}
	if file.BuildID == "" {
		file.MappedBy = model.FinishedBy
	}
	if place.Thread != nil {
		file.PID = place.Thread.Process.PID
	}
	return file
}

// KernelMap describes a kernel or a module to the symbol store.
func KernelMap(model *machine.Model, f *machine.File) symbol.KernelMap {
	if f.Kind == machine.KindKernel && f.End == 0 && f.Pgoff == 0 {
		return symbol.KernelMap{}
	}
	return symbol.KernelMap{Name: f.Path + f.Reference, BuildID: model.BuildID(f), Start: f.Start, End: f.End, Pgoff: f.Pgoff}
}
