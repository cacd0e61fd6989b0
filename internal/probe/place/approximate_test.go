package place

import (
	"errors"
	"slices"
	"testing"

	"github.com/uprobe/uprobe/internal/probe/target"
)

func TestSkippedSiteMakesItsFunctionApproximate(t *testing.T) {
	entry, other := &target.Site{Name: "f"}, &target.Site{Name: "g"}
	placement := Placement{
		Probes:  []Probe{{Site: entry}, {Site: other}},
		Skipped: []Skip{{Site: &target.Site{Name: "f", Kind: target.Inlined}}},
	}
	placement.MarkShort()
	if !entry.Approximate {
		t.Error("f is exact, although one of its copies was skipped")
	}
	if other.Approximate {
		t.Error("g is approximate")
	}
}

func TestSkipNotesGiveEachReasonOnce(t *testing.T) {
	var placement Placement
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		placement.Skipped = append(placement.Skipped, Skip{&target.Site{Name: name}, errors.New("it is hashed")})
	}
	placement.Skipped = append(placement.Skipped, Skip{&target.Site{Name: "z"}, errors.New("it is odd")})
	for limit, want := range map[int][]string{
		1: {"Skipped a, b, c and 2 more, each for this reason: it is hashed.", "Skipped 1 more; --explain names them all."},
		2: {"Skipped a, b, c and 2 more, each for this reason: it is hashed.", "Skipped z: it is odd."},
		6: {"Skipped a, b, c, d, e, each for this reason: it is hashed.", "Skipped z: it is odd."},
	} {
		if got := placement.SkipNotes(limit).Lines(); !slices.Equal(got, want) {
			t.Errorf("limit %d: got %q, want %q", limit, got, want)
		}
	}
}
