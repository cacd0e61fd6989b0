package tracefs_test

import (
	"fmt"

	"github.com/uprobe/uprobe/tracefs"
)

// Each change is printed here. Calling its Apply method instead makes it.
func Example() {
	fs := tracefs.At(tracefs.DefaultDir) // or tracefs.Find()
	event := tracefs.Event{Group: "demo", Name: "main"}
	top := fs.Instance("")
	for _, change := range []tracefs.Change{
		fs.Define(tracefs.Probe{Event: event, Path: "/bin/bash", Offset: 0x1eed0}),
		top.Enable(event, true),
		top.Enable(event, false),
		fs.Remove(event),
	} {
		fmt.Println(change)
	}
	// Output:
	// echo 'p:demo/main /bin/bash:0x1eed0' >> /sys/kernel/tracing/uprobe_events
	// echo 1 > /sys/kernel/tracing/events/demo/main/enable
	// echo 0 > /sys/kernel/tracing/events/demo/main/enable
	// echo -:demo/main >> /sys/kernel/tracing/uprobe_events
}

func ExampleParseProbe() {
	p, err := tracefs.ParseProbe("p:readline /bin/bash:0xd5690%return line=+0($retval):string")
	fmt.Println(p.Return, p.Args[0].Type, err)
	fmt.Println(p)
	// Output:
	// true string <nil>
	// r:readline /bin/bash:0xd5690 line=+0($retval):string
}
