// Perfconv converts perf recordings to symbolized samples for data tools.
package main

import (
	urfave "github.com/urfave/cli/v2"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/cli/symbolflags"
	"github.com/perfpipe/perfpipe/internal/convert"
)

const description = `An input is a directory, a file or a pipe. Several inputs give one table or
profile, with a source column or label. Binaries are found by build-id in
~/.debug, under --symfs, or at their path, and never used if they differ from
the recorded ones.

Examples:
   perfconv -o run.parquet run/
   perfconv -o cpu.pb.gz --comm server --time 10%/2 perf.data
   perfconv -o fleet.parquet --label release=v2 web1.data web2.data
   perfconv -o switches.arrow --table switches perf.data
   perfconv --to folded perf.data | flamegraph.pl > flame.svg
   perf record -g -o - ./server | perfconv --to arrow | python3 analyze.py
   perfconv --to info run/`

func flags() []urfave.Flag {
	return cli.FilterFlags(append([]urfave.Flag{
		&urfave.StringFlag{Name: "to", Usage: "the `FORMAT`: " + convert.FormatNames(), DefaultText: "by the extension of -o"},
		&urfave.StringFlag{Name: "table", Usage: "arrow and parquet: the table's `NAME`: " + convert.TableNames(), DefaultText: "samples"},
		&urfave.BoolFlag{Name: "frames", Usage: "arrow and parquet: add each frame's address, binary, file and line"},
		&urfave.BoolFlag{Name: "compress", Aliases: []string{"z"}, Usage: "arrow: compress with zstd; parquet and pprof always are compressed"},
		&urfave.BoolFlag{Name: "period", Usage: "folded: sum the samples' periods instead of counting them"},
		&urfave.BoolFlag{Name: "no-inline", Usage: "skip inlined frames, files and lines, which is faster"},
		&urfave.StringSliceFlag{Name: "label", Usage: "add a constant column or label, as `KEY=VALUE`", KeepSpace: true},
		&urfave.StringSliceFlag{Name: "event", Aliases: []string{"e"}, Usage: "keep only these `EVENTS`, such as cycles,sched:*"},
		&urfave.StringSliceFlag{Name: "pid", Aliases: []string{"p"}, Usage: "keep only the processes `PID,...`"},
		&urfave.StringSliceFlag{Name: "tid", Aliases: []string{"t"}, Usage: "keep only the threads `TID,...`"},
		&urfave.StringSliceFlag{Name: "comm", Aliases: []string{"comms", "c"}, Usage: "keep only the threads named `NAME,...`", KeepSpace: true},
		&urfave.StringSliceFlag{Name: "cpu", Aliases: []string{"C"}, Usage: "keep only these `CPUS`, such as 0,2-5"},
		&urfave.StringSliceFlag{Name: "time", Usage: "keep only the `RANGE` START,STOP in seconds, or 10%/2, or 0%-10%"},
	}, symbolflags.Flags()...)...)
}

func main() {
	if runsAsPerfToProfile() {
		perfToProfileCommand().Main()
	}
	(&cli.Command{
		Name: "perfconv", Summary: "convert perf recordings to symbolized samples for data tools", Args: "[INPUT...]",
		Description: description, Flags: flags(), Run: convert.Run,
	}).Main()
}
