package wordzip

import "math/bits"

// A lengthCode splits a length into a symbol and some extra bits.
type lengthCode struct {
	extra  [maxSymbols]uint8 // by symbol
	symbol [128]uint8        // of the short lengths; longer ones have a symbol for each power of two
}

// newLengthCode takes how many symbols have no extra bits, and those of the rest.
func newLengthCode(plain int, extra ...uint8) *lengthCode {
	c := new(lengthCode)
	copy(c.extra[plain:], extra)
	for symbol, length := 0, 0; length < len(c.symbol); symbol++ {
		for range 1 << c.extra[symbol] {
			c.symbol[length] = uint8(symbol)
			length++
		}
	}
	return c
}

func (c *lengthCode) of(length uint32) uint8 {
	if length < uint32(len(c.symbol)) {
		return c.symbol[length]
	}
	return c.symbol[len(c.symbol)-1] + uint8(bits.Len32(length/uint32(len(c.symbol))))
}

// The format's codes. Each symbol's lengths start at a multiple of their number,
// so the extra bits are a length's lowest.
var (
	literalsCode = newLengthCode(16, 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)
	lengthsCode  = newLengthCode(32, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)
)

const minMatch = 3

// A sequenceCoder writes a block's Sequences_Section.
type sequenceCoder struct {
	recent                     [2]uint32 // offsets, as the decoder remembers them
	literals, offsets, lengths table
}

// offsetValue uses the short codes of the last two offsets.
func (c *sequenceCoder) offsetValue(s sequence) uint32 {
	if s.offset == c.recent[0] && s.literals > 0 {
		return 1
	}
	value := s.offset + 3
	if s.offset == c.recent[1] {
		value = 1 + min(s.literals, 1)
	}
	c.recent = [2]uint32{s.offset, c.recent[0]}
	return value
}

func offsetSymbol(value uint32) uint8 { return uint8(bits.Len32(value) - 1) }

// append overwrites sequences.
func (c *sequenceCoder) append(dst []byte, sequences []sequence) []byte {
	n := len(sequences) // at most one for each word, and so below the three-byte form
	if n == 0 {
		return append(dst, 0)
	}
	for i := range sequences {
		s := &sequences[i]
		s.offset, s.length = c.offsetValue(*s), s.length-minMatch
		c.literals.counts[literalsCode.of(s.literals)]++
		c.offsets.counts[offsetSymbol(s.offset)]++
		c.lengths.counts[lengthsCode.of(s.length)]++
	}
	if n >= 0x80 {
		dst = append(dst, byte(0x80|n>>8))
	}
	const ownTables = 2<<6 | 2<<4 | 2<<2
	w := bitWriter{out: c.lengths.build(c.offsets.build(c.literals.build(append(dst, byte(n), ownTables))))}
	// The decoder reads the bits backward, so the last sequence goes first.
	var literals, offsets, lengths uint32
	for i := n - 1; i >= 0; i-- {
		s := sequences[i]
		l, o, m := literalsCode.of(s.literals), offsetSymbol(s.offset), lengthsCode.of(s.length)
		if i == n-1 {
			literals, offsets, lengths = c.literals.first(l), c.offsets.first(o), c.lengths.first(m)
		} else {
			offsets, lengths, literals = c.offsets.next(&w, offsets, o), c.lengths.next(&w, lengths, m), c.literals.next(&w, literals, l)
		}
		w.put(s.literals, literalsCode.extra[l])
		w.flush()
		w.put(s.length, lengthsCode.extra[m])
		w.put(s.offset, o)
		w.flush()
	}
	w.put(lengths, tableLog)
	w.put(offsets, tableLog)
	w.put(literals, tableLog)
	w.put(1, 1)
	return w.close()
}
