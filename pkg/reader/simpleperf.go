package reader

import (
	"fmt"
	"strings"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// simpleperfMetaInfo is simpleperf's feature of NUL-ended keys and values.
const simpleperfMetaInfo = 129

// nameSimpleperfEvents names the events whose attrs do not say what they are.
// simpleperf writes no EVENT_DESC, but a line of name, type and config for each.
func nameSimpleperfEvents(s *perfdata.Session) {
	_, list, _ := strings.Cut("\x00"+string(s.Features[simpleperfMetaInfo]), "\x00event_type_info\x00")
	list, _, _ = strings.Cut(list, "\x00")
	lines := strings.SplitN(list, "\n", len(s.Events)+1)
	for i := range min(len(lines), len(s.Events)) {
		e := &s.Events[i]
		name, ok := strings.CutSuffix(lines[i], fmt.Sprintf(",%d,%d", e.Attr.Type, e.Attr.Config))
		if ok && e.Attr.Type > perfdata.PMUSoftware {
			e.Name = name
		}
	}
}
