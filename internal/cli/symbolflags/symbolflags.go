// Package symbolflags is the flags that lead to symbols. It stands apart from
// package cli so that the recorder does not link the symbolizer.
package symbolflags

import (
	urfave "github.com/urfave/cli/v2"

	"github.com/perfpipe/perfpipe/internal/cli"
	"github.com/perfpipe/perfpipe/internal/symbol"
)

// Flags returns the flags that say where binaries and kernel symbols are.
func Flags() []urfave.Flag {
	return []urfave.Flag{
		&urfave.StringFlag{Name: "symfs", Usage: "look for binaries under `DIR` instead of /", TakesFile: true},
		&urfave.StringFlag{Name: "kallsyms", Usage: "the recorded kernel's /proc/kallsyms, saved in `FILE`", TakesFile: true},
		&urfave.StringFlag{Name: "vmlinux", Aliases: []string{"k"}, Usage: "the recorded kernel's ELF image, `FILE`", TakesFile: true},
		&urfave.StringFlag{Name: "guestmount", Usage: "`DIR`/PID is the root of the guest whose hypervisor has that pid", TakesFile: true},
	}
}

// Open returns the store that Flags and --buildid-dir describe.
func Open(j *cli.Job, inline bool) (*symbol.Store, error) {
	return symbol.NewStore(symbol.Config{
		Symfs: j.String("symfs"), Kallsyms: j.String("kallsyms"), Vmlinux: j.String("vmlinux"),
		Guestmount: j.String("guestmount"), BuildIDDir: j.CacheDir(), Inline: inline,
		Warn: func(text string) { j.Warnf("%s", text) },
	})
}
