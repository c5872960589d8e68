// Perfmerge merges the streams of a perf recording into one time-ordered perf.data.
package main

import (
	urfave "github.com/urfave/cli/v2"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/compat"
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/inject"
	"github.com/perfpipe/perfpipe/internal/inject/combine"
	"github.com/perfpipe/perfpipe/internal/symbol"
)

func main() {
	(&cli.Command{
		Name:    "perfmerge",
		Summary: "merge perf recordings into one time-ordered perf.data",
		Args:    "[INPUT...]",
		Description: `An input is a directory (perfrecord, perf record --threads), a file or a pipe.
Several inputs must be of one boot of one machine: recordings made side by side,
or the pieces of a rotation.
A regular file gets perf's file format; a pipe or >> gets its pipe format.

Examples:
   perfmerge run/ > perf.data
   perfmerge -z -o perf.data run/
   perfmerge -o day.data run.2026*
   perfmerge --compat -o old.data new.data
   perfmerge run/ | perf script -i -`,
		Flags: cli.RecordingFlags(
			&urfave.BoolFlag{Name: "compat", Usage: "drop, and list, what perf 6.1 cannot read"},
		),
		Run: run,
	}).Main()
}

func run(job *cli.Job) error {
	paths, err := job.InputPaths()
	if err != nil {
		return err
	}
	out, err := job.CreateOutput(cli.Binary, paths)
	if err != nil {
		return err
	}
	if len(paths) == 1 {
		in, err := job.Open(paths[0])
		if err != nil {
			return err
		}
		return write(job, out, in, in.Recording.Dir)
	}
	recordings := make([]flow.Recording, len(paths))
	for i, path := range paths {
		recordings[i] = job.Recording(path)
	}
	merged, dirs, err := combine.Machine(recordings, job)
	if err != nil {
		return err
	}
	defer merged.Close()
	return write(job, out, merged, dirs...)
}

// write keeps the kernel files of the last directory that has them.
func write(job *cli.Job, out *cli.Output, src flow.Source, dirs ...string) error {
	kernels := inject.KernelDirs{}
	for _, dir := range dirs {
		kernels.Add(dir, 0)
	}
	store, err := symbol.NewStore(symbol.Config{})
	if err != nil {
		return err
	}
	defer store.Close()
	if src, err = kernels.Keep(src, &inject.Env{Store: store, Cache: job.WritableCache(), Report: job}); err != nil {
		return err
	}
	if !job.Bool("compat") {
		src = compat.Watch(src, job)
	} else if src, err = compat.Downgrade(src, job); err != nil {
		return err
	}
	return job.WriteRecording(out, src)
}
