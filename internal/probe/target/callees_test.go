package target

import (
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// wide has main call top, which calls more functions than the limit.
var wide = testkit.Script("wide", `{
	for i in $(seq 1001); do echo "void f$i(void) {}"; done
	echo 'void top(void) {'; for i in $(seq 1001); do echo "f$i();"; done; echo '}'
	echo 'int puts(const char *); int again(int n) { return n ? again(n - 1) + puts("") : 0; }'
	echo 'int main(void) { top(); return again(2); }'
	} | $CC -x c - -o "$OUT"`)

func TestCalleesStopAtTheirBound(t *testing.T) {
	path := wide.Path(t)
	set := resolve(t, Options{}, path, "main")
	if err := set.AddCallees(1, nil); err != nil {
		t.Fatal(err)
	}
	wantSites(t, set, "entry main", "entry top?", "entry again?")

	const want = "reaches 1003 functions at level 2, which is more than the limit of 1000; use --callees 1, which adds 2"
	if err := resolve(t, Options{}, path, "main").AddCallees(2, nil); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}

	recursive := resolve(t, Options{}, path, "again")
	if err := recursive.AddCallees(1<<30, nil); err != nil {
		t.Fatal(err)
	}
	wantSites(t, recursive, "entry again")
	if !slices.ContainsFunc(recursive.Notes.Lines(), func(line string) bool { return strings.HasSuffix(line, ": puts") }) {
		t.Errorf("the notes do not name puts: %q", recursive.Notes.Lines())
	}
}
