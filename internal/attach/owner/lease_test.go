package owner_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/tracefs"
)

func TestIsRun(t *testing.T) {
	for name, want := range map[string]bool{
		owner.NewName():              true,
		"uprobe_run_0123456789ab":    true,
		"uprobe_run_0123456789":      false,
		"uprobe_run_0123456789abcd":  false,
		"uprobe_run_0123456789xy":    false,
		"uprobe_script_0123456789ab": false,
		"0123456789ab":               false,
	} {
		if got := owner.IsRun(name); got != want {
			t.Errorf("IsRun(%q) = %v", name, got)
		}
	}
}

// Locks work on any folder, so a plain one can stand for tracefs.
func TestOnlyRunsWithoutALockAreDead(t *testing.T) {
	const name = "uprobe_run_0123456789ab"
	const definition = "p:" + name + "/probe0 /bin/app:0x0000000000001000\n"
	instance, event := "instances/"+name, "events/"+name+"/probe0"
	holdInstance := func(tfs *tracefs.FS) (*os.File, error) { return owner.Take(tfs, name, func() error { return nil }) }
	holdGroup := func(tfs *tracefs.FS) (*os.File, error) { return owner.TakeGroup(tfs, name) }
	for _, c := range []struct {
		name        string
		folders     []string
		definitions string
		hold        func(*tracefs.FS) (*os.File, error)
		want        []string
	}{
		{name: "nothing"},
		{name: "another tool's instance", folders: []string{"instances/other"}},
		{name: "a live run", folders: []string{instance, event}, definitions: definition, hold: holdInstance},
		{name: "a run in its last moments", folders: []string{event}, definitions: definition, hold: holdGroup},
		{
			name: "a run that died before its probes", folders: []string{instance},
			want: []string{"Remove the instance of the dead run " + name + "."},
		},
		{
			name: "a run that died", folders: []string{instance, event}, definitions: definition,
			want: []string{"Disable the probes of the dead run " + name + ".", "Remove its event probe0.", "Remove the instance of the dead run " + name + "."},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			tfs := fakeTracefs(t, c.definitions, c.folders)
			if c.hold != nil {
				held, err := c.hold(tfs)
				if err != nil {
					t.Fatal(err)
				}
				defer held.Close()
			}
			if got := cleaningSteps(t, tfs); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if again := cleaningSteps(t, tfs); len(again) > 0 {
				t.Errorf("a second cleaner also claimed it: %q", again)
			}
		})
	}
}

func fakeTracefs(t *testing.T, definitions string, folders []string) *tracefs.FS {
	t.Helper()
	dir := t.TempDir()
	for _, folder := range append(folders, "instances") {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "uprobe_events"), []byte(definitions), 0o600); err != nil {
		t.Fatal(err)
	}
	return tracefs.At(dir)
}

// cleaningSteps keeps its claim on the dead until the test ends.
func cleaningSteps(t *testing.T, tfs *tracefs.FS) (reasons []string) {
	t.Helper()
	dead, err := owner.FindDead(tfs)
	if err != nil {
		t.Fatal(err)
	}
	for _, remains := range dead {
		t.Cleanup(remains.Close)
		for _, step := range remains.Steps {
			reasons = append(reasons, step.Why)
		}
	}
	return reasons
}
