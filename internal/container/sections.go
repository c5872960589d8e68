package container

import (
	"maps"

	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// Sections returns every feature section as a file stores it.
func Sections(s *perfdata.Session) map[perfdata.Feature][]byte {
	sections := map[perfdata.Feature][]byte{}
	maps.Copy(sections, s.Features)
	if len(s.BuildIDs) > 0 {
		sections[perfdata.FeatureBuildID] = buildIDTable(s)
	}
	if len(s.Events) > 0 {
		sections[perfdata.FeatureEventDesc] = eventDesc(s)
	}
	return sections
}

// AttrSize returns the one size in which all of the session's attrs are written.
func AttrSize(s *perfdata.Session) int {
	size := new(perfdata.Attr).Size()
	for i := range s.Events {
		size = max(size, s.Events[i].Attr.Size())
	}
	return size
}

func eventDesc(s *perfdata.Session) []byte {
	size := AttrSize(s)
	b := codec.AppendPair(nil, int32(len(s.Events)), int32(size))
	for i, e := range s.Events {
		b = le.AppendUint32(e.Attr.Append(b, size), uint32(len(e.IDs)))
		b = codec.AppendWords(codec.AppendText(b, s.EventName(i)), e.IDs...)
	}
	return b
}

func buildIDTable(s *perfdata.Session) []byte {
	var table []byte
	for _, b := range s.BuildIDs {
		entry := b.Record()
		le.PutUint32(entry, 0) // in the table the type is unused
		table = append(table, entry...)
	}
	return table
}
