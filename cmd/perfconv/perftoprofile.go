package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/convert"
)

// perfToProfile is the program that pprof runs when it is given a perf.data.
const perfToProfile = "perf_to_profile"

func runsAsPerfToProfile() bool {
	return strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == perfToProfile
}

// perfToProfileCommand is perfconv --to pprof with that program's flags.
func perfToProfileCommand() *cli.Command {
	replaced := slices.Concat(convert.FormatFlags, []string{"to", "stream", "force", "allow-partial"})
	return &cli.Command{
		Name: perfToProfile, Summary: "convert a perf recording to a symbolized pprof profile", Args: "-i INPUT -o OUTPUT",
		Description: `This is perfconv --to pprof, under the name by which pprof looks for a converter.

Examples:
   pprof -http=: perf.data
   perf_to_profile -i perf.data -o cpu.pb.gz -f`,
		Flags: append(slices.DeleteFunc(flags(), func(f urfave.Flag) bool { return slices.Contains(replaced, f.Names()[0]) }),
			&urfave.BoolFlag{Name: "force", Aliases: []string{"f"}, Usage: "overwrite the output if it exists"},
			&urfave.BoolFlag{Name: "j", Usage: "ignored: JIT mappings need not be aligned"},
			// pprof passes no flags of the user's, and shows nothing after any status but 0.
			&urfave.BoolFlag{Name: "allow-partial", Value: true, Usage: "exit 0 when the input is damaged or incomplete; =false gives 3"},
		),
		Run: runPerfToProfile,
	}
}

func runPerfToProfile(job *cli.Job) error {
	path := job.String("output")
	if path == "" || !job.IsSet("input") && !job.Args().Present() {
		return cli.Usagef("give -i INPUT and -o OUTPUT")
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !job.Bool("force") {
		return fmt.Errorf("%s exists; -f overwrites it", path)
	}
	return convert.PprofInPlace(job)
}
