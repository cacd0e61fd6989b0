// Package diag holds what uprobe has to tell its user beside the results: notes, warnings, and advice on errors.
//
// They are values, so code decides by their fields and never by their wording.
package diag

import (
	"fmt"
	"slices"
)

// Level says how much a diagnostic matters.
type Level uint8

const (
	// Note is information, which may be shortened or left out where there is too much of it.
	Note Level = iota
	// Warning tells of possible harm or of wrong results. It is always shown whole.
	Warning
)

// A Diagnostic is one thing that the user should know about work that goes ahead all the same.
type Diagnostic struct {
	Level Level
	// Message says what is the matter. It has no prefix for the level.
	Message string
	// Cause is the error behind it, for errors.Is and errors.As, or nil. Message already tells of it.
	Cause error
	// Hint is a sentence that says what to do about it, or "".
	Hint string
}

// Notef returns a note. An error that is formatted with %w becomes its Cause.
func Notef(format string, args ...any) Diagnostic {
	return fromError(Note, fmt.Errorf(format, args...))
}

// Warningf returns a warning. An error that is formatted with %w becomes its Cause.
func Warningf(format string, args ...any) Diagnostic {
	return fromError(Warning, fmt.Errorf(format, args...))
}

func fromError(level Level, formatted error) Diagnostic {
	d := Diagnostic{Level: level, Message: formatted.Error()}
	switch wrapper := formatted.(type) { //nolint:errorlint // only the outermost error is meant
	case interface{ Unwrap() error }:
		d.Cause = wrapper.Unwrap()
	case interface{ Unwrap() []error }:
		d.Cause = formatted
	}
	return d
}

// WithHint returns the diagnostic with a sentence of advice.
func (d Diagnostic) WithHint(hint string) Diagnostic {
	d.Hint = hint
	return d
}

// String returns the line that the user sees.
func (d Diagnostic) String() string {
	line := d.Message
	if d.Level == Warning {
		line = "Warning: " + line
	}
	if d.Hint != "" {
		line += " " + d.Hint
	}
	return line
}

// A List is diagnostics in the order in which they arose.
type List []Diagnostic

// Add appends those that the list does not hold yet.
func (l *List) Add(diagnostics ...Diagnostic) {
	for _, d := range diagnostics {
		if !l.Has(d) {
			*l = append(*l, d)
		}
	}
}

// Has reports whether the list holds a diagnostic that says the same.
func (l List) Has(d Diagnostic) bool {
	return slices.ContainsFunc(l, func(other Diagnostic) bool {
		return other.Level == d.Level && other.Message == d.Message && other.Hint == d.Hint
	})
}

// Lines returns the lines that the user sees.
func (l List) Lines() []string {
	var lines []string
	for _, d := range l {
		lines = append(lines, d.String())
	}
	return lines
}
