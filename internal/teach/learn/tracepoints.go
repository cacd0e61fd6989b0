package learn

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/run/sample"
	"github.com/uprobe/uprobe/tracefs"
)

func tracepointsLesson(l *lab) []step {
	if l.lacks("events/raw_syscalls") || l.lacks("events/sched") {
		l.unfit = errors.New("this kernel has no tracepoints for system calls or for the scheduler")
	}
	n := l.newNapper()
	enable := func(group, name string) command {
		return l.change(l.instance.Enable(tracefs.Event{Group: group, Name: name}, true))
	}
	empty := l.change(l.instance.Clear())
	marked := l.read("trace", " | sed -n '/before/,/after/p'", betweenMarkers)
	length := tracefs.Arg{Name: "ns", Fetch: "+8(" + l.arch.C.Args[0] + ")", Type: "s64"}
	return []step{{
		[]command{l.createInstance(), l.read("events/raw_syscalls/sys_enter/format", " | tail -n 4", last(4))},
		"A tracepoint is an event that the kernel's authors put in its source, so there is nothing to define. It has the same files as a uprobe: format, enable, filter and trigger. " +
			"This one fires as any system call starts. While disabled it costs next to nothing, and even enabled it takes no trap. The file available_events lists them all.",
	}, {
		[]command{n.start(), n.nap(), l.events(), n.findID()},
		"For each line that we send it, the program calls its function nap, which sleeps. Before and after, it writes a word to trace_marker. " +
			"Whatever is written there becomes an event, on the same clock as the rest. It also shows the id by which tracefs knows the thread, which in a container is not the one that ps shows.",
	}, {
		[]command{
			n.withID(l.instance.AddThreads), l.define(l.probe("nap", sample.Nap, length)), l.enable("nap", true),
			enable("raw_syscalls", ""), empty, n.nap(), marked,
		},
		"Tracepoints fire for the whole machine, so set_event_pid comes first: it keeps this instance to one thread. The option event-fork would add the threads and children that it starts. " +
			fmt.Sprintf("The uprobe sees nap called, then system call %d, nanosleep, starts with a pointer to that length, and returns 0. ", unix.SYS_NANOSLEEP) +
			fmt.Sprintf("The halves of call %d around them are the writes of the markers.", unix.SYS_WRITE),
	}, {
		[]command{enable("sched", "sched_switch"), enable("sched", "sched_waking"), empty, n.nap(), marked},
		"Now the inside of the call shows. The thread gives up its CPU in state S, asleep. The timer's interrupt wakes it, under the name of whatever was running then, and it gets a CPU again. " +
			"The scheduler's events pass set_event_pid if either of their threads is listed. Sleeping, waiting for a CPU and running are the parts into which the verb why splits a slow call.",
	}}
}

func betweenMarkers(lines []string) []string {
	at := func(word string) int {
		return slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, ": "+word) })
	}
	start, end := at("before"), at("after")
	if start < 0 || end < start {
		return lines
	}
	return lines[start : end+1]
}

func tracepointsExercise(*lab) exercise {
	return exercise{
		task:     "Have uprobe do the subtraction. How much of the nap was sleep, and how much a wait for the CPU? It cannot show the values, as nap is assembly.",
		commands: []string{"echo | uprobe why ./sample nap -- ./sample sample nap"},
	}
}
