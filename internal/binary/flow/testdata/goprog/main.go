// Goprog makes a known number of calls while its stacks grow and its goroutines are preempted.
package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"runtime"
	"sync"
)

//go:noinline
func descend(n int) int {
	if n == 0 {
		return 0
	}
	return descend(n-1) + 1
}

//go:noinline
func wide(n int) int {
	var frame [20000]byte
	frame[n] = 1
	return int(frame[n/2]) + descend(0)
}

//go:noinline
func recovers(p *int) (n int) {
	defer func() { _ = recover() }()
	return faults(p)
}

//go:noinline
func faults(p *int) int {
	if *p > 3 {
		return 1
	}
	return *p * 2
}

//go:noinline
func choose(n int) int {
	switch n {
	case 0:
		return 11
	case 1:
		return n * 7
	case 2:
		return 5
	case 3:
		return n << 9
	case 4:
		return 17
	case 5:
		return n ^ 3
	case 6:
		return 90
	case 7:
		return n - 40
	}
	return -1
}

func main() {
	var group sync.WaitGroup
	results := make([]int, 4)
	for g := range results {
		group.Add(1)
		go func(g int) {
			defer group.Done()
			results[g] = descend(199)
			runtime.Gosched()
			results[g] += wide(g) + recovers(nil) + recovers(&g)
			for n := 0; n < 10; n++ {
				results[g] += choose(n)
			}
		}(g)
	}
	group.Wait()
	text, _ := json.Marshal(results)
	fmt.Println(regexp.MustCompile(`\d+`).FindAllString(string(text), -1))
}
