package tracedata

import (
	"fmt"
	"regexp"
	"sync"
)

var formatPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^name: \w+(?:\.[0-9a-f]+)?\n` + // a user event of several formats has a number
		`ID: \d+\nformat:\n` +
		`(?:[ \t]*(?:field[ !#-&(-~]*;[ \t]*offset:\d+;[ \t]*size:\d+;(?:[ \t]*signed:\d+;)?)?\n)*` + // no quotes
		`print fmt: (?s:[^"']|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')*$`)
})

// Check is stricter and slower than Parse: it looks at each format's text.
// Garbage among the fields can crash perf, and it never gets past an open quote.
func Check(data []byte) error {
	formats, err := Parse(data)
	for i := 0; i < len(formats) && err == nil; i++ {
		if f := &formats[i]; !formatPattern().MatchString(f.Text) {
			err = fmt.Errorf("the format of tracepoint %d is garbled", f.ID)
		}
	}
	return err
}
