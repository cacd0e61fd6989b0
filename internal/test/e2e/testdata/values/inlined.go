// Prints how often it calls each function that gets inlined.
package main

import (
	"fmt"
	"os"
)

var sink int

func in_branches(n, scale int) int {
	if n&1 != 0 {
		sink = scale * 7
	} else {
		sink++
	}
	return n + scale
}

func in_loops(n int) int {
	for i := 0; i < n%4; i++ {
		sink += i
	}
	return n
}

func in_nests(n int) int { return in_branches(n, sink) + in_loops(n) }

func main() {
	rounds, total := 49+len(os.Args), 0
	for i := range rounds {
		total += in_nests(i) + in_branches(i, rounds)
	}
	sink = total
	fmt.Printf(`{"main.in_branches":%d,"main.in_loops":%d,"main.in_nests":%d}`+"\n", 2*rounds, rounds, rounds)
}
