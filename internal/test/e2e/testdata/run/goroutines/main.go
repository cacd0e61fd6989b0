// Calls that grow their stacks, and calls that sleep and may wake on another thread.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

//go:noinline
func recurse(depth int) int {
	var frame [32]int
	frame[depth%32] = 1
	if depth > 1 {
		return recurse(depth-1) + frame[depth%32]
	}
	return 1
}

//go:noinline
func wander(id int) int {
	time.Sleep(time.Millisecond)
	runtime.Gosched()
	return 2 * id
}

func main() {
	var total atomic.Int64
	var wg sync.WaitGroup
	for g := range 20 {
		wg.Go(func() {
			for i := range 10 {
				total.Add(int64(wander(10*g + i)))
			}
			runtime.LockOSThread() // its thread ends with it, so others must move
		})
	}
	wg.Go(func() { total.Add(int64(recurse(1000))) })
	wg.Wait()
	fmt.Print(total.Load())
}
