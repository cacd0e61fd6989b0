package e2e

import (
	"os/exec"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var inheritProgram = testkit.C("testdata/inherit/inherit.c", "-O1")

func TestLiveCommandInheritsWhatItWouldUntraced(t *testing.T) {
	testkit.OnKernels(t, "5.10", "arm64")
	testkit.NeedTracing(t)
	program := inheritProgram.Copy(t)
	// Each signal is ignored and not blocked in one run, and the reverse in the other.
	const odd, even = "5555555555555555", "aaaaaaaaaaaaaaaa"
	for _, sets := range [][2]string{{odd, even}, {even, odd}} {
		ignored, blocked := sets[0], sets[1]
		untraced := testkit.Run(t, exec.Command(program, ignored, blocked, program)).OK(t)
		traced := testkit.Run(t, exec.Command(program, ignored, blocked,
			testkit.Binary(t), "count", program, "report", "-o", program+".out", "--user", "0", "--", program)).OK(t)
		if traced.Stdout != untraced.Stdout {
			t.Errorf("untraced:\n%s\ntraced:\n%s", untraced.Stdout, traced.Stdout)
		}
		t.Setenv("GODEBUG", "tarinsecurepath=0") // the launcher borrows this variable, so try it both unset and set
	}
}
