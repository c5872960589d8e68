package main

import (
	"errors"
	"fmt"
	"io/fs"

	urfave "github.com/urfave/cli/v2"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/inject"
)

func buildIDFlags() []urfave.Flag {
	return []urfave.Flag{
		&urfave.BoolFlag{Name: "build-ids", Aliases: []string{"b"}, Usage: "list the build-ids of the binaries that samples hit, and cache those"},
		&urfave.BoolFlag{Name: "buildid-all", Usage: "like -b, for every mapped binary"},
		&urfave.BoolFlag{Name: "mmap2-buildids", Aliases: []string{"B"}, Usage: "like -b, and write each binary's id into its MMAP2 records"},
		&urfave.BoolFlag{Name: "mmap2-buildid-all", Usage: "both --mmap2-buildids and --buildid-all"},
		&urfave.StringSliceFlag{Name: "known-build-ids", Usage: "like -b, with the ids in `LIST`: \"ID PATH,ID PATH\" or file://NAME"},
		&urfave.StringFlag{Name: "archive", Usage: "like -b, and pack those binaries into the tar `FILE` (.gz, .zst, .bz2 or .xz compresses)", TakesFile: true},
	}
}

// buildIDStages returns the stage that buildIDFlags ask for, if any.
func buildIDStages(job *cli.Job) ([]inject.Stage, error) {
	both := job.Bool("mmap2-buildid-all")
	o := inject.BuildIDs{All: both || job.Bool("buildid-all"), Mmap2: both || job.Bool("mmap2-buildids"), Known: map[string]string{}}
	for _, list := range job.StringSlice("known-build-ids") {
		if err := inject.ReadKnownBuildIDs(list, o.Known); errors.As(err, new(*fs.PathError)) {
			return nil, fmt.Errorf("--known-build-ids: %w", err)
		} else if err != nil {
			return nil, cli.Usagef("--known-build-ids: %v", err)
		}
	}
	if job.IsSet("known-build-ids") && len(o.Known) == 0 {
		job.Warnf("--known-build-ids lists no id")
	}
	if o.All || o.Mmap2 || job.Bool("build-ids") || job.IsSet("known-build-ids") || job.IsSet("archive") {
		return []inject.Stage{o.Stage}, nil
	}
	return nil, nil
}
