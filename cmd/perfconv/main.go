// Perfconv converts a perf recording to symbolized samples for data tools.
package main

import (
	urfave "github.com/urfave/cli/v2"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/cli/symbolflags"
	"github.com/perfpipe/perfpipe/internal/deferred"
	"github.com/perfpipe/perfpipe/internal/export/arrow"
	"github.com/perfpipe/perfpipe/internal/export/details"
	"github.com/perfpipe/perfpipe/internal/export/pprof"
	"github.com/perfpipe/perfpipe/internal/export/table"
	"github.com/perfpipe/perfpipe/internal/info"
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/pkg/reader"
)

func main() {
	(&cli.Command{
		Name:    "perfconv",
		Summary: "convert perf recordings to symbolized samples for data tools",
		Args:    "[INPUT...]",
		Description: `An input is a directory, a file or a pipe. Binaries are found by build-id in
~/.debug, under --symfs, or at their path, and never used if they differ from
the recorded ones.

Examples:
   perfconv --to arrow -o run.arrow run/
   perfconv --to pprof -o cpu.pb.gz perf.data
   perf record -g -o - ./server | perfconv --to arrow | python3 analyze.py
   perfconv --to info run/`,
		Flags: cli.FilterFlags(append([]urfave.Flag{
			&urfave.StringFlag{Name: "to", Usage: "the `FORMAT`: arrow, pprof or info"},
			&urfave.BoolFlag{Name: "no-inline", Usage: "skip inlined frames, files and lines, which is faster"},
		}, symbolflags.Flags()...)...),
		Run: run,
	}).Main()
}

func run(job *cli.Job) error {
	format, kind := job.String("to"), cli.Binary
	switch format {
	case "arrow", "pprof":
	case "info":
		kind = cli.Text
	default:
		return cli.Usagef("--to must be arrow, pprof or info")
	}
	paths, err := job.InputPaths()
	if err != nil {
		return err
	}
	if len(paths) > 1 {
		return cli.Usagef("give one input")
	}
	out, err := job.CreateOutput(kind, paths)
	if err != nil {
		return err
	}
	in, err := job.Open(paths[0])
	if err != nil {
		return err
	}
	if format == "info" {
		return describe(in, out)
	}
	sink, err := newSink(format, in, out)
	if err != nil {
		return err
	}
	store, err := symbolflags.Open(job, !job.Bool("no-inline"))
	if err != nil {
		return err
	}
	defer store.Close()
	resolver := resolve.New(store, sink)
	defer resolver.Abort()
	r := in.Recording
	src, err := deferred.Fold(in, job)
	if err != nil {
		return err
	}
	if err := resolver.Resolve(resolve.Input{Source: src, Name: r.Name, Dir: r.Dir, Live: r.Format == reader.Pipe && !out.Seekable}); err != nil {
		return err
	}
	resolver.Summarize(job)
	return resolver.Close()
}

func newSink(format string, in *cli.Input, out *cli.Output) (resolve.Sink, error) {
	switch {
	case format == "pprof":
		return pprof.New(out), nil
	case out.Seekable:
		return table.NewSamples(arrow.NewFile(out), info.New(in.Session()))
	}
	return table.NewSamples(arrow.NewStream(out), info.New(in.Session()))
}

func describe(in *cli.Input, out *cli.Output) error {
	d, err := details.Describe(in, in.Recording)
	if err != nil {
		return err
	}
	d.Totals.Records, d.Totals.Lost = in.Counts.Records, in.Counts.Lost()
	return d.Write(out)
}
