package learn

import (
	"errors"
	"strings"

	"github.com/uprobe/uprobe/internal/run/sample"
)

func triggersLesson(l *lab) []step {
	const stop, byPowerOfTwo, byName = "traceoff if n == 3", "hist:keys=n.log2:sort=n", "hist:keys=s:vals=n if n > 900"
	greet := l.event("greet")
	folder := "events/" + l.name + "/greet/"
	add := func(trigger string) command { return l.change(l.instance.AddTrigger(greet, trigger)) }
	remove := func(trigger string) command { return l.change(l.instance.RemoveTrigger(greet, trigger)) }
	run := l.sample(sample.Greet, "1000")
	table := l.read(folder+"hist", " | grep -v -e '^#' -e '^$'", matching(func(line string) bool { return line != "" && !strings.HasPrefix(line, "#") }))
	histogram := func(s step) step {
		if lack := l.lackOfHistograms(); lack != nil {
			return notRun(s, lack)
		}
		return s
	}
	return []step{{
		[]command{l.createInstance(), l.define(l.probe("greet", sample.Greet, l.greetArgs()...)), l.cat(folder + "trigger")},
		"A trigger is something that the kernel does at once when an event fires, with no reader involved. These are the ones that this kernel has. " +
			"They stop or start the buffer, record the kernel's stack, or switch another event, and they work on tracepoints as on uprobes.",
	}, {
		[]command{add(stop), l.enable("greet", true), run, l.events(), l.cat("tracing_on")},
		"The third of a thousand calls stopped the buffer. This is how to catch a rare fault: let the ring overwrite itself for days, and freeze it with what led up to the fault still inside. " +
			"The condition is written like a filter.",
	}, {
		[]command{l.enable("greet", false), l.cat(folder + "enable"), remove(stop), l.cat(folder + "enable"), l.change(l.instance.SetTracing(true)), l.change(l.instance.Clear())},
		"The star means disabled, but armed for a trigger's sake: the breakpoint is still in the program, and the event cannot be removed. Writing a trigger again after ! takes it away.",
	}, histogram(step{
		[]command{add(byPowerOfTwo), run, table, l.events()},
		"A hist trigger counts in a table in the kernel, here by n rounded up to a power of two. The event is disabled and the buffer stayed empty, so no reader can fall behind. " +
			"The table has a fixed size, 2048 keys unless told otherwise, and Dropped counts the hits that found it full.",
	}), histogram(step{
		[]command{remove(byPowerOfTwo), add(byName), run, table, remove(byName)},
		"A key can be a string, and vals adds up a field: this is the sum of 901 to 1000. A histogram can also save a time for a second event to subtract, which gives latencies. " +
			"It keeps one time for each key, so recursion defeats it. That is why the verb latency pairs the records itself.",
	})}
}

func (l *lab) lackOfHistograms() error {
	if l.lacks("events/sched/sched_switch/hist") {
		return errors.New("this kernel was built without CONFIG_HIST_TRIGGERS")
	}
	return nil
}

func triggersExercise(l *lab) exercise {
	return exercise{
		task: "Put a histogram on a tracepoint. Which system call does the program make most often?",
		commands: []string{
			l.ownInstance(),
			`echo 'hist:keys=id.syscall if comm == "sample"' >> $T/events/raw_syscalls/sys_enter/trigger`,
			"./sample sample greet 1; cat $T/events/raw_syscalls/sys_enter/hist",
			"rmdir $T",
		},
		lack: l.lackOfHistograms(),
	}
}
