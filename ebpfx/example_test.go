package ebpfx_test

import (
	"encoding/binary"
	"fmt"
	"log"
	"time"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/ebpfx/asm"
)

// This counts context switches with a program of its own. Like the other examples, it needs root.
func Example() {
	counts, err := ebpfx.NewMap(ebpfx.MapSpec{Name: "switches", Type: ebpfx.PerCPUArray, KeySize: 4, ValueSize: 8, MaxEntries: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer counts.Close()
	program, err := ebpfx.Load(ebpfx.ProgramSpec{Name: "count_switches", Type: ebpfx.RawTracepoint, Code: asm.Program{
		asm.Store(asm.U32, asm.FP, -4, 0),
		asm.MovMap(asm.R1, counts),
		asm.Mov(asm.R2, asm.FP),
		asm.ALU(asm.R2, asm.Add, -4),
		asm.Call(asm.MapLookupElem),
		asm.If(asm.R0, asm.Eq, 0, "done"),
		asm.Mov(asm.R1, 1),
		asm.AtomicAdd(asm.U64, asm.R0, 0, asm.R1),
		asm.Label("done"),
		asm.Mov(asm.R0, 0),
		asm.Exit(),
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer program.Close()
	link, err := program.AttachRawTracepoint("sched_switch")
	if err != nil {
		log.Fatal(err)
	}
	defer link.Close()

	time.Sleep(100 * time.Millisecond)
	for entry, err := range counts.Entries() {
		if err != nil {
			log.Fatal(err)
		}
		for cpu, value := range entry.Values {
			fmt.Println("CPU", cpu, "switched", binary.NativeEndian.Uint64(value), "times")
		}
	}
}

func ExampleMonitorRunQueue() {
	monitor, err := ebpfx.MonitorRunQueue(ebpfx.RunQueueOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer monitor.Close()
	time.Sleep(100 * time.Millisecond)
	snapshot, err := monitor.Snapshot()
	if err != nil {
		log.Fatal(err)
	}
	for _, group := range snapshot.Groups {
		fmt.Println(group.Cgroup, "waited", group.Count, "times; p99", group.Quantile(0.99))
	}
}

func ExampleMonitorXDP() {
	monitor, err := ebpfx.MonitorXDP(ebpfx.XDPOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer monitor.Close()
	time.Sleep(100 * time.Millisecond)
	snapshot, err := monitor.Snapshot()
	if err != nil {
		log.Fatal(err)
	}
	for _, counter := range snapshot.Counters {
		fmt.Println(counter.Event, "on CPU", counter.CPU, "dropped", counter.Drops)
	}
}

func ExampleRunQueueGroup_Quantile() {
	group := ebpfx.RunQueueGroup{
		Waits: ebpfx.Waits{Count: 100},
		Max:   9 * time.Millisecond,
		Buckets: []ebpfx.Bucket{
			{Min: 1024, Max: 1152, Count: 99},
			{Min: 8388608, Max: 9437184, Count: 1},
		},
	}
	fmt.Println(group.Quantile(0.99), group.Quantile(1))
	// Output: 1.088µs 9ms
}
