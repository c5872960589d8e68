//go:build !linux

package main

import (
	"fmt"
	"os"

	"github.com/perfpipe/perfpipe/internal/cli"
)

func main() {
	fmt.Fprintln(os.Stderr, "perfrecord: recording needs Linux; perfmerge, perfinject and perfconv work here on recordings made there")
	os.Exit(cli.ExitFailed)
}
