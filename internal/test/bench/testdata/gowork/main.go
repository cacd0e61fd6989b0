// Usage: gowork CALLS 1 REPORT, as for work.c.
package main

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

//go:noinline
func work(n int, s string) int { return pick(n, s) + n }

//go:noinline
func pick(n int, s string) int { return int(s[n&3]) }

func main() {
	calls, _ := strconv.Atoi(os.Args[1])
	start := time.Now()
	for n := range calls {
		work(n, "hello, world")
	}
	each := float64(time.Since(start)) / float64(calls)
	if os.WriteFile(os.Args[3], fmt.Appendf(nil, "%f 0\n", each), 0o600) != nil {
		os.Exit(1)
	}
}
