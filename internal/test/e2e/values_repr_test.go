package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var reprBuilds = map[string]*testkit.Fixture{
	"rust-O0": testkit.Rust("testdata/values/repr.rs", "-g"),
	"rust-O":  testkit.Rust("testdata/values/repr.rs", "-g", "-O"),
}

var reprCall = regexp.MustCompile(`(?m)\] repr::([\w:]+)\((?:v=(.*), )?next=(.*?)\)(?: = (.*?))?  \S+s$`)

func TestLiveValuesThatReprCMoves(t *testing.T) {
	eachBuild(t, reprBuilds, func(t *testing.T, _, program string) {
		run := recordLibrary(t, program, "repr::?_*", "--return")
		text := run.report(t)
		calls, printed := reprCall.FindAllStringSubmatch(text, -1), strings.Fields(strings.ReplaceAll(run.printed, ", ", ","))
		if len(calls) != len(printed) || len(calls) == 0 {
			t.Fatalf("got\n%s\nwant\n%s", text, run.printed)
		}
		for i, call := range calls {
			name := call[1]
			// The code settles these, so a mark will not do.
			isSettled := !strings.Contains(name, "float") && (name[0] == 'r' || strings.HasSuffix(name, "takes"))
			for j, want := range strings.Split(printed[i], "|") {
				got := strings.ReplaceAll(call[j+1], ", ", ",")
				if got != want && (isSettled || !strings.HasPrefix(got, "<")) {
					t.Errorf("%s shows %s, want %s", name, got, want)
				}
			}
		}
	})
}
