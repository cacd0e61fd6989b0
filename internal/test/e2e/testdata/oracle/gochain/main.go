// Command gochain reaches leaf through an inlined call and recursion, on the main goroutine and on another.
package main

var sink int

//go:noinline
func leaf(n int) {
	sink += n
}

func inner(n int) {
	leaf(n)
	sink++
}

//go:noinline
func descend(n int) {
	if n > 0 {
		descend(n - 1)
	} else {
		inner(n)
	}
	sink++
}

var done = make(chan bool)

func worker() {
	descend(1)
	done <- true
}

func main() {
	descend(12)
	go worker()
	<-done
}
