package inject

import (
	"encoding/hex"
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	// A comma ends an entry only if another follows, since a path may hold one.
	knownSeparator = regexp.MustCompile(`,\s*((?:0[xX])?[[:xdigit:]]{8,}\s|[^\s,]+\s+[/\[]|$)`)
	endsInID       = regexp.MustCompile(`[\s,;=][[:xdigit:]]{8,}$`)
	knownEntry     = regexp.MustCompile(`^(?:0[xX])?([[:xdigit:]]+)[\s\p{Zs}]+([/\[].*)$`)
)

// ReadKnownBuildIDs adds to known the entries of a list in perf's form,
// "ID PATH,ID PATH". For file://NAME it reads that file, which may have an
// entry on each line, as perf buildid-list prints them.
func ReadKnownBuildIDs(list string, known map[string]string) error {
	name, inFile := strings.CutPrefix(list, "file://")
	if !inFile {
		return parseKnownBuildIDs(list, known)
	}
	text, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err == nil {
		err = parseKnownBuildIDs(string(text), known)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func parseKnownBuildIDs(text string, known map[string]string) error {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x1a", "").Replace(text)
	for n, line := range strings.Split(text, "\n") {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for entry := range strings.SplitSeq(knownSeparator.ReplaceAllString(line, "\n$1"), "\n") {
			if err := addKnownBuildID(strings.TrimSpace(entry), known); err != nil {
				return fmt.Errorf("line %d: %w", n+1, err)
			}
		}
	}
	return nil
}

func addKnownBuildID(entry string, known map[string]string) error {
	// perf buildid-list prints a path alone for a file that has no id.
	if entry == "" || (entry[0] == '/' || entry[0] == '[') && !endsInID.MatchString(entry) {
		return nil
	}
	m := knownEntry.FindStringSubmatch(entry)
	if m == nil {
		return fmt.Errorf("%q is not a build-id in hex, a space and an absolute path", entry)
	}
	id, path := strings.ToLower(m[1]), m[2]
	if raw, err := hex.DecodeString(id); err != nil || len(raw) < 4 {
		return fmt.Errorf("%q is not a build-id: it needs an even number of hex digits, at least 8 and usually 40", id)
	}
	if other, ok := known[path]; ok && other != id {
		return fmt.Errorf("%s is given two build-ids, %s and %s", path, other, id)
	}
	known[path] = id
	return nil
}
