package sorting

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAgreesWithSlices(t *testing.T) {
	// Ties show whether a sort is stable.
	byTens := func(a, b int) int { return a/10 - b/10 }
	rapid.Check(t, func(t *rapid.T) {
		input := rapid.SliceOfN(rapid.IntRange(0, 99), 0, 200).Draw(t, "input")

		stable := slices.Clone(input)
		Stable(stable, byTens)
		if want := slices.SortedStableFunc(slices.Values(input), byTens); !slices.Equal(stable, want) {
			t.Errorf("Stable gave %v, want %v", stable, want)
		}

		sorted := slices.Clone(input)
		Sort(sorted, func(a, b int) int { return a - b })
		if want := slices.Sorted(slices.Values(input)); !slices.Equal(sorted, want) {
			t.Errorf("Sort gave %v, want %v", sorted, want)
		}
	})
}
