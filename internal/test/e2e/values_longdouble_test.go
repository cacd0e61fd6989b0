package e2e

import (
	"encoding/json"
	"math/big"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

const longDoubleC = "testdata/values/longdouble.c"

var longDoubleBuilds = map[string]*testkit.Fixture{
	"gcc-O0":   testkit.C(longDoubleC, "-g"),
	"gcc-O2":   testkit.C(longDoubleC, "-g", "-O2"),
	"clang-O0": testkit.Clang(longDoubleC, "-g"),
	"clang-O2": testkit.Clang(longDoubleC, "-g", "-O2"),
	"gcc-quad": testkit.C(longDoubleC, "-g", "-O2", "-DQUAD"),
	"i386":     testkit.Script("i386", `i686-linux-gnu-gcc -static -g -O1 -o "$OUT" "$1"`, longDoubleC).Needs("i686-linux-gnu-gcc").Only("amd64"),
}

// sameLongDouble reports whether what was shown, read at the type's precision, is just what printf's %La wrote.
func sameLongDouble(shown json.RawMessage, printed string, precision uint) bool {
	if strings.HasSuffix(printed, "nan") {
		return string(shown) == `"NaN"`
	}
	got, _, gotErr := big.ParseFloat(strings.Trim(string(shown), `"`), 10, precision, big.ToNearestEven)
	want, _, wantErr := big.ParseFloat(printed, 0, precision, big.ToNearestEven)
	return gotErr == nil && wantErr == nil && got.Cmp(want) == 0 && got.Signbit() == want.Signbit()
}

func TestLiveLongDoubles(t *testing.T) {
	testkit.OnKernels(t, "arm64")
	eachBuild(t, longDoubleBuilds, func(t *testing.T, build, program string) {
		recorded := filepath.Join(testkit.TempDir(t), "recorded")
		args := append([]string{"record", program, "take", "-o", recorded}, argFlags("last", "after", "b=account->balance", "p=*pointer")...)
		printed := strings.Split(strings.TrimSpace(testkit.Uprobe(t, append(args, "--", program)...).OK(t).Stdout), "\n")
		report := func(flags ...string) []shownCall {
			args := append([]string{"report", recorded, "--json"}, flags...)
			return testkit.JSONLines[shownCall](t, testkit.Uprobe(t, args...).OK(t).Stdout)
		}
		calls := report()
		if len(calls) != len(printed) {
			t.Fatalf("traced %d calls of %d", len(calls), len(printed))
		}
		for i, call := range calls {
			fields := strings.Fields(printed[i])
			precision, _ := strconv.Atoi(fields[0])
			for name, want := range map[string]string{"last": fields[1], "b": fields[1], "p": fields[2]} {
				if build == "i386" && name == "b" { // a 64-bit kernel cannot follow that pointer
					continue
				}
				if !sameLongDouble(call.Args[name], want, uint(precision)) {
					t.Errorf("call %d: %s is %s (%s), want %s", i, name, call.Args[name], call.ArgStatus[name], want)
				}
			}
			if string(call.Args["after"]) != strconv.Itoa(i) {
				t.Errorf("call %d: the parameter after them is %s", i, call.Args["after"])
			}
		}
		if kept := report("--filter", "last == 0.1 || last < -1"); len(kept) != 3 || string(kept[0].Args["last"]) != "0.1" {
			t.Errorf("want 0.1, -2.5 and -Inf, got %s", kept)
		}
	})
}
