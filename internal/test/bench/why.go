package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

const serverCalls, serverThreads = 20_000, 4

// whyWorks explain the calls of a server that blocks once in each, 10,000 times a second.
func (b *bench) whyWorks() []work {
	command := workload("server", serverCalls, serverThreads)
	unchecked := func([]byte) (float64, error) { return 0, nil }
	tools := []tool{
		{"why --no-system-wide", b.ours(unexplained, command, "why", "./server", "handle", "--no-system-wide", "--json")},
		{"latency", b.ours(counted(`"count":(\d+)`, serverCalls, 0), command, "latency", "./server", "handle", "--json")},
		{"perf record", b.perfRecordSwitches(command, "")},
		{"untraced", b.timed(unchecked, command...)},
	}
	if b.systemWide {
		// Only -a has wake-ups and switches of other processes. It must have the stacks of every process too, then.
		const tracepoints = `-a -e sched:sched_switch -e sched:sched_migrate_task -e "sched:sched_waking/$stack/"`
		tools = slices.Insert(tools, 0, tool{"why", b.ours(unexplained, command, "why", "./server", "handle", "--json")})
		tools = append(tools, tool{"perf record -a", b.perfRecordSwitches(command, tracepoints)})
	}
	return []work{{
		name:  "why, 10,000 switches a second",
		units: []string{unitPerCall, unitCallCPU, unitOwnCPU, unitMemory, unitLost}, tools: tools,
	}}
}

// unexplained gives the share of the slow calls' time that has no state, or is blocked at no stack.
func unexplained(stdout []byte) (float64, error) {
	var total struct {
		Count  int
		Time   float64 `json:"total_ns"`
		Causes []struct {
			State string
			Time  float64 `json:"ns"`
			Stack []string
		}
	}
	rows := bytes.Split(bytes.TrimSpace(stdout), []byte("\n"))
	if err := json.Unmarshal(rows[len(rows)-1], &total); err != nil {
		return 0, err
	}
	if total.Count != serverCalls {
		return 0, fmt.Errorf("a count of %d instead of %d", total.Count, serverCalls)
	}
	var lost float64
	for _, cause := range total.Causes {
		if cause.State == "unknown" || cause.State == "blocked" && !slices.Contains(cause.Stack, "handle") {
			lost += cause.Time
		}
	}
	return lost / total.Time, nil
}

// perfRecordSwitches records what `why` does, and unwinds nothing. Its loss is that of the calls' entries.
func (b *bench) perfRecordSwitches(command []string, more string) func() (sample, error) {
	script := `group=$1; shift
		perf() { command perf --buildid-dir ids "$@"; }
		trap 'perf probe -q -d "$group:*"; rm -f perf.data' EXIT
		perf probe -q -x ./server -a "$group:enter=handle" -a "$group:leave=handle%return"
		stack=call-graph=dwarf,stack-size=16384
		perf record -q -N -m 8M -o perf.data --switch-events -e "$group:*" ` + more + ` \
			-e "context-switches/period=1,$stack/" -e "cpu-clock/period=997000,$stack/" -- "$@"
		perf script -i perf.data -G -F event`
	group := fmt.Sprintf("bench_%d", os.Getpid())
	return b.timed(lines(":enter", serverCalls, serverCalls/100), append([]string{"sh", "-ec", script, "sh", group}, command...)...)
}
