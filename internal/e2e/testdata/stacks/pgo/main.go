// A program with one hot call, to a function that is too large to be inlined without a profile.
package main

var table [64]uint64

//go:noinline
func rare(x uint64) uint64 { return x + table[0] }

// mix has a frame, as it makes a call. A chain of frame pointers misses the caller of a function that has none.
func mix(x uint64) uint64 {
	if x == 42 {
		x = rare(x)
	}
	for i := range uint64(8) {
		x ^= x<<13 + table[i]
		x ^= x>>7 + table[x%64]
		x ^= x<<17 + i
	}
	return x
}

func main() {
	x := uint64(1)
	for range 5_000_000 {
		x = mix(x)
	}
	println(x)
}
