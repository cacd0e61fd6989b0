// Package learn teaches ftrace by doing it, on the built-in sample program and in a private instance.
package learn

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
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
	run   func() (output string, err error)
	// harmless marks a command that needs neither root nor tracefs.
	harmless bool
}

type lesson struct {
	title string
	steps func(*lab) []step
}

func lessons() []lesson {
	return []lesson{
		{"From a symbol to a file offset", offsetLesson},
		{"Define, enable, read, remove", workflowLesson},
		{"What the kernel does to the code, and what a hit costs", breakpointLesson},
		{"Fetch arguments, formats, filters and error_log", argumentsLesson},
		{"Return probes, and why they break Go and exceptions", returnsLesson},
		{"A ring-buffer page byte by byte; instances and lost events", bufferLesson},
		{"A BPF program, from instructions to a map dump", bpfLesson},
	}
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
		opts.FS, opts.Unavailable = nil, l.unfit
	}
	fmt.Fprintf(w, "Lesson %d: %s\n\n", number, lesson.title)
	paragraph(w, "The program is a copy of uprobe in memory, which no one else runs. The group and instance are this lesson's own, and are removed when it ends.")
	fmt.Fprintf(w, "\n  $ SAMPLE=%s\n  $ NAME=%s\n  $ cd %s\n", l.program.Path(), l.name, text.ShellQuote(l.fs.Dir()))

	pause := pauser(ctx, w, opts.Keys)
	for i, s := range steps {
		if i > 0 && !pause() {
			return nil
		}
		fmt.Fprintln(w)
		for _, c := range s.commands {
			if err := l.show(w, c, opts.FS != nil || c.harmless); err != nil {
				return err
			}
		}
		fmt.Fprintln(w)
		paragraph(w, s.why)
	}
	if opts.FS == nil {
		fmt.Fprintln(w)
		paragraph(w, fmt.Sprintf("The steps that need the kernel were not run: %v.", opts.Unavailable))
	}
	return nil
}

func (l *lab) show(w io.Writer, c command, run bool) error {
	for line := range strings.Lines(c.typed) {
		if _, err := fmt.Fprintf(w, "  $ %s\n", strings.TrimSuffix(line, "\n")); err != nil {
			return err
		}
	}
	if !run {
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
