package selection

import (
	"errors"
	"path"
	"regexp"
	"strings"
)

// An eventPattern is an event's name, with or without its modifiers and terms,
// in which * and ? are wildcards.
type eventPattern struct{ text string }

// parseEvents splits at the commas that are not among terms, as in cpu/event=1,umask=2/.
func parseEvents(lists []string) ([]eventPattern, error) {
	var patterns []eventPattern
	for _, list := range lists {
		inTerms := false
		for part := range strings.SplitSeq(list, ",") {
			switch {
			case inTerms:
				patterns[len(patterns)-1].text += "," + part
			case part == "":
				return nil, errors.New("an event's name is missing")
			default:
				patterns = append(patterns, eventPattern{part})
			}
			inTerms = inTerms != (strings.Count(part, "/")%2 == 1)
		}
	}
	return patterns, nil
}

// matches takes cycles for cycles:pp, cycles/freq=99/ and cpu_core/cycles/u too.
// A guest's own event answers only to cycles:G, lest it be added to its host's.
func (p eventPattern) matches(name string) bool {
	spellings := spellingsOf(name)
	if m := guestEvent.FindStringSubmatch(name); m != nil {
		spellings = nil
		for _, spelling := range spellingsOf(m[1]) {
			spellings = append(spellings, spelling+":G", spelling+":G"+m[2])
		}
	}
	flat := strings.NewReplacer("/", "\x00") // so that a wildcard matches a slash
	for _, spelling := range spellings {
		if ok, _ := path.Match(flat.Replace(p.text), flat.Replace(spelling)); ok || spelling == p.text {
			return true
		}
	}
	return false
}

// guestEvent matches NAME:G and NAME:G@PID.
var guestEvent = regexp.MustCompile(`^(.+):G(@\d+)?$`)

// spellingsOf returns a name with and without its modifiers and terms.
func spellingsOf(name string) []string {
	spellings := []string{name}
	if at := strings.LastIndexByte(name, ':'); at > 0 && strings.Trim(name[at+1:], "ukhpPGHSDIWebR") == "" {
		spellings = append(spellings, name[:at])
	}
	if parts := strings.Split(name, "/"); len(parts) == 3 {
		event, _, _ := strings.Cut(parts[1], ",")
		spellings = append(spellings, parts[0], event, parts[0]+"/"+parts[1]+"/")
	}
	return spellings
}
