package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const (
	million = 1_000_000
	// marker is the string that the workloads pass.
	marker = "hello, world"
)

func (b *bench) works() []work {
	printing := []string{unitWall, unitOwnCPU, unitLost}
	return []work{
		{
			name:  "trace one call, start to exit",
			units: []string{unitWall, unitMemory}, tools: b.printers("push", 1, false),
		},
		{
			name:  "print 1M calls, endbr64",
			units: printing, tools: b.printers("endbr", million, false),
		},
		{
			name:  "print 1M calls, push",
			units: printing, tools: b.printers("push", million, true),
		},
		b.counting("endbr", "work"),
		b.counting("gowork", "main.work"),
		b.counting("push", "work"),
		b.counting("nop10", "work"),
		b.timing("endbr"),
		b.timing("push"),
		{name: "count 500 functions, start to exit", units: []string{unitWall}, tools: []tool{
			{
				"uprobe", b.timed(exactly(`"count":1,`, manyFunctions), b.uprobe,
					"count", "./many", "fn_*", "--json", "--", "./many"),
			},
			{
				"bpftrace", b.timed(exactly("]: 1\n", manyFunctions), "bpftrace", "-e",
					`uprobe:./many:fn_* { @[reg("ip")] = count(); }`, "-c", "./many"),
			},
		}},
		{name: "trace 500 functions of different signatures, start to exit", units: []string{unitWall}, tools: []tool{
			{
				"uprobe", b.ours(exactly("(p0=", manyFunctions),
					[]string{"./signatures"}, "trace", "./signatures", "fn_*", "--return"),
			},
		}},
		{name: "count 10,000 functions, start to exit", units: []string{unitWall, unitMemory}, tools: []tool{
			{
				"uprobe", b.ours(exactly(`"count":1,`, mostFunctions),
					[]string{"./most"}, "count", "./most", "fn_*", "--json"),
			},
		}},
		{name: "offset of one of 100,000 symbols", units: []string{unitWall, unitMemory}, tools: []tool{
			{"uprobe", b.timed(exactly("p:uprobe/symbols_fn_77777 ", 1), b.uprobe, "offset", "./symbols", "fn_77777")},
			{
				"perf", b.timed(exactly("/fn_77777 ", 1), "perf", "--buildid-dir",
					b.path("ids"), "probe", "-x", "./symbols", "-D", "fn_77777"),
			},
		}},
		{
			name:  "print 1M calls from each CPU at once",
			units: []string{unitWall, unitLost}, tools: []tool{b.allCPUs()},
		},
		{
			name: "memory of latency", units: []string{unitMemory}, once: true, tools: []tool{
				b.longRun(million / 2), b.longRun(5 * million),
			},
		},
		{
			name:  "kill -9 until nothing is left",
			units: []string{unitWall}, tools: []tool{{"uprobe", b.killed}},
		},
		{name: "a bystander's calls", units: []string{unitPerCall}, tools: b.bystanders()},
		{
			name:  "idle trace",
			units: []string{unitIdleCPU, unitDelay}, tools: []tool{{"uprobe", b.idle}},
		},
		{
			name: "cheap sites for count", units: []string{unitCheap},
			once: true, tools: b.cheapSites("bash", "libc.so.6", "libstdc++.so.6", "gofmt"),
		},
	}
}

func workload(program string, calls, threads int) []string {
	return []string{"./" + program, strconv.Itoa(calls), strconv.Itoa(threads), "report"}
}

func (b *bench) ours(verify check, command []string, args ...string) func() (sample, error) {
	return b.timed(verify, slices.Concat([]string{b.uprobe}, args, []string{"--user", "root", "--"}, command)...)
}

func (b *bench) bpftrace(verify check, command []string, script string) tool {
	return tool{"bpftrace", b.timed(verify, "bpftrace", "-e", script, "-c", strings.Join(command, " "))}
}

func traceArgs(program string) []string {
	return []string{"trace", "./" + program, "work", "--arg", "n=arg1:s64", "--arg", "s=arg2:string"}
}

// printers print each call's integer and string.
func (b *bench) printers(program string, calls int, alsoJSON bool) []tool {
	command, all := workload(program, calls, 1), lines(marker, calls, 0)
	tools := []tool{{"uprobe", b.ours(all, command, traceArgs(program)...)}}
	if alsoJSON {
		tools = append(tools, tool{"uprobe --json", b.ours(all, command, append(traceArgs(program), "--json")...)})
	}
	const perf = `event=$1 program=$2; shift 2
		perf() { command perf --buildid-dir ids "$@"; }
		perf probe -q -x "$program" -a "$event=work n=%di:s64 s=+0(%si):string"
		trap 'perf probe -q -d "$event"' EXIT
		perf record -q -N -e "$event" -o perf.data -- "$@"
		perf script -i perf.data
		rm perf.data`
	event := fmt.Sprintf("bench_%d:work", os.Getpid())
	return append(tools,
		b.bpftrace(all, command, "uprobe:./"+program+`:work { printf("%d %s\n", arg0, str(arg1)); }`),
		tool{
			"perf", b.timed(lines(marker, calls, calls/100),
				append([]string{"sh", "-ec", perf, "sh", event, "./" + program}, command...)...),
		})
}

func (b *bench) allCPUs() tool {
	cpus := runtime.NumCPU()
	return tool{"uprobe", b.ours(lines(marker, cpus*million, 0), workload("push", million, cpus), traceArgs("push")...)}
}

// longRun records two events a call.
func (b *bench) longRun(calls int) tool {
	return tool{fmt.Sprintf("%dM events", 2*calls/million),
		b.ours(counted(`"count":(\d+)`, calls, 0), workload("push", calls, 1),
			"latency", "./push", "work", "--arg", "s=arg2:string", "--json")}
}

func (b *bench) counting(program, function string) work {
	command := workload(program, million, 1)
	// At a Go function's first instruction, a call that is preempted counts twice.
	peer := counted(`@: (\d+)`, million, 0.001)
	return work{name: "count, " + program, units: []string{unitPerCall}, tools: []tool{
		{"uprobe", b.ours(counted(`"count":(\d+)`, million, 0), command, "count", "./"+program, function, "--json")},
		b.bpftrace(peer, command, fmt.Sprintf("uprobe:./%s:%q { @ = count(); }", program, function)),
	}}
}

func (b *bench) timing(program string) work {
	command := workload(program, million, 1)
	script := fmt.Sprintf(`uprobe:./%[1]s:work { @start[tid] = nsecs; }
		uretprobe:./%[1]s:work /@start[tid]/ { @ns = hist(nsecs - @start[tid]); @ = count(); delete(@start[tid]); }`,
		program)
	return work{name: "latency, " + program, units: []string{unitPerCall}, tools: []tool{
		{"uprobe", b.ours(counted(`"count":(\d+)`, million, 0), command, "latency", "./"+program, "work", "--json")},
		b.bpftrace(counted(`@: (\d+)`, million, 0), command, script),
	}}
}

// counted expects the pattern's number to be want, or more by at most the given share.
func counted(pattern string, want int, excess float64) check {
	return func(stdout []byte) (float64, error) {
		got := -1
		if match := regexp.MustCompile(pattern).FindSubmatch(stdout); match != nil {
			got, _ = strconv.Atoi(string(match[1]))
		}
		if got < want || float64(got) > float64(want)*(1+excess) {
			return 0, fmt.Errorf("a count of %d instead of %d", got, want)
		}
		return 0, nil
	}
}
