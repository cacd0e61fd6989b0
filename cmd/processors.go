package cmd

import "runtime"

// leastProcessors is one each for the reader of stacks and for their consumer, and two for the runtime's own threads.
const leastProcessors = 4

// spareProcessors lets the reader of stacks run as soon as the kernel wakes it. On a small machine it would
// otherwise wait for a thread that holds the last of Go's processors while that thread itself waits for a CPU.
func spareProcessors() {
	if runtime.GOMAXPROCS(0) < leastProcessors {
		runtime.GOMAXPROCS(leastProcessors)
	}
}
