package run

import (
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var pair = testkit.C("testdata/pair.c", "-O2", "-g").Only("amd64", "arm64")

func prepare(t *testing.T, spec Spec, sites ...string) *Plan {
	t.Helper()
	spec.Operands = append([]string{pair.Path(t)}, sites...)
	plan, _, err := Prepare(spec, host.Cautious())
	must(t, err)
	t.Cleanup(plan.Close)
	return plan
}

// fetched names what a plan's probes read, and whether they follow calls.
func fetched(plan *Plan) string {
	table := &plan.layout.Table
	first := &table.Probes[0]
	var words []string
	for word, holds := range map[string]bool{
		"calls": table.Calls, "stack": table.Stacks, "caller": first.Caller != "", "comm": first.Comm != "",
	} {
		if holds {
			words = append(words, word)
		}
	}
	for _, value := range first.Values {
		words = append(words, value.Name)
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func TestTheOutputsNeedsDecideWhatIsFetched(t *testing.T) {
	for _, c := range []struct {
		name string
		spec Spec
		want string
	}{
		{"a count needs nothing", Spec{}, ""},
		{"the thread's name", Spec{Needs: model.Needs{Comms: true}}, "comm"},
		{"which the kernel's text has anyway", Spec{Needs: model.Needs{Comms: true}, KernelText: true}, ""},
		{"the caller", Spec{Needs: model.Needs{Callers: true}}, "caller"},
		{"a stack", Spec{Needs: model.Needs{Stacks: true}}, "caller stack"},
		{"a parameter as the key", Spec{Needs: model.Needs{Values: []model.Expression{{Text: "n"}}}}, "n"},
		{"the result as the key", Spec{Needs: model.Needs{Values: []model.Expression{{Text: "ret"}}}}, "calls"},
	} {
		got := fetched(prepare(t, c.spec, "first"))
		if strings.Contains(got, "calls") {
			got = strings.Replace(got, "caller ", "", 1) // pairing may read the return address for itself
		}
		if got != c.want {
			t.Errorf("%s: fetched %q, want %q", c.name, got, c.want)
		}
	}
}

func TestPrepareLeavesItsSpecAlone(t *testing.T) {
	args := []string{"raw=arg1", "untouched"}
	spec := Spec{Needs: model.Needs{Values: []model.Expression{{Text: "n"}}}}
	spec.Values.Args = args[:1]
	if name := prepare(t, spec, "first").ValueName("n"); name != "n" {
		t.Errorf("the key is called %q", name)
	}
	if args[1] != "untouched" {
		t.Error("the caller's list became", args)
	}
}

func TestARefusalGivesANewPlan(t *testing.T) {
	plan := prepare(t, Spec{}, "first*", "second*")
	before := plan.Headline()
	rest, notes, err := plan.without(plan.layout.Definitions[:1])
	must(t, err)
	if got := rest.Headline(); !strings.HasPrefix(got, "Tracing second ") {
		t.Error("the new plan says:", got)
	}
	if len(notes) != 1 {
		t.Error("the notes are", notes)
	}
	if rest.layout.Group != plan.layout.Group {
		t.Error("the new plan has another name, although the instance exists by then")
	}
	if got := plan.Headline(); got != before {
		t.Errorf("the old plan changed from %q to %q", before, got)
	}
	if nothing, _, _ := plan.without(plan.layout.Definitions); nothing != nil {
		t.Error("a plan without probes was made")
	}
}

func TestARefusalOfANamedSiteIsAnError(t *testing.T) {
	plan := prepare(t, Spec{}, "first", "second")
	if _, _, err := plan.without(plan.layout.Definitions[:1]); err == nil {
		t.Error("it was skipped")
	}
}
