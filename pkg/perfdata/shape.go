package perfdata

import "slices"

// walkShape steps over data described by shape, and with swap turns its
// numbers from big-endian to little-endian on the way. In a shape:
//
//	1 2 4 8  a number of that many bytes
//	s        a u32 length, then that many bytes
//	m        a u64 count of bits, then the u64 words that hold them
//	p        one BPF_PROG_INFO entry
//	(…)      as many of these as the number before says
//	*        u64 numbers up to the end
func (c *cursor) walkShape(shape string, swap bool) {
	var last uint64
	for i := 0; i < len(shape) && !c.short; i++ {
		switch code := shape[i]; code {
		case 's':
			c.bytes(c.number(4, swap))
		case 'm':
			for n := (c.number(8, swap) + 63) / 64; n > 0 && !c.short; n-- {
				c.number(8, swap)
			}
		case 'p':
			size := c.number(4, swap) + c.number(4, swap)
			c.number(8, swap)
			c.bytes(size)
		case '*':
			for len(c.b) >= 8 {
				c.number(8, swap)
			}
		case '(':
			end := closingParen(shape, i)
			for ; last > 0 && !c.short; last-- {
				c.walkShape(shape[i+1:end], swap)
			}
			i = end
		default:
			last = c.number(uint64(code-'0'), swap)
		}
	}
}

func closingParen(shape string, open int) int {
	depth := 0
	for i := open; ; i++ {
		switch shape[i] {
		case '(':
			depth++
		case ')':
			if depth--; depth == 0 {
				return i
			}
		}
	}
}

func (c *cursor) number(size uint64, swap bool) uint64 {
	b := c.bytes(size)
	if swap {
		slices.Reverse(b)
	}
	var word [8]byte
	copy(word[:], b)
	return le.Uint64(word[:])
}
