package learn

import (
	"errors"
	"regexp"
	"strings"

	"github.com/uprobe/uprobe/internal/run/sample"
	"github.com/uprobe/uprobe/tracefs"
)

func returnsLesson(l *lab) []step {
	onReturn := func(name, function string, args ...tracefs.Arg) command {
		probe := l.probe(name, function, args...)
		probe.Return = true
		return l.define(probe)
	}
	grow := l.sample("grow")
	crash := command{typed: grow.typed + " 2>&1 | grep -m 2 -e 'return pc' -e fatal", run: func() (string, error) {
		out, err := grow.run()
		if err == nil {
			return out, errors.New("the Go runtime did not notice the return probe")
		}
		lines := matching(func(line string) bool { return strings.Contains(line, "return pc") || strings.Contains(line, "fatal") })(strings.Split(out, "\n"))
		return strings.Join(lines[:min(len(lines), 2)], "\n"), nil
	}}
	exits := piped(l.uprobe(nil, "offset", l.program.Path(), "sample.grow%return"), " | sed -n '/^why/p; s/p:[^ ]* //p'", reasonAndPlaces)
	return []step{{
		[]command{
			l.createInstance(), onReturn("greeted", sample.Greet, tracefs.Arg{Name: "ret", Fetch: "$retval", Type: "s64"}),
			l.enable("greeted", true), l.sample(sample.Greet, "2"), l.events(),
		},
		"An r: probe fires when the function returns, and $retval is the result. Each line shows where it returned to, and then the function. " +
			"Yet the definition names only the function's start: how does the kernel see the end?",
	}, {
		[]command{l.sample(sample.Whence), onReturn("whence", sample.Whence), l.enable("whence", true), l.sample(sample.Whence)},
		"The function whence prints its own return address. Under the probe that is no longer in the program: at entry, the kernel swapped it for the address of a trampoline, " +
			"and put the real one on a list for the thread. The list holds 64, and deeper returns are silently missed.",
	}, {
		[]command{grow, onReturn("grown", sample.Grow), l.enable("grown", true), crash},
		"Go walks a stack in order to grow it, finds a return address that it does not know, and dies. " +
			"A C++ exception or a Rust panic unwinds by the same addresses, so it never finds its handler and aborts. Coroutines return in another order than the list's, and resume in the wrong place.",
	}, {
		[]command{harmless(exits)},
		"The safe way is a plain probe on each instruction that leaves the function, which changes nothing on the stack. " +
			"That is what uprobe does, unless it can tell that nothing will unwind through the function.",
	}}
}

// reasonAndPlaces drops the events' names, which mean nothing for a file that is known by a descriptor's number.
func reasonAndPlaces(lines []string) (kept []string) {
	event := regexp.MustCompile(`p:[^ ]* `)
	for _, line := range lines {
		if strings.HasPrefix(line, "why") || event.MatchString(line) {
			kept = append(kept, event.ReplaceAllString(line, ""))
		}
	}
	return kept
}

func returnsExercise(*lab) exercise {
	return exercise{
		task:     "Time the function that the return probe killed. It recurses far deeper than 64: are all of its calls there?",
		commands: []string{"uprobe latency ./sample sample.grow -- ./sample sample grow"},
	}
}
