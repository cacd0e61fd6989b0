package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

const (
	trapsC  = "testdata/values/traps.c"
	trapsRs = "testdata/values/traps.rs"
)

var (
	valuesTraps = map[string]*testkit.Fixture{
		"gcc-O0":   testkit.C(trapsC, "-g", "-O0", "-w").Only("amd64"),
		"gcc-O2":   testkit.C(trapsC, "-g", "-O2", "-w").Only("amd64"),
		"clang-O0": testkit.Clang(trapsC, "-g", "-O0", "-w").Only("amd64"),
		"clang-O2": testkit.Clang(trapsC, "-g", "-O2", "-w").Only("amd64"),
		"clang-O3": testkit.Clang(trapsC, "-g", "-O3", "-w").Only("amd64"),
		"rust-O0":  testkit.Rust(trapsRs, "-g").Only("amd64"),
		"rust-O":   testkit.Rust(trapsRs, "-g", "-O").Only("amd64"),
	}
	fiveHundredSignatures = testkit.Script("signatures", `GOARCH= go run "$1" c 8 500 | $CC -g -O0 -w -o "$OUT" -x c -`, "testdata/values/generate/main.go")
)

func TestLiveValuesAreRightOrWithheld(t *testing.T) {
	testkit.NeedArch(t, "amd64")
	const withheld = `<[^>]+>`
	eachBuild(t, valuesTraps, func(t *testing.T, build, program string) {
		// What stands between « and » may be withheld, but never wrong.
		calls := []string{
			`fn_windows\(a=«1», b=«2»\)`, `fn_half\(p={used=3, unused=«4»}\)`, `fn_straddling\(.*, last=8\)`,
			`fn_second\(p=«{used=«11», unused=«12»}»\)`, `fn_promoted\(p=«0x7f[0-9a-f]+», last=«22»\)`,
			`fn_padded\(.*, last=«9»\)`, `fn_either\(e={text=0x500000, n=5242880}\)`, `fn_triple\(n=1\) = «{a=1, b=5242880, c=5242880}»`,
		}
		switch build {
		case "clang-O0":
			calls = append(calls, `fn_triple\(n=1\) = {a=1,`)
		case "rust-O0":
			calls = []string{`fn_owned\(n=1\) = "owned"`, `fn_path\(path="/etc"\)`}
		case "rust-O":
			calls = []string{`fn_owned\(n=«1»\) = «"owned"»`, `fn_path\(path="/etc"\)`}
		}
		shown := testkit.Uprobe(t, "trace", program, "*fn_*", "--return", "--", program).OK(t).Stdout
		for _, call := range calls {
			if !regexp.MustCompile(strings.NewReplacer("«", "(", "»", "|"+withheld+")").Replace(call)).MatchString(shown) {
				t.Errorf("no %s in\n%s", call, shown)
			}
		}
	})
}

func TestLiveValuesOfManySignaturesShareEvents(t *testing.T) {
	testkit.OnKernels(t, "5.10")
	testkit.NeedTracing(t)
	const most = 6 // three sizes, for entries and for returns
	program := fiveHundredSignatures.Copy(t)
	result := testkit.Uprobe(t, "trace", program, "fn_*", "--return", "--explain", "--", program).OK(t)
	events := regexp.MustCompile(`/(probe|return)\d+\b`).FindAllString(result.Stderr, -1)
	slices.Sort(events)
	if events = slices.Compact(events); len(events) == 0 || len(events) > most {
		t.Errorf("the events are %q, want 1 to %d", events, most)
	}
	wantText(t, result.Stderr, "Tracing 500 functions")
}
