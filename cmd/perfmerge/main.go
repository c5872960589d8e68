// Perfmerge merges the streams of a perf recording into one time-ordered perf.data.
package main

import (
	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/inject"
	"github.com/perfpipe/perfpipe/internal/symbol"
)

func main() {
	(&cli.Command{
		Name:    "perfmerge",
		Summary: "merge perf recordings into one time-ordered perf.data",
		Args:    "[INPUT...]",
		Description: `An input is a directory (perfrecord, perf record --threads), a file or a pipe.
A regular file gets perf's file format; a pipe or >> gets its pipe format.

Examples:
   perfmerge run/ > perf.data
   perfmerge -z -o perf.data run/
   perfmerge run/ | perf script -i -`,
		Flags: cli.RecordingFlags(),
		Run:   run,
	}).Main()
}

func run(job *cli.Job) error {
	paths, err := job.InputPaths()
	if err != nil {
		return err
	}
	if len(paths) > 1 {
		return cli.Usagef("give one input")
	}
	out, err := job.CreateOutput(cli.Binary, paths)
	if err != nil {
		return err
	}
	in, err := job.Open(paths[0])
	if err != nil {
		return err
	}
	kernels := inject.KernelDirs{}
	kernels.Add(in.Recording.Dir, 0)
	store, err := symbol.NewStore(symbol.Config{BuildIDDir: job.CacheDir()})
	if err != nil {
		return err
	}
	defer store.Close()
	src, err := kernels.Keep(in, &inject.Env{Store: store, Cache: job.WritableCache(), Report: job})
	if err != nil {
		return err
	}
	return job.WriteRecording(out, src)
}
