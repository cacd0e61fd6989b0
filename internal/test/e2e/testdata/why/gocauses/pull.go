//go:build go1.23

package main

import "iter"

func init() { pull = pullOne }

//go:noinline
func pullOne() {
	next, stop := iter.Pull(func(yield func(int) bool) {
		backoff()
		yield(1)
	})
	defer stop()
	next()
}
