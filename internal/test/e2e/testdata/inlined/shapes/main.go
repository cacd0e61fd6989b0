// As shapes.c. Built with the tag tally, the program prints the name of each call.
package main

import "os"

var (
	sink, total int
	cells       [64]int
)

//go:noinline
func effect(x int) { sink = x }

//go:noinline
func ready() bool {
	sink++
	return sink%5 == 0
}

//go:noinline
func called(name string) { os.Stdout.WriteString("main." + name + "\n") }

func plainCall(x int) {
	if tally {
		called("plainCall")
	}
	effect(x)
}

//go:noinline
func hostPlainCall(x int) {
	plainCall(x)
	plainCall(x + 1)
	sink = cells[x]
}

func ownScan(s string) (n int) {
	if tally {
		called("ownScan")
	}
	for s[n] != '.' {
		n++
	}
	return n
}

//go:noinline
func hostOwnScan(s string) int {
	effect(1)
	return ownScan(s)
}

func looped(x int) {
	if tally {
		called("looped")
	}
	effect(x)
}

//go:noinline
func hostLooped(n int) {
	for i := range n {
		looped(i)
	}
}

func merged() {
	if tally {
		called("merged")
	}
	total++
}

//go:noinline
func hostMerged() {
	merged()
	merged()
}

func selected(x int) int {
	if tally {
		called("selected")
	}
	return x + 9
}

//go:noinline
func hostSelected(x, y int) int {
	if x&1 == 1 {
		y = selected(y)
	}
	return y
}

func sunk(x int) int {
	if tally {
		called("sunk")
	}
	return x * 77
}

//go:noinline
func hostSunk(x int) {
	y := sunk(x)
	if x&1 == 1 {
		effect(y)
	}
}

func skipped(ok bool) {
	if tally {
		called("skipped")
	}
	if ok {
		effect(2)
	}
}

//go:noinline
func hostSkipped(x int) { skipped(x&1 == 1 && ready()) }

func main() {
	for x := range 10 {
		hostPlainCall(x)
		effect(hostOwnScan("alpha.") + hostSelected(x, x))
		hostLooped(x)
		hostMerged()
		hostSunk(x)
		hostSkipped(x)
	}
}
