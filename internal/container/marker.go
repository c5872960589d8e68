package container

import "github.com/perfpipe/perfpipe/pkg/perfdata"

// The markers that a tool puts among the records. Their bytes are shared, and never changed.
var (
	FinishedInit  = perfdata.NewRecord(perfdata.TypeFinishedInit, 0, nil)
	FinishedRound = perfdata.NewRecord(perfdata.TypeFinishedRound, 0, nil)
)

// IsMarker reports whether t is FINISHED_INIT or FINISHED_ROUND.
func IsMarker(t perfdata.Type) bool {
	return t == perfdata.TypeFinishedInit || t == perfdata.TypeFinishedRound
}
