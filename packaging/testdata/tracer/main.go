// Command tracer is built as a module of its own. It prints each call of a traced program's price function.
//
//	tracer BINARY SITE PID    traces a running process, without helpers
//	tracer BINARY SITE        starts BINARY, with helpers
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/uprobe/uprobe/tracefs/trace"
)

func main() {
	// The helper processes have other arguments, so the environment says whether to allow them.
	if os.Getenv("HELPERS") != "" {
		trace.EnableHelpers()
	}
	spec := trace.Spec{Binary: os.Args[1], Sites: os.Args[2:3], Returns: true}
	if len(os.Args) > 3 {
		pid, err := strconv.Atoi(os.Args[3])
		check(err)
		spec.Pid = pid
	} else {
		spec.Command = []string{spec.Binary}
	}
	session, err := trace.Start(context.Background(), spec)
	check(err)
	fmt.Fprintln(os.Stderr, "recording")
	var seen []string
	for event := range session.Events() {
		call, isCall := event.(trace.Call)
		if !isCall {
			log.Fatalf("unexpected: %+v", event)
		}
		seen = append(seen, describe(call))
	}
	check(session.Close())
	for _, line := range seen {
		fmt.Println("seen:", line)
	}
	os.Exit(session.ExitStatus())
}

func describe(call trace.Call) string {
	var order struct {
		ID   int
		Item string
	}
	var count, total int
	check(call.Entry.Args[0].Decode(&order))
	check(call.Entry.Args[1].Decode(&count))
	result := "failed"
	if call.Returned {
		check(call.Results[0].Decode(&total))
		result = strconv.Itoa(total)
	}
	return fmt.Sprintf("%d %q %d %s", order.ID, order.Item, count, result)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
