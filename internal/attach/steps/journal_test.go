package steps_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/tracefs"
)

// instances returns steps that each make an instance, in a folder that stands for tracefs, and a view of what is there.
func instances(t *testing.T, names ...string) (list []steps.Step, present func() string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "instances"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		in := tracefs.At(dir).Instance(name)
		list = append(list, steps.Step{Why: "Make " + name + ".", Do: in.Create(), UndoWhy: "Remove " + name + ".", Undo: in.Remove()})
	}
	return list, func() string {
		entries, _ := os.ReadDir(filepath.Join(dir, "instances"))
		var found []string
		for _, entry := range entries {
			found = append(found, entry.Name())
		}
		return strings.Join(found, " ")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantPresent(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("the instances are %q, want %q", got, want)
	}
}

func TestUndoGoesBackToAMarkLatestFirst(t *testing.T) {
	list, present := instances(t, "a", "b", "c")
	var narration strings.Builder
	journal := steps.Journal{Narration: &narration}
	must(t, journal.Apply(list[0]))
	mark := journal.Mark()
	must(t, journal.Apply(list[1:]...))
	must(t, journal.UndoTo(mark))
	wantPresent(t, present(), "a")

	var reasons []string
	for line := range strings.Lines(narration.String()) {
		if reason, ok := strings.CutPrefix(line, "# "); ok {
			reasons = append(reasons, strings.TrimSpace(reason))
		}
	}
	if got, want := strings.Join(reasons, " "), "Make a. Make b. Make c. Remove c. Remove b."; got != want {
		t.Errorf("narrated %q, want %q", got, want)
	}
}

func TestUndoFirstLeavesTheRest(t *testing.T) {
	list, present := instances(t, "a", "b")
	var journal steps.Journal
	must(t, journal.Apply(list...))
	must(t, journal.UndoFirst())
	wantPresent(t, present(), "b")
	must(t, journal.UndoTo(0))
	wantPresent(t, present(), "")
}

func TestWhatSomeoneElseMadeIsNotUndone(t *testing.T) {
	list, present := instances(t, "ours", "theirs")
	must(t, list[1].Do.Apply())
	if err := new(steps.Journal).ApplyAll(t.Context(), list...); !errors.Is(err, fs.ErrExist) {
		t.Fatalf("got %v, want an error that it exists", err)
	}
	wantPresent(t, present(), "theirs")
}

func TestWhatIsAlreadyGoneIsUndone(t *testing.T) {
	list, present := instances(t, "a", "b")
	var journal steps.Journal
	must(t, journal.Apply(list...))
	must(t, list[1].Undo.Apply())
	must(t, journal.UndoTo(0))
	wantPresent(t, present(), "")
}

func TestApplyAllUndoesEverythingWhenStopped(t *testing.T) {
	failure := errors.New("refused")
	for name, stop := range map[string]func(cancel context.CancelCauseFunc, do func() error) error{
		"a step fails half done": func(_ context.CancelCauseFunc, do func() error) error { return errors.Join(do(), failure) },
		"the context ends": func(cancel context.CancelCauseFunc, do func() error) error {
			cancel(failure)
			return do()
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			list, present := instances(t, "a", "b", "c")
			list[1].Guard = func(do func() error) error { return stop(cancel, do) }
			if err := new(steps.Journal).ApplyAll(ctx, list...); !errors.Is(err, failure) {
				t.Errorf("got %v, want the cause", err)
			}
			wantPresent(t, present(), "")
		})
	}
}

func TestAStepThatCannotWorkStopsAllBeforeAnyRuns(t *testing.T) {
	list, _ := instances(t, "a", "not/a/name")
	var narration strings.Builder
	journal := steps.Journal{Narration: &narration}
	if err := journal.ApplyAll(t.Context(), list...); err == nil {
		t.Error("an illegal name was accepted")
	}
	if narration.Len() > 0 {
		t.Errorf("steps ran:\n%s", narration.String())
	}
}
