// Perfinject adds to a perf recording what its readers will need.
package main

import (
	"slices"

	urfave "github.com/urfave/cli/v2"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/cli/symbolflags"
	"github.com/perfpipe/perfpipe/internal/inject"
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
   perfinject --archive symbols.tar.gz -o perf.data run/
   perfinject --unwind -o small.data dwarf.data`,
		Flags: cli.RecordingFlags(slices.Concat(buildIDFlags(), []urfave.Flag{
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
	list, err := stages(job)
	if err != nil {
		return err
	}
	paths, err := job.InputPaths()
	if err != nil {
		return err
	}
	if len(paths) > 1 {
		return cli.Usagef("give one input; perfmerge combines several")
	}
	out, err := job.CreateOutput(cli.Binary, paths)
	if err != nil {
		return err
	}
	store, err := symbolflags.Open(job, false)
	if err != nil {
		return err
	}
	defer store.Close()
	env := &inject.Env{Store: store, Cache: job.WritableCache(), Report: job}
	if !job.IsSet("archive") {
		return filter(job, paths[0], env, list, out)
	}
	packed, err := createArchive(job, paths)
	if err != nil {
		return err
	}
	defer packed.out.Discard()
	env.Archive = packed.Archive
	if err := filter(job, paths[0], env, list, out); err != nil {
		return err
	}
	return packed.commit()
}

func filter(job *cli.Job, path string, env *inject.Env, list []inject.Stage, out *cli.Output) error {
	in, err := job.Open(path)
	if err != nil {
		return err
	}
	env.Dir = in.Recording.Dir
	kernels := inject.KernelDirs{}
	kernels.Add(env.Dir, 0)
	src, err := inject.Chain(in, env, slices.Insert(list, 0, kernels.Keep)...)
	if err != nil {
		return err
	}
	return job.WriteRecording(out, src)
}
