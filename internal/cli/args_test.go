package cli

import (
	"strings"
	"testing"

	urfave "github.com/urfave/cli/v2"
)

func TestNormalize(t *testing.T) {
	flags := []urfave.Flag{
		&urfave.BoolFlag{Name: "all", Aliases: []string{"a"}}, &urfave.BoolFlag{Name: "g"},
		&urfave.StringFlag{Name: "freq", Aliases: []string{"F"}},
	}
	for _, c := range []struct {
		args         string
		takesCommand bool
		want         string
	}{
		{"in -a other --freq 9", false, "--all --freq=9 -- in other"},
		{"-agF99 -", false, "--all --g --freq=99 -- -"},
		{"-F -a", false, "--freq=-a --"},
		{"-a -- -g", false, "--all -- -g"},
		{"-a ls -g", true, "--all -- ls -g"},
		{"-ax", false, "unknown flag -ax"},
		{"in -F", false, "-F needs a value"},
	} {
		args, err := normalize(strings.Fields(c.args), flags, c.takesCommand)
		got := strings.Join(args, " ")
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.args, got, c.want)
		}
	}
}
