//go:build linux

package main

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"

	urfave "github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/recorder"
)

func flags() []urfave.Flag {
	text := func(name, short, usage string) urfave.Flag {
		return &urfave.StringFlag{Name: name, Aliases: aliases(short), Usage: usage}
	}
	list := func(name, short, usage string) urfave.Flag {
		return &urfave.StringSliceFlag{Name: name, Aliases: aliases(short), Usage: usage}
	}
	toggle := func(name, short, usage string) urfave.Flag {
		return &urfave.BoolFlag{Name: name, Aliases: aliases(short), Usage: usage, Hidden: usage == ""}
	}
	return []urfave.Flag{
		&urfave.StringFlag{Name: "output", Aliases: aliases("o"), Value: "perf.data", Usage: "the `DIR` to create; - writes pipe format to stdout"},
		list("event", "e", "the `EVENTS` to sample, in perf's syntax (default: cycles, or else cpu-clock)"),
		text("freq", "F", "take `HZ` samples a second, or max (default: 4000)"),
		text("count", "c", "take a sample every `N` events"),
		toggle("g", "", "record call graphs by frame pointer"),
		text("call-graph", "", "record call graphs by `MODE`: fp, or dwarf[,SIZE] to copy the stack"),
		toggle("data", "d", "record the data address of each sample"),
		toggle("switch-events", "", "record context switches"),
		toggle("all-cpus", "a", "record everything that runs"),
		text("cpu", "C", "record what runs on these `CPUS`, such as 0,2-5"),
		list("pid", "p", "record the running processes `PIDS`"),
		list("tid", "t", "record the running threads `TIDS`"),
		toggle("no-inherit", "i", "do not follow new threads and processes"),
		text("clockid", "k", "stamp records by `CLOCK` (default: monotonic)"),
		text("mmap-pages", "m", "each CPU's ring buffer, in `PAGES` or as a size such as 512K"),
		toggle("compress", "z", "compress the records with zstd"),
		text("duration", "", "stop after `TIME`, such as 30s"),
		toggle("overwrite", "", "keep only the newest records, and write them on SIGUSR2 and at exit"),
		text("switch-output", "", "start a new directory `WHEN`: signal (SIGUSR2), a size such as 100M, or a time such as 10m"),
		toggle("no-bpf-event", "", "do not save BPF programs' code and BTF"),
		text("buildid-dir", "", "the build-id cache `DIR` (default: ~/.debug)"),
		toggle("no-buildid-cache", "N", "store nothing in the build-id cache"),
		// perf's flags for what is always so.
		toggle("threads", "", ""), toggle("sample-cpu", "", ""), toggle("sample-identifier", "", ""),
		toggle("timestamp", "T", ""), toggle("buildid-mmap", "", ""), toggle("no-buildid", "B", ""),
	}
}

func aliases(short string) []string {
	if short == "" {
		return nil
	}
	return []string{short}
}

func configure(job *cli.Job) (recorder.Config, error) {
	c := recorder.Config{
		Events: job.StringSlice("event"), CallGraph: job.String("call-graph"), Clock: job.String("clockid"),
		AllCPUs: job.Bool("all-cpus"), CPUs: job.String("cpu"), NoInherit: job.Bool("no-inherit"),
		DataAddresses: job.Bool("data"), SwitchEvents: job.Bool("switch-events"), NoBPF: job.Bool("no-bpf-event"),
		Compress: job.Bool("compress"), Overwrite: job.Bool("overwrite"),
		Version: "perfrecord " + cli.Version(),
		Warn:    func(message string) { job.Warnf("%s", message) },
		Note:    func(message string) { job.Infof("%s", message) },
	}
	if job.Bool("g") {
		c.CallGraph = cmp.Or(c.CallGraph, "fp")
	}
	if cache := job.WritableCache(); cache != nil {
		c.BuildIDCache = cache.Dir
	}
	for _, v := range values {
		texts := job.StringSlice(v.flag)
		if texts == nil && job.IsSet(v.flag) {
			texts = []string{job.String(v.flag)}
		}
		for _, text := range texts {
			if !v.set(&c, text) {
				return c, cli.Usagef("--%s needs %s, not %q", v.flag, v.wants, text)
			}
		}
	}
	if args := job.Args().Slice(); len(args) > 0 {
		c.Command = exec.Command(args[0], args[1:]...)
		c.Command.Stdin, c.Command.Stdout, c.Command.Stderr = os.Stdin, os.Stdout, os.Stderr
		if errors.Is(c.Command.Err, exec.ErrDot) {
			c.Command.Err = nil // the user's own PATH has it, as it would for their shell
		}
	}
	return c, chooseOutput(&c, job.String("output"))
}

// chooseOutput gives stdout, a FIFO or a device the pipe format.
func chooseOutput(c *recorder.Config, path string) error {
	stdout, _ := os.Stdout.Stat() // nil matches nothing
	stat, err := os.Stat(path)
	pipe := os.Stdout
	switch {
	case path == "-" || err == nil && os.SameFile(stat, stdout):
		if c.Command != nil {
			c.Command.Stdout = os.Stderr // or its output would land in the recording
		}
	case err == nil && stat.Mode()&(fs.ModeNamedPipe|fs.ModeDevice) != 0:
		if pipe, err = os.OpenFile(path, os.O_WRONLY, 0); err != nil {
			return err
		}
	default:
		c.Dir = path
		return nil
	}
	if term.IsTerminal(int(pipe.Fd())) {
		return cli.Usagef("a recording is binary, and is not written to a terminal: use -o DIR, or pipe it on")
	}
	c.Pipe = pipe
	return nil
}
