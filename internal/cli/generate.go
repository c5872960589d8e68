package cli

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	urfave "github.com/urfave/cli/v2"
)

const generateUsage = "print the manual page or a shell's completions: `KIND` is man, bash, zsh or fish"

// generate makes a command's manual page or shell completions from its flags.
func generate(app *urfave.App, kind string) (err error) {
	var text string
	switch kind {
	case "man":
		text = manPage(app)
	case "bash":
		text = bashCompletion(app)
	case "zsh":
		text = zshCompletion(app)
	case "fish":
		text, err = app.ToFishCompletion()
	default:
		err = Usagef("--generate takes man, bash, zsh or fish")
	}
	if err == nil {
		_, err = io.WriteString(app.Writer, text)
	}
	return err
}

// A flagHelp is what is said of one flag.
type flagHelp struct {
	spellings    []string // with their dashes
	value, usage string   // value names what it takes, if anything
	takesFile    bool
}

var placeholder = regexp.MustCompile("`([^`]*)`")

func describeFlags(app *urfave.App) (flags []flagHelp) {
	for _, f := range app.VisibleFlags() {
		var h flagHelp
		for _, name := range f.Names() {
			h.spellings = append(h.spellings, "--"[:min(len(name), 2)]+name)
		}
		if doc, ok := f.(urfave.DocGenerationFlag); ok {
			h.usage = strings.ReplaceAll(doc.GetUsage(), "`", "")
			if m := placeholder.FindStringSubmatch(doc.GetUsage()); m != nil {
				h.value = m[1]
			} else if doc.TakesValue() {
				h.value = "VALUE"
			}
			if doc.TakesValue() && doc.GetDefaultText() != "" {
				h.usage += " (default: " + doc.GetDefaultText() + ")"
			}
		}
		switch f := f.(type) {
		case *urfave.StringFlag:
			h.takesFile = f.TakesFile
		case *urfave.StringSliceFlag:
			h.takesFile = f.TakesFile
		}
		flags = append(flags, h)
	}
	return flags
}

// manPage writes roff itself: urfave's goes through Markdown, which mangles shell examples.
func manPage(app *urfave.App) string {
	roff := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n.", "\n\\&.").Replace
	var b strings.Builder
	fmt.Fprintf(&b, ".TH %s 1 \"\" \"perfpipe %s\"\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n%s\n.SH DESCRIPTION\n.nf\n%s\n.fi\n.SH OPTIONS\n",
		strings.ToUpper(app.Name), app.Version, app.Name, roff(app.Usage), roff(app.UsageText), roff(app.Description))
	for _, f := range describeFlags(app) {
		fmt.Fprintf(&b, ".TP\n\\fB%s\\fR \\fI%s\\fR\n\\&%s\n", roff(strings.Join(f.spellings, ", ")), roff(f.value), roff(f.usage))
	}
	b.WriteString(".SH SEE ALSO\nperfrecord(1), perfmerge(1), perfinject(1), perfconv(1), perf(1)\n")
	return b.String()
}

func bashCompletion(app *urfave.App) string {
	var words []string
	for _, f := range describeFlags(app) {
		words = append(words, f.spellings...)
	}
	return fmt.Sprintf(`_%[1]s() {
	if [[ $2 == -* ]]; then
		mapfile -t COMPREPLY < <(compgen -W '%[2]s' -- "$2")
	fi
}
complete -o default -F _%[1]s %[1]s
`, app.Name, strings.Join(words, " "))
}

func zshCompletion(app *urfave.App) string {
	escape := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, ":", `\:`, "'", `'\''`).Replace
	var b strings.Builder
	fmt.Fprintf(&b, "#compdef %s\n_arguments -s -S \\\n", app.Name)
	for _, f := range describeFlags(app) {
		value := ""
		if f.takesFile {
			value = ":" + escape(f.value) + ":_files"
		} else if f.value != "" {
			value = ":" + escape(f.value) + ": "
		}
		for _, spelling := range f.spellings {
			fmt.Fprintf(&b, "\t'*%s[%s]%s' \\\n", spelling, escape(f.usage), value)
		}
	}
	return b.String() + "\t'*:file:_files'\n"
}
