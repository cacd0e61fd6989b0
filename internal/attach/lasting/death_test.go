package lasting

import (
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/test/testkit"
	"github.com/uprobe/uprobe/tracefs"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var twoFunctions = testkit.Script("two", `echo 'int one(void) { return 1; } int two(void) { return 2; } int main(void) { return 0; }' |
	$CC -O0 -x c - -o "$OUT"`)

// kernel is a private group and instance.
type kernel struct {
	t       *testing.T
	scope   Within
	program string
}

func (k kernel) state() *State {
	k.t.Helper()
	state, err := Read(tracefs.At(testkit.Tracefs))
	if err != nil {
		k.t.Fatal(err)
	}
	return state
}

// apply undoes nothing, so a part of an operation's steps leaves what kill -9 would.
func (k kernel) apply(list []steps.Step) {
	k.t.Helper()
	if err := new(steps.Journal).Apply(list...); err != nil {
		k.t.Fatal(err)
	}
}

func (k kernel) adding(function string) []steps.Step {
	k.t.Helper()
	set, err := target.Resolve([]string{k.program, function}, target.Options{})
	if err != nil {
		k.t.Fatal(err)
	}
	k.t.Cleanup(func() { set.Close() })
	placement, err := place.Place(set.Sites, place.Options{})
	if err != nil {
		k.t.Fatal(err)
	}
	drafts, _, err := Drafts(placement.Probes, "named")
	if err != nil {
		k.t.Fatal(err)
	}
	outcome, err := k.state().Add(drafts, k.scope)
	if err != nil {
		k.t.Fatal(err)
	}
	k.t.Cleanup(outcome.Close)
	return outcome.Steps
}

func (k kernel) removing() []steps.Step {
	k.t.Helper()
	state := k.state()
	events, err := state.All(k.scope)
	if err != nil {
		k.t.Fatal(err)
	}
	outcome := state.Remove(events, k.scope)
	return slices.Concat(outcome.Steps, outcome.Tidy)
}

// left returns what the kernel still has of the scope.
func (k kernel) left() (names []string) {
	k.t.Helper()
	state := k.state()
	probes, err := state.FS.Probes()
	if err != nil {
		k.t.Fatal(err)
	}
	for _, probe := range probes {
		if strings.TrimSuffix(probe.Event.Group, companionSuffix) == k.scope.Group {
			names = append(names, probe.Event.String())
		}
	}
	if state.HasInstance(k.scope.Instance) {
		names = append(names, "the instance")
	}
	return names
}

func TestLiveDeathAtAnyStepLeavesNothingUnfound(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.12")
	program := twoFunctions.Copy(t)
	for name, prepare := range map[string]func(k kernel) []steps.Step{
		"add": func(k kernel) []steps.Step { return k.adding("one") },
		"add again after a death": func(k kernel) []steps.Step {
			k.apply(k.adding("one"))
			k.apply(k.removing()[:2]) // the instance and the companion stay
			return k.adding("one")
		},
		"add to an event": func(k kernel) []steps.Step {
			k.apply(k.adding("one"))
			return k.adding("two")
		},
		"rm": func(k kernel) []steps.Step {
			k.apply(k.adding("one"))
			return k.removing()
		},
	} {
		t.Run(name, func(t *testing.T) {
			for done, total := 1, 2; done < total; done++ {
				private := testkit.PrivateName()
				k := kernel{t, Within{Group: private, Instance: private}, program}
				operation := prepare(k)
				total = len(operation)
				k.apply(operation[:done])
				// Both must find everything: rm --all, and clean where no probe is listed.
				if state := k.state(); len(state.List(k.scope, false)) == 0 {
					if sweep := state.Sweep(k.scope).Steps; steps.Script(sweep) != steps.Script(k.removing()) {
						t.Errorf("after %q, clean differs from rm --all:\n%s", operation[done-1].Why, steps.Script(sweep))
					}
				}
				k.apply(k.removing())
				if left := k.left(); len(left) > 0 {
					t.Errorf("after %q, rm --all left %v", operation[done-1].Why, left)
				}
			}
		})
	}
}
