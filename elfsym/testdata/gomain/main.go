// Calls each function a known number of times. It must build with Go 1.19.
package main

import (
	"os"
	"runtime"
)

var sink int

type cart struct{ items, price, tax, discount, weight int }

//go:noinline
func (c *cart) add(n int) { c.items += n }

//go:noinline
func (c cart) total() int { return c.items * c.price }

//go:noinline
func twice[N int | float64](n N) N { return n + n }

// The name of a C compiler's suffix means nothing in Go.
//
//go:noinline
func cold() { sink++ }

//go:noinline
func descend(depth int) int {
	var frame [64]int
	if depth == 1 {
		return sink
	}
	frame[depth%64] = descend(depth - 1)
	return frame[sink%64]
}

var (
	totaller interface{ total() int } = &cart{}
	doubler                           = twice[int]
)

func main() {
	c := &cart{}
	for i := 0; i < 5; i++ {
		c.add(i)
		sink += c.total() + totaller.total()
		sink += twice(i) + int(twice(1.5)) + doubler(i)
		cold()
	}
	sink += descend(1000)
	runtime.KeepAlive(os.Args)
}
