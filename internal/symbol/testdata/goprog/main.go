package main

import "os"

var sink int

func inner(n int) {
	sink += n * n
}

func middle(n int) {
	inner(n + 1)
}

//go:noinline
func outer[T ~int](n T) {
	for i := range int(n) {
		middle(i)
	}
}

func main() { outer(len(os.Args)) }
