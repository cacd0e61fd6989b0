// Package steps runs, narrates, prints and undoes lists of changes to tracefs.
package steps

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// Step is a change with its reason and its undo.
type Step struct {
	Why string
	Do  tracefs.Change
	// Undo also runs when Do has failed, as it may have got part of the way.
	Undo tracefs.Change
	// UndoWhy is the reason for Undo.
	UndoWhy string
	// Probes counts the probes that Do defines, to show progress.
	Probes int
	// Guard, if set, wraps the running of Do.
	Guard func(do func() error) error
}

// Reverse returns the steps that undo list.
func Reverse(list []Step) []Step {
	var undo []Step
	for _, step := range slices.Backward(list) {
		if step.UndoWhy != "" {
			undo = append(undo, Step{Why: step.UndoWhy, Do: step.Undo})
		}
	}
	return undo
}

// Check returns the first reason, among those known beforehand, for which a step would fail.
func Check(list []Step) error {
	for _, step := range list {
		if err := step.Do.Err(); err != nil {
			return err
		}
	}
	return nil
}

// Journal applies steps and remembers how to undo them.
type Journal struct {
	// Narration, if set, is told of each change before it is made.
	Narration io.Writer
	applied   []Step
}

// Apply makes the changes in order, and stops at the first that fails.
func (j *Journal) Apply(list ...Step) error {
	for _, step := range list {
		j.applied = append(j.applied, step)
		if err := j.run(step); err != nil {
			if errors.Is(err, fs.ErrExist) && step.Probes == 0 { // someone else's
				j.applied = j.applied[:len(j.applied)-1]
			}
			return err
		}
	}
	return nil
}

// Narrate tells of a decision that changes nothing in tracefs.
func (j *Journal) Narrate(line string) {
	if j.Narration != nil {
		fmt.Fprint(j.Narration, Comment(line))
	}
}

// Mark returns the present position, for [Journal.UndoTo].
func (j *Journal) Mark() int { return len(j.applied) }

// UndoTo undoes the steps applied since mark, latest first; 0 undoes all.
// It stops at a failure, because later undoing is only safe after the earlier.
func (j *Journal) UndoTo(mark int) error {
	for len(j.applied) > mark {
		last := len(j.applied) - 1
		if err := j.undo(j.applied[last]); err != nil {
			return err
		}
		j.applied = j.applied[:last]
	}
	return nil
}

// UndoFirst undoes the earliest step out of turn. Marks no longer hold afterwards.
func (j *Journal) UndoFirst() error {
	if err := j.undo(j.applied[0]); err != nil {
		return err
	}
	j.applied = j.applied[1:]
	return nil
}

func (j *Journal) undo(step Step) error {
	for _, undo := range Reverse([]Step{step}) {
		if err := j.runWhenIdle(undo); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// runWhenIdle waits a little for an instance or event that is busy. Any process that has one of its files
// open makes it so, if only for a moment, as `uprobe list` does.
func (j *Journal) runWhenIdle(step Step) error {
	const attempts, pause = 50, 20 * time.Millisecond
	err := j.run(step)
	for attempt := 1; attempt < attempts && errors.Is(err, syscall.EBUSY); attempt++ {
		time.Sleep(pause)
		err = step.Do.Apply()
	}
	return err
}

// ApplyAll makes all the changes, or none if one fails or ctx ends.
func (j *Journal) ApplyAll(ctx context.Context, list ...Step) error {
	mark := j.Mark()
	err := Check(list)
	for i := 0; err == nil && i < len(list); i++ {
		if err = context.Cause(ctx); err == nil {
			err = j.Apply(list[i])
		}
	}
	if err == nil {
		return nil
	}
	if undoErr := j.UndoTo(mark); undoErr != nil && !errors.Is(undoErr, fs.ErrPermission) {
		return fmt.Errorf("%w\nUndoing the earlier steps failed too: %w", err, undoErr)
	}
	return err
}

func (j *Journal) run(step Step) error {
	if j.Narration != nil {
		for line := range strings.Lines(Script([]Step{step})) {
			fmt.Fprintln(j.Narration, text.Escape(strings.TrimSuffix(line, "\n")))
		}
	}
	if step.Guard != nil {
		return step.Guard(step.Do.Apply)
	}
	return step.Do.Apply()
}
