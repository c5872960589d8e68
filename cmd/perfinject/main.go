// Perfinject adds to a perf recording what its readers will need.
package main

import (
	"maps"
	"slices"

	urfave "github.com/urfave/cli/v2"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/cli/archive"
	"github.com/perfpipe/perfpipe/internal/cli/symbolflags"
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/inject"
	"github.com/perfpipe/perfpipe/internal/inject/guest"
)

func main() {
	(&cli.Command{
		Name:    "perfinject",
		Summary: "add to a perf recording what its readers will need",
		Args:    "[INPUT]",
		Description: `The input is a directory, a file or a pipe. A regular file gets perf's file
format; a pipe or >> gets its pipe format. The options combine in one run.

Examples:
   perfinject -b -o perf.data run/
   perfinject --guest guest-run/ -o both.data host-run/
   perfinject --archive symbols.tar.gz -o perf.data run/
   perfinject --unwind -o small.data dwarf.data`,
		Flags: cli.RecordingFlags(slices.Concat(buildIDFlags(), guestFlags(), []urfave.Flag{
			&urfave.BoolFlag{Name: "unwind", Usage: "replace the registers and stack copies of --call-graph dwarf with call chains"},
			&urfave.BoolFlag{Name: "jit", Aliases: []string{"j"}, Usage: "map the code in jitdump files, so that stock perf names it"},
		}, symbolflags.Flags())...),
		Run: run,
	}).Main()
}

// stages returns the stages that the flags ask for, in the order in which records pass them.
func stages(job *cli.Job) ([]inject.Stage, error) {
	var list []inject.Stage
	if job.Bool("unwind") {
		list = append(list, inject.Unwind)
	}
	if job.Bool("jit") {
		list = append(list, inject.JIT)
	}
	// Build-ids come last, to cover the frames and files that other stages add.
	last, err := buildIDStages(job)
	return append(list, last...), err
}

func run(job *cli.Job) error {
	f := filter{job: job}
	var err error
	if f.stages, err = stages(job); err != nil {
		return err
	}
	if f.guests, err = guestSpecs(job); err != nil {
		return err
	}
	paths, err := job.InputPaths()
	if err != nil {
		return err
	}
	if len(paths) > 1 {
		return cli.Usagef("give one input; perfmerge combines several")
	}
	for _, g := range f.guests {
		if g.Path == cli.Stdin && slices.Contains(paths, cli.Stdin) {
			return cli.Usagef("standard input can be read only once")
		}
		paths = append(paths, g.Path)
	}
	if f.out, err = job.CreateOutput(cli.Binary, paths); err != nil {
		return err
	}
	store, err := symbolflags.Open(job, false)
	if err != nil {
		return err
	}
	defer store.Close()
	f.env = &inject.Env{Store: store, Cache: job.WritableCache(), Report: job}
	if !job.IsSet("archive") {
		return f.run(paths[0])
	}
	packed, err := archive.Create(job, paths)
	if err != nil {
		return err
	}
	defer packed.Discard()
	f.env.Archive = packed.Archive
	if err := f.run(paths[0]); err != nil {
		return err
	}
	return packed.Commit()
}

// A filter is all that lies between the input and the output.
type filter struct {
	job    *cli.Job
	guests []guest.Spec
	stages []inject.Stage
	env    *inject.Env
	out    *cli.Output
}

func (f *filter) run(path string) error {
	if len(f.guests) == 0 {
		in, err := f.job.Open(path)
		if err != nil {
			return err
		}
		return f.write(in, path, map[int32]string{0: in.Recording.Dir})
	}
	in, err := injectGuests(f.job, path, f.guests)
	if err != nil {
		return err
	}
	defer in.Close()
	if !f.out.Seekable {
		f.stages = append(f.stages, func(src flow.Source, _ *inject.Env) (flow.Source, error) { return in.ForPipe(src) })
	}
	return f.write(in, path, in.Dirs)
}

// write takes the host's path, and each recording's directory by its machine.
func (f *filter) write(in flow.Source, path string, dirs map[int32]string) error {
	f.env.Dir, f.env.FinishedBy = dirs[0], cli.FinishedBy(path, dirs[0])
	kernels := inject.KernelDirs{}
	for _, pid := range slices.Sorted(maps.Keys(dirs)) {
		kernels.Add(dirs[pid], pid)
	}
	src, err := inject.Chain(in, f.env, slices.Insert(f.stages, 0, kernels.Keep)...)
	if err != nil {
		return err
	}
	return f.job.WriteRecording(f.out, src)
}
