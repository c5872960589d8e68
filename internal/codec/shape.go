package codec

import "slices"

// Walk steps over data described by shape, and with swap turns its
// numbers from big-endian to little-endian on the way. In a shape:
//
//	1 2 4 8  a number of that many bytes
//	s        a u32 length, then that many bytes
//	t        the same, as text that a NUL ends
//	m        a u64 count of bits, then the u64 words that hold them
//	p        one BPF_PROG_INFO entry
//	(…)      as many of these as the number before says
//	*        u64 numbers up to the end
func (c *Cursor) Walk(shape string, swap bool) {
	var last uint64
	for i := 0; i < len(shape) && !c.Short; i++ {
		switch code := shape[i]; code {
		case 's':
			c.Bytes(c.Number(4, swap))
		case 't':
			ended := slices.Contains(c.Bytes(c.Number(4, swap)), 0)
			c.Short = c.Short || !ended
		case 'm':
			for n := (c.Number(8, swap) + 63) / 64; n > 0 && !c.Short; n-- {
				c.Number(8, swap)
			}
		case 'p':
			size := c.Number(4, swap) + c.Number(4, swap)
			c.Number(8, swap)
			c.Bytes(size)
		case '*':
			for len(c.Rest) >= 8 {
				c.Number(8, swap)
			}
		case '(':
			end := closingParen(shape, i)
			for ; last > 0 && !c.Short; last-- {
				c.Walk(shape[i+1:end], swap)
			}
			i = end
		default:
			last = c.Number(uint64(code-'0'), swap)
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

// Number reads a number of size bytes, which swap first reverses in place.
func (c *Cursor) Number(size uint64, swap bool) uint64 {
	b := c.Bytes(size)
	if swap {
		slices.Reverse(b)
	}
	var word [8]byte
	copy(word[:], b)
	return le.Uint64(word[:])
}

// CPUMap steps over a list, a mask or a range of CPUs, like Walk.
func (c *Cursor) CPUMap(swap bool) {
	switch c.Number(2, swap) {
	case CPUList:
		c.Walk("2(2)", swap)
	case CPUMask:
		n, size := c.Number(2, swap), c.Number(2, swap)
		if size == 8 {
			c.Bytes(4)
		}
		for c.Short = c.Short || size != 4 && size != 8; n > 0 && !c.Short; n-- {
			c.Number(size, swap)
		}
	case CPURange:
		c.Walk("1122", swap)
	}
}
