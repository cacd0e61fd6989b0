package place

import (
	"errors"
	"slices"
	"testing"

	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/test/testkit"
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

func TestExitsThatOnlyTheDecoderCanJudgeAreApproximateWithoutIt(t *testing.T) {
	path := testkit.C("testdata/inexact.c").Only("amd64").Path(t)
	for name, want := range map[string][]bool{"shared": {true, true}, "dispatch": {true, false}, "alone": {false}} {
		set, err := target.Resolve([]string{path, name + "%return"}, target.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer set.Close()
		placement, err := Place(set.Sites, Options{Method: Exits})
		if err != nil {
			t.Fatal(err)
		}
		var got []bool
		for _, probe := range placement.Probes {
			got = append(got, probe.IsApproximate())
		}
		if !slices.Equal(got, want) {
			t.Errorf("the exits of %s are approximate: %v, want %v", name, got, want)
		}
	}
}
