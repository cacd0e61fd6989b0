package steps

import (
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// Condition is something that a script tests on the machine where it runs, with what busybox has.
type Condition struct {
	// Test is a shell command that succeeds if the condition holds.
	Test string
	// Otherwise says what is wrong if it does not.
	Otherwise string
}

// Present is the condition that a folder exists.
func Present(folder, otherwise string) Condition {
	return Condition{Test: "[ -d " + text.ShellQuote(folder) + " ]", Otherwise: otherwise}
}

// Absent is the condition that a folder does not exist.
func Absent(folder, otherwise string) Condition {
	return Condition{Test: "[ ! -d " + text.ShellQuote(folder) + " ]", Otherwise: otherwise}
}

const scriptStart = `#!/bin/sh
set -eu
stop() { printf '%s\n' "$1" >&2; exit 1; }
`

// ScriptHeader opens every printed script. It tests the conditions, and only then mounts tracefs if need be.
func ScriptHeader(tfs *tracefs.FS, first ...Condition) string {
	mount := fmt.Sprintf("[ -e %s ] || %s\n", text.ShellQuote(tfs.Instance("").Path("tracing_on")), tfs.Mount())
	return scriptStart + Require(first...) + mount
}

// Require returns commands that stop the script unless the conditions hold.
func Require(conditions ...Condition) string {
	var script strings.Builder
	for _, c := range conditions {
		fmt.Fprintf(&script, "%s ||\n  stop %s\n", c.Test, text.ShellQuote(text.Escape(c.Otherwise)))
	}
	return script.String()
}

// Alternative is steps that are right where some conditions hold.
type Alternative struct {
	Needs []Condition
	Steps []Step
}

// Choose returns commands that follow the first alternative that fits, or else stop with what the last one lacks.
func Choose(alternatives []Alternative) string {
	var distinct []Alternative
	for i, alternative := range alternatives {
		if !slices.ContainsFunc(alternatives[i+1:], alternative.equal) {
			distinct = append(distinct, alternative)
		}
	}
	last := distinct[len(distinct)-1]
	fallback := Require(last.Needs...) + Script(last.Steps)
	if len(distinct) == 1 {
		return fallback
	}
	var script strings.Builder
	keyword := "if"
	for _, alternative := range distinct[:len(distinct)-1] {
		tests := make([]string, len(alternative.Needs))
		for i, need := range alternative.Needs {
			tests[i] = need.Test
		}
		fmt.Fprintf(&script, "%s %s; then\n%s", keyword, strings.Join(tests, " &&\n  "), indent(Script(alternative.Steps)))
		keyword = "elif"
	}
	return script.String() + "else\n" + indent(fallback) + "fi\n"
}

func (a Alternative) equal(other Alternative) bool {
	return slices.Equal(a.Needs, other.Needs) && Script(a.Steps) == Script(other.Steps)
}

// indent relies on quoted words holding no newline.
func indent(commands string) string {
	var indented strings.Builder
	for line := range strings.Lines(commands) {
		indented.WriteString("  " + line)
	}
	return indented.String()
}

// Script returns the steps as shell commands under comments.
func Script(list []Step) string {
	var script strings.Builder
	for _, step := range list {
		script.WriteString(Comment(step.Why))
		if commands := step.Do.String(); commands != "" {
			script.WriteString(commands + "\n")
		}
	}
	return script.String()
}

// Comment returns s as a line that a shell ignores, or nothing for an empty s.
func Comment(s string) string {
	if s == "" {
		return ""
	}
	return "# " + text.Escape(s) + "\n"
}
