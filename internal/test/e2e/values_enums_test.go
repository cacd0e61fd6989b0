package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var enumsOfRust = map[string]*testkit.Fixture{"rust-O0": testkit.Rust("testdata/values/enums.rs", "-g")}

func TestLiveValuesOfSmallRustEnums(t *testing.T) {
	eachBuild(t, enumsOfRust, func(t *testing.T, _, program string) {
		run := recordLibrary(t, program, "enums::fn_*", "--return")
		wantCalls(t, "parameters and results", strings.ReplaceAll(run.report(t), "enums::", ""), run.calls("fn_"))

		run = recordLibrary(t, program, "enums::after_union", "--arg", "next")
		wantText(t, run.report(t), run.calls("after_union")[0])

		run = recordLibrary(t, program, "enums::after_wide", "--arg", "next")
		if text := run.report(t); !regexp.MustCompile(`after_wide\(next=(8\)|<)`).MatchString(text) {
			t.Errorf("next is neither right nor withheld:\n%s", text)
		}
	})
}
