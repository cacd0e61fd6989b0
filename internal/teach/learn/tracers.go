package learn

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/uprobe/uprobe/internal/attach/toplevel"
	"github.com/uprobe/uprobe/internal/run/sample"
	"github.com/uprobe/uprobe/tracefs"
)

const (
	sleepFunctions = "*_nanosleep"
	graphTracer    = "function_graph"
	graphWhy       = "The function_graph tracer also sees each function return, by swapping its return address as a return probe does. So it can nest the calls and time them. " +
		"The times include the sleep, and a sign such as * marks a long one. The verb graph draws the same for a program's functions."
)

func tracersLesson(l *lab) iter.Seq[step] {
	l.unfit = l.lackOfFunctionTracer()
	n := l.newNapper()
	steps := []step{{
		[]command{l.createInstance(), l.cat("available_tracers"), n.start(), n.nap(), n.findID()},
		"Events mark chosen places. A tracer covers nearly every function of the kernel: the compiler starts each with room for a call, which holds a nop until a tracer wants it. " +
			"An instance has one tracer at a time, and nop means none. The program, and the way to find its id, are those of lesson 8.",
	}, {
		[]command{l.change(l.instance.SetTracerFunctions(sleepFunctions)), l.cat("set_ftrace_filter"), n.withID(l.instance.SetTracerThreads)},
		"Always filter first. Only the functions in set_ftrace_filter are patched, and an empty filter means all of them, which slows the whole machine. " +
			"Tracers ignore set_event_pid, and have set_ftrace_pid instead. Other threads still enter the tracer, but are not recorded.",
	}, {
		[]command{
			l.define(l.probe("nap", sample.Nap)), l.enable("nap", true), l.change(l.instance.SetTracer("function")), n.nap(), l.events(),
			l.change(l.instance.SetTracer("nop")), l.enable("nap", false),
		},
		"Each of the tracer's lines is a kernel function that was entered, and after <- its caller. Markers and events share the buffer, so the call can be followed from the program's nap down into the kernel. " +
			"A function that the compiler inlined has no start to patch, and never shows.",
	}}
	return func(yield func(step) bool) {
		for _, s := range steps {
			if !yield(s) {
				return
			}
		}
		yield(n.graphStep()) // only now is there an instance to ask
	}
}

func (l *lab) lackOfFunctionTracer() error {
	if l.lacks("set_ftrace_filter") {
		return errors.New("this kernel was built without CONFIG_FUNCTION_TRACER or CONFIG_DYNAMIC_FTRACE")
	}
	if enabled, _ := os.ReadFile("/proc/sys/kernel/ftrace_enabled"); strings.TrimSpace(string(enabled)) == "0" {
		return errors.New("the sysctl kernel.ftrace_enabled has switched the function tracers off")
	}
	return nil
}

func (n *napper) graphStep() step {
	private := step{
		[]command{n.change(n.instance.SetTracer(graphTracer)), n.nap(), n.events(), n.change(n.instance.SetTracer("nop"))},
		graphWhy,
	}
	switch {
	case !n.live || offers(n.instance, graphTracer):
		return private
	case !offers(n.fs.Instance(""), graphTracer):
		return notRun(private, errors.New("this kernel was built without CONFIG_FUNCTION_GRAPH_TRACER"))
	}
	if err := toplevel.CheckIdle(n.fs); err != nil {
		return notRun(n.topLevelGraphStep(), fmt.Errorf("no instance has function_graph on this kernel, and %w", err))
	}
	return n.topLevelGraphStep()
}

func offers(in tracefs.Instance, tracer string) bool {
	tracers, _ := in.Tracers() // what cannot be listed is not on offer
	return slices.Contains(tracers, tracer)
}

// topLevelGraphStep is one step, so that the top level is never held while the lesson waits for its reader.
func (n *napper) topLevelGraphStep() step {
	top := n.fs.Instance("")
	var giveBack func() error
	filter := n.change(top.SetTracerFunctions(sleepFunctions))
	borrowAndFilter := command{typed: filter.typed, run: func() (string, error) {
		loan, err := toplevel.Borrow(n.fs)
		if err != nil {
			return "", err
		}
		giveBack = sync.OnceValue(loan.Return)
		n.cleanups = append(n.cleanups, giveBack)
		return filter.run()
	}}
	restore := command{run: func() (string, error) { return "", giveBack() }}
	for _, change := range toplevel.Restoration(n.fs) {
		restore.typed += n.typed(change.String()) + "\n"
	}
	return step{
		[]command{
			borrowAndFilter, n.withID(top.SetTracerThreads), n.change(top.SetTracer(graphTracer)), n.nap(),
			n.readPath(top.Path("trace"), " | grep -v '^#'", without("#")), restore,
		},
		graphWhy + " This kernel has that tracer only at the top level, which everyone shares. The lesson uses it only if it is idle, and leaves it so.",
	}
}

func tracersExercise(l *lab) exercise {
	return exercise{
		task: "Leave out set_ftrace_pid. Who else on this machine sleeps, besides the command sleep?",
		commands: []string{
			l.ownInstance(),
			"echo hrtimer_nanosleep > $T/set_ftrace_filter && echo function > $T/current_tracer",
			"sleep 1; echo 0 > $T/tracing_on; tail $T/trace",
			"rmdir $T",
		},
		lack: l.unfit,
	}
}
