// Package learn teaches ftrace by doing it, on the built-in sample program and in a private instance.
package learn

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// step is a few commands and what to make of their output.
type step struct {
	commands []command
	why      string
}

// command is what a person would type, and the same thing done without a shell.
type command struct {
	typed string
	// run is nil for a command that is only shown.
	run func() (output string, err error)
	// remark marks text that stands among the commands without being one.
	remark bool
	// harmless marks a command that needs neither root nor tracefs.
	harmless bool
}

type lesson struct {
	title    string
	steps    func(*lab) iter.Seq[step]
	exercise func(*lab) exercise
}

func lessons() []lesson {
	return []lesson{
		{"From a symbol to a file offset", fixed(offsetLesson), offsetExercise},
		{"Define, enable, read, remove", fixed(workflowLesson), workflowExercise},
		{"What the kernel does to the code, and what a hit costs", fixed(breakpointLesson), breakpointExercise},
		{"Fetch arguments, formats, filters and error_log", fixed(argumentsLesson), argumentsExercise},
		{"Return probes, and why they break Go and exceptions", fixed(returnsLesson), returnsExercise},
		{"A ring-buffer page byte by byte; instances and lost events", fixed(bufferLesson), bufferExercise},
		{"A BPF program, from instructions to a map dump", fixed(bpfLesson), bpfExercise},
		{"Tracepoints, markers and one thread: a call into the kernel", fixed(tracepointsLesson), tracepointsExercise},
		{"The function and function_graph tracers", tracersLesson, tracersExercise},
		{"Triggers, and histograms in the kernel", fixed(triggersLesson), triggersExercise},
		{"How a stack is unwound", fixed(stackLesson), stackExercise},
	}
}

// fixed is for a lesson whose steps do not depend on what the earlier ones find.
func fixed(steps func(*lab) []step) func(*lab) iter.Seq[step] {
	return func(l *lab) iter.Seq[step] { return slices.Values(steps(l)) }
}

// notRun is a step that is only shown, after a line that gives the reason.
func notRun(s step, reason error) step {
	shown := []command{{typed: "These commands are shown but not run: " + reason.Error() + ".", remark: true}}
	for _, c := range s.commands {
		shown = append(shown, command{typed: c.typed})
	}
	return step{shown, s.why}
}

// Titles returns the lessons' titles. Lesson 1 is the first.
func Titles() (titles []string) {
	for _, l := range lessons() {
		titles = append(titles, l.title)
	}
	return titles
}

// Options say where a lesson runs.
type Options struct {
	// FS is the tracefs to use. If it is nil, Unavailable says why, and the steps are only printed.
	FS          *tracefs.FS
	Unavailable error
	// Keys, if set, must give a line before each step but the first.
	Keys io.Reader
	// Kept says that [KeepSample] has left the sample program in the current folder.
	Kept bool
}

// Run takes the reader through a lesson, counted from 1.
func Run(ctx context.Context, w io.Writer, number int, opts Options) (err error) {
	l, err := openLab(opts.FS)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	lesson := lessons()[number-1]
	steps := lesson.steps(l)
	if l.unfit != nil {
		l.live, opts.Unavailable = false, l.unfit
	}
	fmt.Fprintf(w, "Lesson %d: %s\n\n", number, lesson.title)
	if !l.live {
		paragraph(w, fmt.Sprintf("The steps that need the kernel are shown but not run: %v.", opts.Unavailable))
		fmt.Fprintln(w)
	}
	paragraph(w, "The program is a copy of uprobe in memory, which no one else runs. The group and instance are this lesson's own, and are removed when it ends.")
	fmt.Fprintf(w, "\n  $ SAMPLE=%s\n  $ NAME=%s\n  $ cd %s\n", l.program.Path(), l.name, text.ShellQuote(l.fs.Dir()))

	pause := pauser(ctx, w, opts.Keys)
	first := true
	for s := range steps {
		if !first && !pause() {
			return nil
		}
		first = false
		fmt.Fprintln(w)
		for _, c := range s.commands {
			if err := l.show(w, c, l.live || c.harmless); err != nil {
				return err
			}
		}
		fmt.Fprintln(w)
		paragraph(w, s.why)
	}
	lesson.exercise(l).print(w, opts.Kept)
	return nil
}

func (l *lab) show(w io.Writer, c command, run bool) error {
	if c.remark {
		paragraph(w, c.typed)
		_, err := fmt.Fprintln(w)
		return err
	}
	for line := range strings.Lines(c.typed) {
		if _, err := fmt.Fprintf(w, "  $ %s\n", strings.TrimSuffix(line, "\n")); err != nil {
			return err
		}
	}
	if !run || c.run == nil {
		return nil
	}
	output, err := c.run()
	for line := range strings.Lines(output) {
		fmt.Fprintln(w, strings.TrimRight("  "+text.Escape(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")), " "))
	}
	return err
}

// pauser returns a function that waits for the reader, and reports whether to go on.
func pauser(ctx context.Context, w io.Writer, keys io.Reader) func() bool {
	if keys == nil {
		return func() bool { return ctx.Err() == nil }
	}
	lines := bufio.NewReader(keys)
	return func() bool {
		fmt.Fprint(w, "\n[Enter goes on, Ctrl-C stops] ")
		read := make(chan error, 1)
		go func() {
			_, err := lines.ReadString('\n')
			read <- err
		}()
		select {
		case err := <-read:
			return err == nil
		case <-ctx.Done():
			fmt.Fprintln(w)
			return false
		}
	}
}

func paragraph(w io.Writer, s string) {
	const width = 78
	fmt.Fprintln(w, text.Wrap(text.Escape(s), width))
}
