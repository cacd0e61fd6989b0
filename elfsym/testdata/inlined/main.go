// Every function but main is small enough to be inlined.
package main

import "os"

type counter struct{ total int }

var shared counter

func (c *counter) add(n int) { c.total += n }

func small(n int) int { return n*n + 1 }

func double[N int | float64](n N) N { return n + n }

func main() {
	shared.add(small(len(os.Args)))
	os.Exit(double(shared.total))
}
