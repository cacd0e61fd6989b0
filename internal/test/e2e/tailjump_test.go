package e2e

import (
	"runtime"
	"slices"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var jumperProgram = testkit.C("testdata/lasting/jumper.c", "-O2", "-g")

func TestLiveTailShowsAJumpAsTraceDoes(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.AnyArch(t)
	w, program := newWorkspace(t), jumperProgram.Copy(t)
	w.do("add", program, "forward%return", "--return-method", "exits").OK(t)
	runProgram(t, program)

	type row struct {
		Type     string
		TailCall bool `json:"tail_call"`
		Untimed  bool
	}
	want := []row{{Type: "return"}, {Type: "jump", TailCall: true, Untimed: true}}
	tailed := testkit.JSONLines[row](t, w.do("tail", "--snapshot", "--json").OK(t).Stdout)
	if !slices.Equal(tailed, want) {
		t.Errorf("tail shows %+v, want %+v", tailed, want)
	}
	jumpLine := "(forward)  untimed (tail call)\n"
	if runtime.GOARCH == "arm64" { // there, the text cannot tell this jump from one of a switch
		jumpLine = "untimed (tail call)  approximate\n"
	}
	wantText(t, w.do("tail", "--snapshot").OK(t).Stdout, "(<- forward) ret=", jumpLine)

	run := testkit.Uprobe(t, "trace", program, "forward%return", "--return-method", "exits", "--json", "--", program)
	if traced := testkit.JSONLines[row](t, run.OK(t).Stdout); !slices.Equal(traced, want) {
		t.Errorf("trace shows %+v, want %+v", traced, want)
	}
}
