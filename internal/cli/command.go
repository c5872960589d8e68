// Package cli is what all commands share: flags, input, output, progress, the
// summary and the exit status.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"syscall"

	urfave "github.com/urfave/cli/v2"
)

// Exit statuses.
const (
	ExitOK      = 0
	ExitFailed  = 1
	ExitUsage   = 2
	ExitPartial = 3
	// exitClosedPipe is what a shell reports for a command that SIGPIPE ended.
	exitClosedPipe = 128 + 13
)

// version is set by the linker in release builds.
var version string

// Version returns the version of this build.
func Version() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" && build.Main.Version != "(devel)" {
		return build.Main.Version
	}
	return "devel"
}

// A Command describes one program. -q, --stats, --generate, --help and --version
// are added to its flags.
type Command struct {
	Name, Summary string
	Args          string // the synopsis after the flags
	Description   string // with examples
	Flags         []urfave.Flag
	// TakesCommand makes the first argument that is no flag, and all after it, arguments.
	TakesCommand bool
	Run          func(*Job) error
}

type usageError struct{ error }

// Usagef returns an error that ends the command with ExitUsage.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// A Status is an error that sets the exit status, with no message.
type Status int

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

type statusError struct {
	error
	status int
}

// WithStatus returns an error that is reported as usual, but with another exit status.
func WithStatus(status int, err error) error { return statusError{err, status} }

// Main runs the command and exits.
func (c *Command) Main() { os.Exit(c.Execute(os.Args[1:])) }

// Execute runs the command and returns its exit status.
func (c *Command) Execute(args []string) int {
	job := newJob(c.Name)
	app := c.app(job)
	args, err := normalize(args, app.Flags, c.TakesCommand)
	if err == nil {
		err = app.Run(append([]string{c.Name}, args...))
	}
	return job.finish(err)
}

func (c *Command) app(job *Job) *urfave.App {
	urfave.VersionFlag = &urfave.BoolFlag{Name: "version", Usage: "print the version", DisableDefaultText: true}
	flags := append(slices.Clone(c.Flags),
		&urfave.BoolFlag{Name: "quiet", Aliases: []string{"q"}, Usage: "print only warnings and errors"},
		&urfave.StringFlag{Name: "stats", Usage: "write the summary to `FILE` as JSON", TakesFile: true},
		&urfave.StringFlag{Name: "generate", Usage: generateUsage},
	)
	for _, f := range flags {
		if b, ok := f.(*urfave.BoolFlag); ok {
			b.DisableDefaultText = true
		}
	}
	app := &urfave.App{
		Name: c.Name, HelpName: c.Name, Usage: c.Summary, Description: c.Description, Version: Version(),
		UsageText: c.Name + " [options] " + c.Args, Flags: flags,
		HideHelpCommand: true, DisableSliceFlagSeparator: true, ErrWriter: io.Discard,
		OnUsageError:   func(_ *urfave.Context, err error, _ bool) error { return usageError{err} },
		ExitErrHandler: func(*urfave.Context, error) {},
		Action: func(ctx *urfave.Context) error {
			if ctx.IsSet("generate") {
				return generate(ctx.App, ctx.String("generate"))
			}
			job.Context, job.quiet = ctx, ctx.Bool("quiet")
			return c.Run(job)
		},
	}
	app.Setup()
	return app
}

// status prints err, if it needs saying, and returns the exit status.
func (j *Job) status(err error) int {
	var status Status
	var failure statusError
	switch {
	case errors.As(err, &failure):
		j.printf("error: %v", err)
		return failure.status
	case errors.As(err, &status):
		return int(status)
	case errors.As(err, new(usageError)):
		j.printf("%v; see %s --help", err, j.name)
		return ExitUsage
	case errors.Is(err, syscall.EPIPE):
		return exitClosedPipe
	case errors.Is(err, syscall.ENOSPC):
		j.printf("error: %v; free some space, or write elsewhere", err)
		return ExitFailed
	case err != nil:
		j.printf("error: %v", err)
		return ExitFailed
	case len(j.damage) > 0 && !j.Bool("allow-partial"):
		j.printf("the result is valid but incomplete; --allow-partial accepts that")
		return ExitPartial
	}
	return ExitOK
}
