// Command bpfbench compares uprobe's BPF verbs with their peers: `bpf map dump` with bpftool,
// and the cost of `sched` with that of bcc's runqlat. It traces the whole machine, so run it in a guest:
//
//	go build -o bin/ ./internal/test/bpfbench && go run ./internal/test/vmtest -kernel 6.1 -icount -exec bin/bpfbench
package main

import (
	"flag"
	"fmt"
	"log"
	"slices"
)

func main() {
	entries := flag.Int("entries", 1_000_000, "entries in the map; 0 skips the dump")
	dumps := flag.Int("dumps", 1, "dumps by each tool in each format")
	rounds := flag.Int("rounds", 3, "rounds of context switches under each tool; 0 skips them")
	echo := flag.Bool("echo", false, "be the other end of the context switches")
	flag.Parse()
	log.SetFlags(0)
	if *echo {
		echoBytes()
		return
	}
	if *entries > 0 && *dumps > 0 {
		if err := benchmarkDump(*entries, *dumps); err != nil {
			log.Fatal(err)
		}
	}
	if *rounds > 0 {
		if err := benchmarkSwitches(*rounds); err != nil {
			log.Fatal(err)
		}
	}
}

type samples []float64

func (s samples) median() float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }

func (s samples) String() string {
	return fmt.Sprintf("%.2f (%.2f to %.2f)", s.median(), slices.Min(s), slices.Max(s))
}
