package learn

import (
	"strings"

	"github.com/uprobe/uprobe/internal/run/sample"
	"github.com/uprobe/uprobe/tracefs"
)

// greetArgs fetches the parameters of greet(long n, const char *s).
func (l *lab) greetArgs() []tracefs.Arg {
	return []tracefs.Arg{
		{Name: "n", Fetch: l.arch.C.Args[0], Type: "s64"},
		{Name: "s", Fetch: "+0(" + l.arch.C.Args[1] + ")", Type: "string"},
	}
}

func argumentsLesson(l *lab) []step {
	wrong := l.probe("wrong", sample.Greet, tracefs.Arg{Name: "n", Fetch: "%rdi"})
	return []step{{
		[]command{l.createInstance(), l.define(l.probe("greet", sample.Greet, l.greetArgs()...)), l.enable("greet", true), l.sample(sample.Greet, "2"), l.events()},
		"The function is greet(long n, const char *s), and the calling convention puts those in " + l.arch.C.Args[0] + " and " + l.arch.C.Args[1] +
			". A fetch argument is NAME=WHERE:TYPE, and +0(...) reads the memory that a register points at. If that memory is unreadable, a string shows as (fault), but a number silently reads as 0.",
	}, {
		[]command{l.read("events/"+l.name+"/greet/format", " | grep field:", matching(func(line string) bool { return strings.Contains(line, "field:") }))},
		"The kernel records binary data, and makes text only when someone reads it. The format file gives each field's place in a record. " +
			"A __data_loc field holds the length and position of a string that follows the fixed fields.",
	}, {
		[]command{l.change(l.instance.SetFilter(l.event("greet"), `n > 997 && s ~ "he*"`)), l.sample(sample.Greet, "1000"), l.events()},
		"Of a thousand more calls, the filter let three into the buffer. It uses the fields' names, and belongs to this instance. The program still paid for all thousand traps.",
	}, {
		[]command{l.refused(l.fs.Define(wrong)), l.readPath(l.fs.Instance("").Path("error_log"), " | tail -n 3", last(3))},
		"A write can only fail with an errno, so the kernel explains itself in error_log, with a caret under the fault. " +
			"Here it is the register: tracefs has its own names for them. The log is shared and keeps only its last few entries.",
	}}
}

func argumentsExercise(l *lab) exercise {
	return exercise{
		task:     "Let uprobe write the fetch argument and the filter, and find both in what it explains.",
		commands: []string{"uprobe trace ./sample greet --arg n=" + l.arch.C.Args[0] + ":s64 --filter 'n > 997' --explain -- ./sample sample greet 1000"},
	}
}
