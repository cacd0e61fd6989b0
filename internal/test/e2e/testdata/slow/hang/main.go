// Command hang has one call that never ends, and one that a panic ends at once.
package main

import (
	"fmt"
	"time"
)

//go:noinline
func handle(panics bool) int {
	if panics {
		panic("cancelled")
	}
	time.Sleep(time.Hour)
	return 1
}

func main() {
	go func() {
		defer func() {
			_ = recover()
		}()
		handle(true)
	}()
	go handle(false)
	fmt.Println("ready")
	time.Sleep(2 * time.Second)
}
