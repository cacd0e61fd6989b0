// The Go program of the recordings beside it.
package main

//go:noinline
func split(n int) (int, bool) { return n / 2, n%2 == 0 }

func main() {
	done := make(chan bool)
	for n := range 3 {
		go func() {
			_, even := split(n)
			done <- even
		}()
		<-done
	}
}
