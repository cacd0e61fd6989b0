// Command gosmall has a function that is both inlined and called through a pointer.
package main

import "os"

func both(n int) int { return n*n + 1 }

//go:noinline
func never(n int) int { return n + 2 }

var pointer = both

func main() { os.Exit(both(len(os.Args)) + pointer(1) + never(2)) }
