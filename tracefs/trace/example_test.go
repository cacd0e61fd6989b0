package trace_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/uprobe/uprobe/tracefs/trace"
)

//go:noinline
func square(n int) int { return n * n }

// This traces a function of the running program, and so needs root. It prints:
//
//	sum 13
//	[n=2] gave 4
//	[n=3] gave 9
func Example() {
	program, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	session, err := trace.Start(ctx, trace.Spec{
		Binary: program, Sites: []string{"*.square"}, Pid: os.Getpid(),
		// With debug information, `Returns: true` would do in place of these.
		Args: []string{"n=arg1:long"}, ResultType: "long",
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("sum", square(2)+square(3))
	stop()

	for event := range session.Events() {
		switch event := event.(type) {
		case trace.Call:
			fmt.Println(event.Entry.Args, "gave", event.Results[0].Text)
		case trace.Loss:
			fmt.Println("lost", event.Count)
		}
	}
	if err := session.Close(); err != nil {
		log.Fatal(err)
	}
}
