package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// splitBuild compiles in the fixture's own folder, as clang leaves its .dwo files in the current one.
func splitBuild(source, compiler, after string) *testkit.Fixture {
	recipe := fmt.Sprintf(`set -- "$PWD/$1"; cd "$DIR"; %s -o "$OUT" "$1"; %s`, compiler, after)
	return testkit.Script("values", recipe, source)
}

const splitFlags = " -w -gsplit-dwarf " + findSDT

var valuesSplit = map[string]*testkit.Fixture{
	"gcc-O2":            splitBuild(valuesC, "$CC -g -O2"+splitFlags, ""),
	"gcc-O0-dwarf4-dwp": splitBuild(valuesC, "$CC -gdwarf-4"+splitFlags, "${CROSS}dwp -o values.dwp *.dwo; rm *.dwo"),
	"clang-O2":          splitBuild(valuesC, "$CLANG -g -O2"+splitFlags, "llvm-dwp -o values.dwp *.dwo; rm *.dwo").Needs("clang", "llvm-dwp"),
	"g++-O2":            splitBuild(valuesCXX, "$CXX -g -O2 -std=c++17"+splitFlags, "").Needs("g++"),
	"rust-O0-dwo":       splitBuild(valuesRs, "rustc -g -Csplit-debuginfo=unpacked", "").Needs("rustc").Only("amd64"),
	"rust-O-dwp":        splitBuild(valuesRs, "rustc -g -O -Csplit-debuginfo=packed", "").Needs("rustc").Only("amd64"),
}

func TestLiveValuesFromSplitDWARF(t *testing.T) {
	testkit.OnKernels(t, "arm64")
	eachBuild(t, valuesSplit, func(t *testing.T, _, program string) { checkEveryFunction(t, program) })
}

func TestMissingSplitDWARFIsExplained(t *testing.T) {
	program := splitBuild(valuesC, "$CC -g -O2"+splitFlags, "rm *.dwo").Path(t)
	result := testkit.Uprobe(t, "trace", program, "main", "--dry-run").OK(t)
	if !strings.Contains(result.Stderr, "values.dwo is missing") {
		t.Errorf("want a note that names the file: %v", result)
	}
}
