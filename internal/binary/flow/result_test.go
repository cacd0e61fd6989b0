package flow_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func resultsBuiltBy(compiler, flags string) *testkit.Fixture {
	tool, _, _ := strings.Cut(compiler, " ")
	return testkit.Script("results", compiler+" "+flags+` -o "$OUT" "$1"`, "testdata/results.c").Needs(tool).Only("amd64")
}

var resultBuilds = map[string]*testkit.Fixture{
	"gcc-O0":       resultsBuiltBy("gcc", "-O0"),
	"gcc-O2":       resultsBuiltBy("gcc", "-O2 -fstack-protector-all"),
	"gcc-Os":       resultsBuiltBy("gcc", "-Os"),
	"clang-O0":     resultsBuiltBy("clang", "-O0"),
	"clang-O2":     resultsBuiltBy("clang", "-O2"),
	"arm64-gcc-O0": resultsBuiltBy("aarch64-linux-gnu-gcc", "-O0"),
	"arm64-gcc-O2": resultsBuiltBy("aarch64-linux-gnu-gcc", "-O2"),
}

func TestResultWidthIsRightOrUnknown(t *testing.T) {
	// A bool may be computed in a whole register, and then reads right at that width too.
	rightWidths := map[string][]int{"int": {0, 32}, "long": {0, 64}, "bool": {0, 8, 32}, "float": {0}, "void": {0}}
	mustBeKnown := []string{"int_error", "int_member", "int_sum", "int_stored", "bool_equal", "long_member", "long_sum"}
	for build, fixture := range resultBuilds {
		t.Run(build, func(t *testing.T) {
			file, err := elfsym.Open(fixture.Path(t))
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			program, err := flow.New(file)
			if err != nil {
				t.Fatal(err)
			}
			machine, _ := arch.For(file.ELF())
			functions, _ := file.Functions()
			for _, fn := range functions {
				returns, _, _ := strings.Cut(fn.Name, "_")
				if rightWidths[returns] == nil {
					continue
				}
				if fn.Name == "int_low_half" && strings.HasSuffix(build, "-O0") {
					continue // its code is that of a function that returns the whole long
				}
				result := program.Result(fn, machine.C)
				if !slices.Contains(rightWidths[returns], result.Bits) {
					t.Errorf("%s has a result of %d bits", fn.Name, result.Bits)
				}
				if result.Bits == 0 && slices.Contains(mustBeKnown, fn.Name) {
					t.Errorf("the width of %s is not found", fn.Name)
				}
				returnsInteger := returns != "float" && returns != "void"
				if len(result.Set) > 0 && !returnsInteger {
					t.Errorf("%s sets a result in %s", fn.Name, result.Set)
				}
				if result.Untouched && returnsInteger {
					t.Errorf("%s has no result", fn.Name)
				}
			}
		})
	}
}
