// Goroutines whose stacks move while a function fills a buffer on them. Each prints "fill ID TEXT".
package main

import (
	"fmt"
	"runtime"
	"strconv"
	"sync"
)

//go:noinline
func grow(depth int) int {
	var pad [256]byte
	pad[depth%len(pad)] = 1
	if depth == 0 {
		runtime.Gosched()
		return 0
	}
	return grow(depth-1) + int(pad[0])
}

//go:noinline
func fill(id int, buf []byte, total *int) int {
	grow(200)
	*total = id * 2
	return copy(buf, "item "+strconv.Itoa(id))
}

func main() {
	var group sync.WaitGroup
	for id := 0; id < 8; id++ {
		group.Add(1)
		go func(id int) {
			defer group.Done()
			var buf [32]byte
			var total int
			n := fill(id, buf[:], &total)
			fmt.Println("main.fill", total, string(buf[:n]))
		}(id)
	}
	group.Wait()
}
