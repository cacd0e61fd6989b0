package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var generatedCode = testkit.C("testdata/why/generated.c", "-O2").Only("amd64")

func TestLiveWhyNamesGeneratedCodeThatIsRunning(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.12")
	program, file := generatedCode.Copy(t), filepath.Join(t.TempDir(), "why.json")
	result := testkit.Uprobe(t, "why", program, "handle", "--no-system-wide", "--json", "-o", file, "--", program).OK(t)
	bpfOK(t, os.Remove(result.Stdout))
	call := whyRowsIn(t, file)[0]
	if !slices.ContainsFunc(call.Causes, func(c whyCause) bool { return slices.Index(c.Stack, "count_down") == 0 }) {
		t.Errorf("no time is given to count_down: %+v", call)
	}
}
