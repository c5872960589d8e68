package perfdata

import (
	"slices"

	"github.com/perfpipe/perfpipe/internal/codec"
)

// An IDEntry says where an event id was opened. CPU and TID are -1 for "any".
type IDEntry struct {
	ID, Ring uint64
	CPU, TID int64
	// MachinePID is the hypervisor's pid when the id's records are a guest's.
	MachinePID, VCPU int64
}

const (
	idEntrySize      = 32
	idEntryGuestSize = 16
)

// IDIndex decodes an ID_INDEX record.
func (r Record) IDIndex() []IDEntry {
	c := r.body()
	n := c.U64()
	first := codec.Cursor{Rest: c.Array(n, idEntrySize)}
	second := codec.Cursor{Rest: c.Array(n, idEntryGuestSize)} // known only by the record's size
	entries := make([]IDEntry, len(first.Rest)/idEntrySize)
	for i := range entries {
		entries[i] = IDEntry{
			ID: first.U64(), Ring: first.U64(), CPU: int64(first.U64()), TID: int64(first.U64()),
			MachinePID: int64(second.U64()), VCPU: int64(second.U64()),
		}
	}
	return entries
}

// IDIndexRecords encodes entries in as many ID_INDEX records as they need.
func IDIndexRecords(entries []IDEntry) []Record {
	guests := slices.ContainsFunc(entries, func(e IDEntry) bool { return e.MachinePID != 0 })
	var records []Record
	for part := range slices.Chunk(entries, (MaxRecordSize-HeaderSize-8)/(idEntrySize+idEntryGuestSize)) {
		b := codec.AppendWords(nil, uint64(len(part)))
		for _, e := range part {
			b = codec.AppendWords(b, e.ID, e.Ring, uint64(e.CPU), uint64(e.TID))
		}
		for i := 0; guests && i < len(part); i++ {
			b = codec.AppendWords(b, uint64(part[i].MachinePID), uint64(part[i].VCPU))
		}
		records = append(records, NewRecord(TypeIDIndex, 0, b))
	}
	return records
}
