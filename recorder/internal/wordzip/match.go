package wordzip

import "math/bits"

const (
	word      = 8
	tableBits = 13
)

// A sequence is some literal bytes, then a copy of length bytes from offset bytes back.
type sequence struct{ literals, length, offset uint32 }

type matcher struct {
	// table has where each pair of words was last seen, counted in words. It is
	// never cleared, and its numbers may wrap: a candidate is checked before use.
	table     [1 << tableBits]uint16
	literals  []byte
	sequences []sequence
}

// match parses src[start:]. Its results live until the next call.
func (m *matcher) match(src []byte, start int) ([]byte, []sequence) {
	if m.literals == nil {
		m.literals, m.sequences = make([]byte, 0, maxBlock), make([]sequence, 0, maxBlock/word)
	}
	literals, sequences := m.literals, m.sequences
	offset, done := word, start
	for at := max(start, word); at+2*word <= len(src); {
		first, second := le.Uint64(src[at:]), le.Uint64(src[at+word:])
		slot := &m.table[(first*0x9e3779b97f4a7c15+second)*0xc2b2ae3d27d4eb4f>>(64-tableBits)]
		seen := int(*slot) * word
		*slot = uint16(at / word)
		if le.Uint64(src[at-offset:]) != first {
			if seen >= at || le.Uint64(src[seen:]) != first {
				at += word
				continue
			}
			offset = at - seen
		}
		from, to := at, at+word+common(src[at+word:], src[at+word-offset:])
		if at-offset >= word { // the upper bytes of the word before often match
			from -= min(bits.LeadingZeros64(differ(src[at-word:], src[at-offset-word:]))/8, at-done)
		}
		literals = append(literals, src[done:from]...)
		sequences = append(sequences, sequence{uint32(from - done), uint32(to - from), uint32(offset)})
		done, at = to, (to+word-1)&^(word-1)
	}
	return append(literals, src[done:]...), sequences
}

func differ(a, b []byte) uint64 { return le.Uint64(a) ^ le.Uint64(b) }

// common returns how many bytes at the start of a are also at that of b, which
// is longer, ignoring a last incomplete word.
func common(a, b []byte) (n int) {
	for ; n+4*word <= len(a); n += 4 * word {
		x, y := (*[4 * word]byte)(a[n:]), (*[4 * word]byte)(b[n:])
		if differ(x[:], y[:])|differ(x[word:], y[word:])|differ(x[2*word:], y[2*word:])|differ(x[3*word:], y[3*word:]) != 0 {
			break
		}
	}
	for ; n+word <= len(a); n += word {
		if diff := differ(a[n:], b[n:]); diff != 0 {
			return n + bits.TrailingZeros64(diff)/8
		}
	}
	return n
}
