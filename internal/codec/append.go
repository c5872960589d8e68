package codec

// Align rounds n up to a multiple of to.
func Align(n, to int) int { return (n + to - 1) / to * to }

// appendPadded appends s, a NUL, and zeros up to a multiple of to bytes.
func appendPadded(b []byte, s string, to int) []byte {
	return append(append(b, s...), make([]byte, Align(len(s)+1, to)-len(s))...)
}

// AppendText appends a feature section's string.
func AppendText(b []byte, s string) []byte {
	return appendPadded(le.AppendUint32(b, uint32(Align(len(s)+1, 64))), s, 64)
}

// AppendPair appends two s32.
func AppendPair(b []byte, first, second int32) []byte {
	return le.AppendUint32(le.AppendUint32(b, uint32(first)), uint32(second))
}

// AppendWords appends each word as a u64.
func AppendWords(b []byte, words ...uint64) []byte {
	for _, w := range words {
		b = le.AppendUint64(b, w)
	}
	return b
}

// maxNameLen keeps a record with a name and a trailer within MaxRecordSize.
const maxNameLen = 1 << 15

// AppendName appends the name or path that ends a record.
func AppendName(b []byte, name string) []byte {
	return appendPadded(b, name[:min(len(name), maxNameLen)], 8)
}

// SetSize makes a record's header state its length.
func SetSize(record []byte) { le.PutUint16(record[6:], uint16(len(record))) }
