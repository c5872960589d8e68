package reader

// The limits on what an input may claim. docs/damage.md lists them.
const (
	// maxHeaderBytes is for a recording's attrs, ids and features together.
	maxHeaderBytes = 256 << 20
	// maxIDs is above the number of descriptors that a recorder can open.
	maxIDs = 1 << 22
	// maxLateEvents is for events that are added among the records. Each makes
	// every stage build a new decoder.
	maxLateEvents = 1 << 8
	// maxAmongHeader is for the other records between those of a pipe's header.
	// Past it, what follows counts as added after the header.
	maxAmongHeader = 1 << 20
	// maxStreams is far above any machine's number of CPUs.
	maxStreams = 1 << 16

	// maxPayload is for one AUXTRACE or TRACING_DATA payload.
	maxPayload = 1 << 30
	// maxExpanded is for what a few compressed bytes may stand for: one
	// payload, or all the bytes of a stream that are no records.
	maxExpanded = 64 << 20
	// maxRatio is how far a whole file's compression may expand, once it has
	// passed maxExpanded. Real recordings stay below a few hundred.
	maxRatio = 1000
	// maxWindow is what zstd's highest level asks for.
	maxWindow = 128 << 20

	// maxPreamble is for text before a recording's header.
	maxPreamble = 64 << 10
)
