// Calls a C function three times and a Go function five times.
package main

// __attribute__((noinline)) int in_c(int n) { return n + 1; }
import "C"

var sink int

//go:noinline
func inGo(n int) { sink += n }

func main() {
	for i := 0; i < 3; i++ {
		sink += int(C.in_c(C.int(i)))
	}
	for i := 0; i < 5; i++ {
		inGo(i)
	}
}
