package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var valuesInlined = map[string]*testkit.Fixture{
	"gcc-O2":  testkit.C("testdata/values/inlined.c", "-g", "-O2"),
	"gcc-lto": testkit.C("testdata/values/inlined.c", "-g", "-O3", "-flto"),
	"clang":   testkit.Clang("testdata/values/inlined.c", "-g", "-O2"),
	"go":      testkit.Go("testdata/values/inlined.go"),
}

func TestLiveInlinedCopiesAreHitOnceACall(t *testing.T) {
	eachBuild(t, valuesInlined, func(t *testing.T, _, program string) {
		want := testkit.JSONLines[map[string]int](t, testkit.Run(t, exec.Command(program)).OK(t).Stdout)[0]
		out := filepath.Join(testkit.TempDir(t), "out")
		testkit.Uprobe(t, slices.Concat([]string{"trace", program}, slices.Sorted(maps.Keys(want)), []string{"--json", "-o", out, "--", program})...).OK(t)
		traced, _ := os.ReadFile(out)
		got := map[string]int{}
		for _, call := range testkit.JSONLines[shownCall](t, string(traced)) {
			got[call.Func]++
		}
		if !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
