package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
)

const (
	stackHits = 200_000
	// savedStacks is where either tool's recording goes.
	savedStacks = "stacks.data"
	// wholeFolded matches the one line of folded stacks that has every frame, and takes its count.
	wholeFolded = `(?m)^_start;.*;main;(?:level\d+;){15}work (\d+)$`
)

// stackWorks take the stack of a function that is 20 frames deep. The program has frame pointers for bpftrace's sake.
func (b *bench) stackWorks() []work {
	command := workload("deep", stackHits, 1)
	return []work{
		{
			name:  "stacks, cost a call",
			units: []string{unitPerCall, unitLost}, tools: []tool{
				{"uprobe", b.countStacks(stackHits)},
				b.bpftrace(share(`\]: (\d+)`, stackHits), command, "uprobe:./deep:work { @[ustack] = count(); }"),
			},
		},
		{
			name:  "stacks, start to finished report",
			units: []string{unitWall, unitFile, unitLost},
			tools: []tool{b.recordStacks(command), b.perfRecordStacks(command)},
		},
		{
			name: "stacks, memory", units: []string{unitMemory, unitLost},
			once: true, tools: []tool{{"200,000 hits", b.countStacks(stackHits)}, {"2M hits", b.countStacks(10 * stackHits)}},
		},
	}
}

func (b *bench) countStacks(hits int) func() (sample, error) {
	return b.ours(share(wholeFolded, hits), workload("deep", hits, 1), "count", "./deep", "work", "--format", "folded")
}

func (b *bench) recordStacks(command []string) tool {
	const script = `uprobe=$1 saved=$2; shift 2
		"$uprobe" record ./deep work --stack -o "$saved" --user root -- "$@"
		"$uprobe" report "$saved" --format folded`
	return tool{"uprobe", b.saving(share(wholeFolded, stackHits), script, b.uprobe, command)}
}

func (b *bench) perfRecordStacks(command []string) tool {
	const script = `event=$1 saved=$2; shift 2
		perf() { command perf --buildid-dir ids "$@"; }
		perf probe -q -x ./deep -a "$event=work"
		trap 'perf probe -q -d "$event"' EXIT
		perf record -q -N -e "$event" --call-graph dwarf,2048 -o "$saved" -- "$@"
		perf report -i "$saved" --stdio`
	event := fmt.Sprintf("bench_%d:work", os.Getpid())
	return tool{"perf", b.saving(share(`Event count \(approx.\): (\d+)`, stackHits), script, event, command)}
}

// saving times a script that leaves a recording, and adds the size of that.
func (b *bench) saving(verify check, script, firstArg string, command []string) func() (sample, error) {
	run := b.timed(verify, slices.Concat([]string{"sh", "-ec", script, "sh", firstArg, savedStacks}, command)...)
	return func() (sample, error) {
		s, err := run()
		info, statErr := os.Stat(b.path(savedStacks))
		if err := errors.Join(err, statErr); err != nil {
			return nil, err
		}
		s[unitFile] = float64(info.Size()) / (1 << 20)
		return s, os.Remove(b.path(savedStacks))
	}
}

// share takes the pattern's number for how many of want events a tool has. perf can repeat a few.
func share(pattern string, want int) check {
	return func(stdout []byte) (float64, error) {
		got := 0
		if match := regexp.MustCompile(pattern).FindSubmatch(stdout); match != nil {
			got, _ = strconv.Atoi(string(match[1]))
		}
		if got == 0 || got > want+want/100 {
			return 0, fmt.Errorf("a count of %d instead of %d", got, want)
		}
		return 1 - float64(got)/float64(want), nil
	}
}
