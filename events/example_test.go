package events_test

import (
	"encoding/binary"
	"fmt"
	"log"
	"strings"

	"github.com/uprobe/uprobe/events"
)

func ExampleScanner() {
	// To follow a running system, read /sys/kernel/tracing/trace_pipe instead.
	text := strings.NewReader(`# tracer: nop
            bash-30678 [000] d... 2233525.915372: uprobe_main: (0x41eed0) argc=1
CPU:2 [LOST 12 EVENTS]
`)
	scanner := events.NewScanner(text)
	for scanner.Scan() {
		switch e := scanner.Event(); e.Kind {
		case events.Hit:
			argc, _ := e.Arg("argc")
			fmt.Printf("%s (%d) hit %s at %#x with argc %s\n", e.Comm, e.TID, e.Name, e.Address, argc.Value)
		case events.Lost:
			fmt.Printf("CPU %d lost %d events\n", e.CPU, e.Lost)
		case events.Unparsed:
			fmt.Printf("line %d is not understood: %q\n", e.Number, e.Line)
		default:
		}
	}
	if err := scanner.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// bash (30678) hit uprobe_main at 0x41eed0 with argc 1
	// CPU 2 lost 12 events
}

func ExamplePageDecoder() {
	format, err := events.ParseFormat(strings.NewReader(`name: work
ID: 7
format:
	field:unsigned short common_type;	offset:0;	size:2;	signed:0;
	field:int common_pid;	offset:4;	size:4;	signed:1;
	field:s32 n;	offset:8;	size:4;	signed:1;
`))
	if err != nil {
		log.Fatal(err)
	}
	n, _ := format.Field("n")

	// One read from per_cpu/cpu0/trace_pipe_raw. ParseLayout gives the
	// layout of a running kernel.
	page := []byte{
		0xe8, 3, 0, 0, 0, 0, 0, 0, // the time
		16, 0, 0, 0, 0, 0, 0, 0, // bytes of records
		3 | 5<<5, 0, 0, 0, // three words, 5 ns later
		7, 0, 0, 0, 1, 0, 0, 0, 42, 0, 0, 0,
	}
	decoder := events.PageDecoder{Layout: events.Layout{WordSize: 8}}
	decoder.Reset(page)
	var record events.Record
	for decoder.Next(&record) {
		if record.Lost == 0 && int(binary.LittleEndian.Uint16(record.Data)) == format.ID {
			value, _ := n.Uint(record.Data, binary.LittleEndian)
			fmt.Printf("%s(%d) at %d ns\n", format.Name, value, record.Time)
		}
	}
	if err := decoder.Err(); err != nil {
		log.Fatal(err)
	}
	// Output: work(42) at 1005 ns
}
