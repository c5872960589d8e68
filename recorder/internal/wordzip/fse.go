package wordzip

import "math/bits"

const (
	tableLog   = 8 // the most that offsets may have
	states     = 1 << tableLog
	maxSymbols = 64
)

// A bitWriter holds up to 56 bits between flushes.
type bitWriter struct {
	out  []byte
	bits uint64
	n    uint8
}

// put writes the lowest n bits of value.
func (w *bitWriter) put(value uint32, n uint8) {
	w.bits |= uint64(value&(1<<(n&31)-1)) << (w.n & 63)
	w.n += n
}

func (w *bitWriter) flush() {
	w.out = le.AppendUint64(w.out, w.bits)[:len(w.out)+int(w.n/8)]
	w.bits, w.n = w.bits>>(w.n&56), w.n%8
}

func (w *bitWriter) close() []byte {
	w.n += 7
	w.flush()
	return w.out
}

// A table is a finite state entropy code. States run from states to twice that.
type table struct {
	counts  [maxSymbols]uint32 // of the symbols to come; build clears it
	targets [states]uint16     // each symbol's states in turn
	symbols [maxSymbols]struct {
		start uint32 // in targets, less the number of its states
		bits  uint32 // added to a state, it gives in the upper half how many bits go out
	}
}

// build fits the code to counts, and appends its description.
func (t *table) build(dst []byte) []byte {
	shares := t.normalize()
	var owners [states]uint8
	var next [maxSymbols]uint32
	var position, total uint32
	for symbol, share := range shares {
		if share == 0 {
			continue
		}
		most := uint32(tableLog + 1 - max(bits.Len32(share-1), 1))
		t.symbols[symbol].start, t.symbols[symbol].bits = total-share, most<<16-share<<most
		next[symbol], total = total, total+share
		for range share {
			owners[position], position = uint8(symbol), (position+states/2+states/8+3)%states
		}
	}
	for state, symbol := range owners {
		t.targets[next[symbol]] = uint16(states + state)
		next[symbol]++
	}
	return describe(dst, shares[:])
}

// normalize shares out the states, at least one to each symbol that occurs.
func (t *table) normalize() (shares [maxSymbols]uint32) {
	t.counts[0]++ // a code needs two symbols
	t.counts[1]++
	var total, kinds uint32
	commonest := 0
	for symbol, count := range t.counts {
		if total, kinds = total+count, kinds+min(count, 1); count > t.counts[commonest] {
			commonest = symbol
		}
	}
	left := uint32(states)
	for symbol, count := range t.counts {
		shares[symbol] = min(count, 1) + count*(states-kinds)/total
		left -= shares[symbol]
	}
	shares[commonest] += left
	clear(t.counts[:])
	return shares
}

// describe writes an FSE_Table_Description.
func describe(dst []byte, shares []uint32) []byte {
	w := bitWriter{out: dst}
	w.put(tableLog-5, 4)
	for largest := uint32(states + 1); largest > 1; w.flush() {
		share := shares[0]
		value, width := share+1, uint8(bits.Len32(largest))
		if spare := 1<<width - 1 - largest; value < spare {
			width--
		} else if value >= 1<<(width-1) {
			value += spare
		}
		w.put(value, width)
		largest, shares = largest-share, shares[1:]
		for run := uint32(3); share == 0 && run == 3; w.put(run, 2) { // of further zeros
			for run = 0; run < 3 && shares[0] == 0; run++ {
				shares = shares[1:]
			}
			w.flush()
		}
	}
	return w.close()
}

// first returns a state that stands for symbol.
func (t *table) first(symbol uint8) uint32 { return t.next(new(bitWriter), states, symbol) }

// next moves to a state that stands for symbol, and writes the way back.
func (t *table) next(w *bitWriter, state uint32, symbol uint8) uint32 {
	s := t.symbols[symbol%maxSymbols]
	n := uint8((state + s.bits) >> 16)
	w.put(state, n)
	return uint32(t.targets[uint8(state>>(n&31)+s.start)])
}
