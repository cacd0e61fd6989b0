package testkit

import (
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
)

func TestFailedBuildTellsALackOfToolsFromABrokenFixture(t *testing.T) {
	t.Setenv(testenv.Cache, t.TempDir())
	const compile = `echo 'int main(void) {}' | $CC -xc - -o "$OUT" `
	Script("empty", compile).Path(t)
	for name, c := range map[string]struct{ recipe, lacks string }{
		"program":      {`no-such-program "$OUT"`, "no-such-program"},
		"library":      {compile + "-lnosuchlibrary", "gcc with -lnosuchlibrary"},
		"linker":       {compile + "-fuse-ld=nosuchlinker", "gcc with -fuse-ld=nosuchlinker"},
		"header":       {`echo '#include <no/such.h>' | $CC -xc - -o "$OUT"`, "gcc with <no/such.h>"},
		"syntax error": {`echo 'int main(' | $CC -g -xc - -o "$OUT"`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := Script("broken", c.recipe).build()
			if got.MissingTool != c.lacks {
				t.Errorf("lacks %q, want %q", got.MissingTool, c.lacks)
			}
			if c.lacks == "" && !strings.Contains(got.Failure, "error") {
				t.Errorf("the failure is %q, want the compiler's error", got.Failure)
			}
		})
	}
}
