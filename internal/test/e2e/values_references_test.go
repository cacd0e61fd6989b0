package e2e

import (
	"slices"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	referencesOfCXX  = testkit.CXX("testdata/values/references.cc", "-g", "-O1", "-std=c++20")
	referencesOfRust = testkit.Rust("testdata/values/references.rs", "-g")
)

// numberedCalls returns the parameter call of each line that a verb prints.
func numberedCalls(t *testing.T, verb string, args ...string) (calls []int) {
	t.Helper()
	type row struct{ Args struct{ Call int } }
	printed := testkit.Uprobe(t, slices.Concat([]string{verb, "--json"}, args)...).OK(t).Stdout
	for _, r := range testkit.JSONLines[row](t, printed) {
		calls = append(calls, r.Args.Call)
	}
	return calls
}

func wantSameLiveAndSaved(t *testing.T, program string, filters []libraryFilter) {
	t.Helper()
	recordings := map[string]string{}
	for _, c := range filters {
		if recordings[c.function] == "" {
			recordings[c.function] = recordLibrary(t, program, c.function).recording
		}
		t.Run(c.filter, func(t *testing.T) {
			live := numberedCalls(t, "trace", program, c.function, "--filter", c.filter, "--", program)
			saved := numberedCalls(t, "report", recordings[c.function], "--filter", c.filter)
			if !slices.Equal(live, c.calls) || !slices.Equal(saved, c.calls) {
				t.Errorf("want the calls %v, and got %v live and %v saved", c.calls, live, saved)
			}
		})
	}
}

func TestLiveFiltersTellReferencesFromPointers(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := referencesOfCXX.Copy(t)
	wantSameLiveAndSaved(t, program, []libraryFilter{
		{"nested_ref", "nested == nullopt", []int{0}},
		{"nested_ref", "*nested == nullopt", []int{1}},
		{"nested_ref", "**nested == 5", []int{2}},
		{"nested_ptr", "*to_nested == nullopt", []int{0}},
		{"nested_ptr", "**to_nested == nullopt", []int{1}},
		{"maybe_ref", "maybe", []int{1, 2}},
		{"maybe_ref", "*maybe", []int{2}},
		{"maybe_ptr", "to_maybe", []int{0, 1}},
		{"maybe_ptr", "to_maybe == nullptr", []int{2}},
		{"maybe_ptr", "*to_maybe == nullopt", []int{0}},
		{"numbers", "number == 5 || letter == 'a'", []int{0, 2}},
		{"numbers", "number == one", []int{1}},
		{"numbers", "call > one", []int{2}},
		{"pointer_ref", "pointer == nullptr", []int{0}},
		{"owner_ref", "!owner", []int{0}},
		{"owner_ref", "*owner == 5", []int{2}},
		{"owner_ref", "*owner == 0", []int{1}},
		{"owner_ptr", "!to_owner", []int{2}},
		{"owner_ptr", "!*to_owner && to_owner", []int{0}},
		{"holds", "holder->id == 0", []int{0}},
	})

	summed := testkit.Uprobe(t, "count", program, "numbers", "--sum", "number", "--json", "--", program).OK(t)
	wantText(t, summed.Stdout, `"sum":6`)
	grouped := testkit.Uprobe(t, "report", recordLibrary(t, program, "maybe_ref").recording, "--view", "count", "--by", "*maybe")
	wantText(t, grouped.OK(t).Stdout, "<empty optional>")

	// Only one pointer is followed for what is shown.
	refused := testkit.Uprobe(t, "report", recordLibrary(t, program, "holds").recording, "--filter", "holder->number == 1")
	wantText(t, refused.Stderr, "holder->number is a reference, and only its address was saved")
}

func TestLiveFiltersCompareWhatRustBorrows(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	wantSameLiveAndSaved(t, referencesOfRust.Copy(t), []libraryFilter{
		{"borrows", "number == 5", []int{2}},
		{"borrows", "*number == 5", []int{2}},
		{"borrows", "number > one", []int{2}},
		{"borrows", "maybe == None || maybe.Some == 1", []int{0, 1}},
	})
}
