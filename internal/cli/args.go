package cli

import (
	"strings"

	urfave "github.com/urfave/cli/v2"
)

// normalize rewrites a command line as perf accepts it into the form that the
// flag parser needs: flags before arguments, each under its first name with its
// value attached, and none of them bundled as in -ag or -F999.
func normalize(args []string, flags []urfave.Flag, takesCommand bool) ([]string, error) {
	n := normalizer{known: map[string]urfave.Flag{}, rest: args}
	for _, f := range flags {
		for _, name := range f.Names() {
			n.known[name] = f
		}
	}
	var positional []string
	for len(n.rest) > 0 {
		arg := n.take()
		switch {
		case arg == "--":
			positional, n.rest = append(positional, n.rest...), nil
		case len(arg) > 1 && arg[0] == '-':
			if err := n.flag(arg); err != nil {
				return nil, err
			}
		case takesCommand:
			positional, n.rest = append([]string{arg}, n.rest...), nil
		default:
			positional = append(positional, arg)
		}
	}
	if n.help {
		return []string{"--help"}, nil
	}
	return append(append(n.out, "--"), positional...), nil
}

type normalizer struct {
	known     map[string]urfave.Flag
	rest, out []string
	help      bool
}

func (n *normalizer) take() string {
	arg := n.rest[0]
	n.rest = n.rest[1:]
	return arg
}

func takesValue(f urfave.Flag) bool {
	doc, ok := f.(urfave.DocGenerationFlag)
	return ok && doc.TakesValue()
}

func (n *normalizer) flag(arg string) error {
	name, value, hasValue := strings.Cut(strings.TrimPrefix(arg[1:], "-"), "=")
	if f, ok := n.known[name]; ok {
		return n.emit(f, arg, value, hasValue)
	}
	for letters := arg[1:]; letters != ""; letters = letters[1:] {
		f, ok := n.known[letters[:1]]
		if !ok {
			return Usagef("unknown flag %s", arg)
		}
		if takesValue(f) {
			return n.emit(f, arg, letters[1:], len(letters) > 1)
		}
		if err := n.emit(f, arg, "", false); err != nil {
			return err
		}
	}
	return nil
}

func (n *normalizer) emit(f urfave.Flag, spelled, value string, hasValue bool) error {
	if !hasValue && takesValue(f) {
		if len(n.rest) == 0 {
			return Usagef("%s needs a value", spelled)
		}
		value, hasValue = n.take(), true
	}
	arg := "--" + f.Names()[0]
	n.help = n.help || arg == "--help"
	if hasValue {
		arg += "=" + value
	}
	n.out = append(n.out, arg)
	return nil
}
