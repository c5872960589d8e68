package cli

import (
	urfave "github.com/urfave/cli/v2"

	"github.com/perfpipe/perfpipe/pkg/buildid"
)

// FilterFlags returns the flags of a command that reads recordings and writes
// one result, followed by its own.
func FilterFlags(own ...urfave.Flag) []urfave.Flag {
	return append(append([]urfave.Flag{
		&urfave.StringSliceFlag{Name: "input", Aliases: []string{"i"}, Usage: "read `PATH`, like an argument; - is stdin", TakesFile: true, KeepSpace: true},
		&urfave.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write to `PATH` instead of stdout", TakesFile: true},
	}, own...),
		&urfave.StringFlag{Name: "buildid-dir", Usage: "the build-id cache `DIR`", DefaultText: "~/.debug", TakesFile: true},
		&urfave.BoolFlag{Name: "stream", Usage: "write the streaming form even to a regular file"},
		&urfave.BoolFlag{Name: "allow-partial", Usage: "exit 0 instead of 3 when the input is damaged or incomplete"},
		&urfave.BoolFlag{Name: "force", Aliases: []string{"f"}, Usage: "accepted as in perf; other users' files need no flag", Hidden: true},
	)
}

// RecordingFlags is FilterFlags for a command whose result is perf.data.
func RecordingFlags(own ...urfave.Flag) []urfave.Flag {
	return FilterFlags(append(own,
		&urfave.BoolFlag{Name: "compress", Aliases: []string{"z"}, Usage: "compress the records with zstd"},
		&urfave.BoolFlag{Name: "no-buildid-cache", Aliases: []string{"N"}, Usage: "store nothing in the build-id cache"},
	)...)
}

// CacheDir returns the build-id cache to read from.
func (j *Job) CacheDir() string {
	if dir := j.String("buildid-dir"); dir != "" {
		return dir
	}
	return buildid.DefaultDir()
}

// WritableCache returns the build-id cache to store in, or nil with -N.
func (j *Job) WritableCache() *buildid.Cache {
	if j.Bool("no-buildid-cache") {
		return nil
	}
	return &buildid.Cache{Dir: j.CacheDir()}
}
