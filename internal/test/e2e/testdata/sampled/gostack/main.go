// Command gostack calls leaf in a goroutine, through a function that is inlined.
package main

var calls int

//go:noinline
func leaf() { calls++ }

func folded() { leaf() }

//go:noinline
func worker(done chan bool) {
	folded()
	done <- true
}

func main() {
	done := make(chan bool)
	go worker(done)
	<-done
}
