package model

import (
	"errors"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/internal/model/value"
)

// SpanEnd marks a [RoleEntry] or [RoleExit] probe as the start or the end of a span: a call that runs from one site
// to another. The probes of one span have the same Func.
type SpanEnd struct {
	// Key is the value that is equal at both ends. Without one, they are in the same thread or goroutine.
	Key *value.Value
	// InFrame says that both ends are in one function, so that they have the same stack position.
	InFrame bool
	// Reenters says that it can nest even in one frame, as the USDT probes of an interpreter's loop do.
	Reenters bool
}

// These roles tell where a thread goes on after a jump up its stack. They are never reported.
const (
	// RoleSetjmp is the first return of a call to setjmp, and RoleLongjmp any later one.
	RoleSetjmp  Role = "setjmp"
	RoleLongjmp Role = "longjmp"
	// RoleCatch is where an exception or a panic stops.
	RoleCatch Role = "catch"
)

// Resumes reports whether the role is one of those.
func (r Role) Resumes() bool { return r == RoleSetjmp || r == RoleLongjmp || r == RoleCatch }

// These roles tell that a call has lasted until an exception or a panic. They are never reported.
const (
	// RoleThrow is where one starts. Its reads, if any, are blocks of the stack from its position up.
	RoleThrow Role = "throw"
	// RoleCleanup is where a traced function has run its destructors, and passes the exception on.
	RoleCleanup Role = "cleanup"
)

// Throws reports whether the role is one of those.
func (r Role) Throws() bool { return r == RoleThrow || r == RoleCleanup }

// Confined reports whether only what happens inside the calls of some probes is wanted. See [Probe.Within].
func (t *Table) Confined() bool {
	return slices.ContainsFunc(t.Probes, func(p Probe) bool { return p.Within })
}

// HasSpans reports whether any probe is the end of a span.
func (t *Table) HasSpans() bool {
	return slices.ContainsFunc(t.Probes, func(p Probe) bool { return p.Span != nil })
}

// ShownFuncs returns the functions that results can name.
func (t *Table) ShownFuncs() (shown []Func) {
	reported := make([]bool, len(t.Funcs))
	for i := range t.Probes {
		if probe := &t.Probes[i]; probe.Reported() {
			reported[probe.Func] = true
		}
	}
	for i, fn := range t.Funcs {
		if reported[i] {
			shown = append(shown, fn)
		}
	}
	return shown
}

// Confine narrows a saved run to what happened inside the calls of one of its functions or spans.
func (t *Table) Confine(name string) error {
	if t.Confined() {
		return errors.New("it was recorded with --within already")
	}
	var entry *Probe
	for i := range t.Probes {
		probe := &t.Probes[i]
		isCall := probe.Role == RoleEntry || probe.Role == RoleExit
		if !isCall || t.Funcs[probe.Func].Name != name {
			continue
		}
		probe.Within = true
		if probe.Role == RoleEntry {
			entry = probe
		}
	}
	lacksGoroutine := func(p Probe) bool { return p.Reported() && !p.Borrows && p.Goroutine == "" }
	switch {
	case entry == nil:
		return fmt.Errorf("it has no calls of %s; record that with --return, or record with --within", name)
	case entry.Span != nil && entry.Span.Key != nil:
		return fmt.Errorf("%s was paired by --key, so no thread is inside it", name)
	case entry.Goroutine != "" && slices.ContainsFunc(t.Probes, lacksGoroutine):
		return errors.New("some of its hits do not say which goroutine made them; record with --within")
	}
	return nil
}
