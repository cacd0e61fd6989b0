// Each of 8 goroutines makes 10 spans and 10 calls of parse, half of which panic. Each of those calls leaf once.
package main

import (
	"runtime"
	"sync"
)

//go:noinline
func leaf(n int) int { return n + 1 }

//go:noinline
func begin(id int) int { return id }

//go:noinline
func end(id int) int { return id }

// deep reaches leaf further down the stack than parse does, and makes the stack grow.
//
//go:noinline
func deep(levels int) int {
	var room [256]int
	if levels > 0 {
		room[levels] = deep(levels - 1)
		return room[1]
	}
	return leaf(0)
}

//go:noinline
func parse(fails bool) {
	runtime.Gosched()
	leaf(1)
	if fails {
		panic("failed")
	}
}

//go:noinline
func try(fails bool) {
	defer func() { _ = recover() }()
	parse(fails)
}

func main() {
	var all sync.WaitGroup
	for id := range 8 {
		all.Go(func() {
			for i := range 10 {
				begin(id)
				try(i%2 == 1)
				deep(i)
				end(id)
			}
		})
	}
	all.Wait()
}
