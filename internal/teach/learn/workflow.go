package learn

import (
	"github.com/uprobe/uprobe/internal/run/sample"
)

func workflowLesson(l *lab) []step {
	return []step{{
		[]command{l.createInstance()},
		"A new folder under instances is a trace buffer with its own switches. Everything here also works at the top level, but that buffer is shared with everyone.",
	}, {
		[]command{l.define(l.probe("greet", sample.Greet)), l.ours("uprobe_events", l.name)},
		"The line says: a probe (p), its group and event, and a file and offset. Definitions are global, and the program is untouched so far. " +
			"Always append with >>, because > deletes everyone's probes.",
	}, {
		[]command{l.enable("greet", true), l.cat("set_event")},
		"Now the kernel writes a breakpoint into every process that maps the file, and into each that maps it later. " +
			"The group has an enable file too, and set_event is a third way to the same switch.",
	}, {
		[]command{l.sample(sample.Greet, "2"), l.events()},
		"The columns are the thread's name and id, the CPU, flags for interrupt and scheduler state (meaningless for a uprobe), " +
			"seconds since boot, the event, and the probed address. Reading trace leaves the events there; reading trace_pipe consumes them, and waits for more.",
	}, {
		[]command{
			l.change(l.instance.SetTracing(false)), l.sample(sample.Greet, "5"), l.events(),
			l.ours("uprobe_profile", l.program.Path()),
		},
		"With tracing_on at 0 the buffer gained nothing, yet the kernel counted seven hits. The breakpoint is still there and still costs the program its time. Only disabling takes it out.",
	}, {
		[]command{l.enable("greet", false), l.change(l.fs.Remove(l.event("greet"))), l.events(), l.change(l.instance.Remove())},
		"An enabled event cannot be removed, so disable it first. Removing it also emptied the buffer: read what you need beforehand. " +
			"The verbs add, tail, off, disable and rm do these same writes, and show them with --explain.",
	}}
}

func workflowExercise(*lab) exercise {
	return exercise{
		task:     "Find this lesson's writes among those that a whole run makes. The ? in its output stands for the arguments, which lesson 4 reads.",
		commands: []string{"uprobe trace ./sample greet --route instance --explain -- ./sample sample greet 2"},
	}
}
