package perfdata

// A Timed is a record with the time that orders it. Time is 0 for a record
// that takes effect when it is read: the tool's own, and synthesized sideband.
type Timed struct {
	Time   uint64
	Record Record
}

// A Batch is a run of records from one stream, with the storage they borrow.
// Whoever fills a batch reuses, and if need be grows or swaps, both slices.
type Batch struct {
	Records []Timed
	Data    []byte
}

// Order is the promise that a stream makes about the times of its records.
type Order uint8

const (
	// OrderRing is one ring buffer's: sorted, but for records that an
	// interrupt wrote ahead of a slightly older one.
	OrderRing Order = iota
	// OrderRounds means that no record after a FINISHED_ROUND is older than
	// the newest one before the previous FINISHED_ROUND.
	OrderRounds
	// OrderLive is OrderRounds for a stream that may be read as it is written.
	OrderLive
	// OrderNone promises nothing.
	OrderNone
)
