package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var untypedResults = testkit.C("testdata/values/untyped.c", "-O2", "-g0")

func TestLiveUntypedResultsAreRightOrRaw(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := untypedResults.Copy(t)
	shown := testkit.Uprobe(t, "trace", program, "is_*", "--return", "--", program).OK(t).Stdout
	printed := regexp.MustCompile(`(?m)^(is_\w+) (-?\d+)$`).FindAllStringSubmatch(shown, -1)
	if len(printed) == 0 {
		t.Fatalf("the program printed nothing:\n%s", shown)
	}
	for _, line := range printed {
		call, result := line[1]+"(?) = ", line[2]
		if !strings.Contains(shown, call+result+" ") && !strings.Contains(shown, call+"raw(") {
			t.Errorf("%s returned %s:\n%s", line[1], result, shown)
		}
	}
	wantText(t, shown, "is_small(?) = 42 ", "is_false(?) = 0 ")

	shown = testkit.Uprobe(t, "trace", program, "is_cut_to_zero", "is_small", "--filter", "ret != 0", "--", program).OK(t).Stdout
	wantText(t, shown, "is_small(?)")
	if strings.Contains(shown, "is_cut_to_zero(?)") {
		t.Errorf("a result of 0 passes ret != 0:\n%s", shown)
	}
}

func TestLiveStackSlotsBeyondTheStack(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := untypedResults.Copy(t)
	shown := testkit.Uprobe(t, "trace", program, "is_small", "--arg", "slot=$stack99999:int",
		"--arg", "load=+800000(%sp):int", "--", program).OK(t).Stdout
	wantText(t, shown, "is_small(slot=<unreadable memory>, load=<unreadable memory>)")
}
