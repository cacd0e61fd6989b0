// Like throws.cc, with panics. The second call recovers from one of its own first, and the third faults.
package main

import (
	"fmt"
	"time"
)

var (
	least   time.Duration
	nowhere *int
)

//go:noinline
func failAndRecover() {
	defer func() { _ = recover() }()
	panic("failed")
}

//go:noinline
func handle(kind int) int {
	entered := time.Now()
	if kind == 1 {
		failAndRecover()
	}
	time.Sleep(20 * time.Millisecond)
	least = time.Since(entered)
	if kind == 2 {
		return *nowhere
	}
	panic("failed")
}

func serve(kind int) {
	before := time.Now()
	defer func() {
		fmt.Println(kind, int64(least), int64(time.Since(before)))
		time.Sleep(160 * time.Millisecond)
		_ = recover()
	}()
	handle(kind)
}

func main() {
	for kind := range 3 {
		serve(kind)
	}
}
