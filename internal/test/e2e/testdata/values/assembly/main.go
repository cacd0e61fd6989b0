// Command assembly calls functions that take their arguments on the stack.
package main

func sum(a, b int) int

//go:noinline
func clip(s string, n int) (string, bool) { return s[:n], n > 1 }

func main() {
	s, long := clip("abcdef"[:4], 2)
	println(s, long, sum(3333, 4444))
}
