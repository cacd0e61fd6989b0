package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

const (
	libraryCXX  = "testdata/values/library.cc"
	libraryRust = "testdata/values/library.rs"
)

var (
	// The names are those that eachBuild takes to an arm64 guest.
	libraryBuildsOfCXX = map[string]*testkit.Fixture{
		"g++-O0":    testkit.CXX(libraryCXX, "-g", "-O0", "-std=c++20"),
		"g++-O2":    testkit.CXX(libraryCXX, "-gdwarf-4", "-O2", "-std=c++20"),
		"clang-O2":  testkit.Clang(libraryCXX, "-g", "-O2", "-std=c++20"),
		"libc++-O0": withLibcxx("-O0"),
		"libc++-O2": withLibcxx("-O2"),
	}
	libraryBuildsOfRust = map[string]*testkit.Fixture{
		"rust-O0": testkit.Rust(libraryRust, "-g"),
		"rust-O":  testkit.Rust(libraryRust, "-g", "-O"),
	}
)

// withLibcxx links libc++ into the program, so that no probe can follow a call into the system's copy.
func withLibcxx(level string) *testkit.Fixture {
	return testkit.Clang(libraryCXX, "-g", level, "-std=c++20", "-stdlib=libc++", "-static-libstdc++").Only("amd64")
}

// callLine matches a call in text, without the path of its function and its duration.
var callLine = regexp.MustCompile(`(?m)\] (?:library::)?((?:fn_\w+|pick)\(.*?)(?:  [\d.]+[nµm]?s.*)?$`)

func callsInText(text string) (calls []string) {
	for _, match := range callLine.FindAllStringSubmatch(text, -1) {
		calls = append(calls, match[1])
	}
	return calls
}

// libraryRun is a recorded run of a program that prints its own calls.
type libraryRun struct {
	recording, printed string
}

func recordLibrary(t *testing.T, program string, operands ...string) libraryRun {
	t.Helper()
	recording := filepath.Join(testkit.TempDir(t), "recording")
	args := slices.Concat([]string{"record", "-o", recording, program}, operands, []string{"--", program})
	return libraryRun{recording, testkit.Uprobe(t, args...).OK(t).Stdout}
}

func (r libraryRun) report(t *testing.T, flags ...string) string {
	t.Helper()
	return testkit.Uprobe(t, append([]string{"report", r.recording, "--view", "trace"}, flags...)...).OK(t).Stdout
}

// calls returns the printed calls whose text starts with a prefix: those at some indexes, or else all.
func (r libraryRun) calls(prefix string, indexes ...int) (chosen []string) {
	all := slices.DeleteFunc(strings.Split(r.printed, "\n"), func(line string) bool { return !strings.HasPrefix(line, prefix) })
	if indexes == nil {
		return all
	}
	for _, i := range indexes {
		chosen = append(chosen, all[i])
	}
	return chosen
}

func wantCalls(t *testing.T, what, text string, want []string) {
	t.Helper()
	got := callsInText(text)
	if len(got) != len(want) || len(want) == 0 {
		t.Errorf("%s: got\n%s\nwant\n%s", what, text, strings.Join(want, "\n"))
		return
	}
	for i := range want {
		if got[i] != want[i] {
			t.Errorf("%s:\n got %s\nwant %s", what, got[i], want[i])
		}
	}
}

// libraryFilter is a filter on one function, and the indexes of the calls that meet it.
type libraryFilter struct {
	function, filter string
	calls            []int
}

// checkFilters tests each filter on the recording, and live.
func checkFilters(t *testing.T, program, path string, run libraryRun, filters []libraryFilter) {
	t.Helper()
	for _, c := range filters {
		want := run.calls(c.function+"(", c.calls...)
		saved := strings.Split(run.report(t, "--filter", c.filter), "\n")
		saved = slices.DeleteFunc(saved, func(line string) bool { return !strings.Contains(line, c.function+"(") })
		wantCalls(t, "saved, "+c.filter, strings.Join(saved, "\n"), want)
		out := filepath.Join(testkit.TempDir(t), "out")
		testkit.Uprobe(t, "trace", program, path+c.function, "--return", "--filter", c.filter, "-o", out, "--", program).OK(t)
		live, err := os.ReadFile(out)
		if err != nil {
			t.Fatal(err)
		}
		wantCalls(t, c.filter, string(live), want)
	}
}

func TestLiveValuesOfCXXLibraries(t *testing.T) {
	eachBuild(t, libraryBuildsOfCXX, func(t *testing.T, build, program string) {
		run := recordLibrary(t, program, "fn_*", "--return")
		wantCalls(t, "parameters", run.report(t), run.calls("fn_"))
		lines := run.report(t, "--json")
		checkOptionalInJSON(t, lines)
		wantText(t, lines, `"o":{"optional":null}`)

		expressions := argFlags("call", "len(v)", "v[1].id", "len(s)", "s[2]", "p->id", "o->id", "len(name)", "c.1")
		picked := recordLibrary(t, program, append(expressions, "pick")...)
		wantCalls(t, "expressions", picked.report(t), picked.calls("pick"))

		if testkit.InGuest() || !strings.HasSuffix(build, "++-O2") {
			return
		}
		// A reference to a string is grouped by its text, and not by its address.
		grouped := testkit.Uprobe(t, "count", program, "fn_string", "--by", "s", "--sum", "len(s)", "--", program).OK(t)
		if !regexp.MustCompile(`(?m)^ +1 +5 +fn_string +"?short"?$`).MatchString(grouped.Stdout) {
			t.Errorf("grouped by a string:\n%s", grouped.Stdout)
		}
		checkFilters(t, program, "", run, []libraryFilter{
			{"fn_string", `s == "short" || copy ~ "twenty-three*"`, []int{0, 2}},
			{"fn_string", `len(s) > 22 && ret ~ "a text*"`, []int{1}},
			{"fn_vector", `len(v) == 3 && v[1] < 0 && items[1].id == 2`, []int{0}},
			{"fn_vector", `len(items) == 0`, []int{1}},
			{"fn_owners", `one == nullptr`, []int{1}},
			{"fn_owners", `many->id == 8`, []int{0}},
			{"fn_optional", `n == 5 && s == "held" && ret`, []int{0}},
			{"fn_optional", `ret == nullopt && !s`, []int{1}},
			{"fn_nested", `*o == nullopt`, []int{1}},
			{"fn_variant", `c == Item || c.int < 0`, []int{1, 3}},
		})
	})
}

// checkOptionalInJSON requires the members as they were, without a stale value, and the view as a detail.
func checkOptionalInJSON(t *testing.T, lines string) {
	t.Helper()
	type row struct {
		Func   string
		Args   map[string]json.RawMessage
		Detail map[string]json.RawMessage `json:"arg_detail"`
	}
	var got []string
	for _, r := range testkit.JSONLines[row](t, lines) {
		if strings.HasPrefix(r.Func, "fn_optional") {
			members := regexp.MustCompile(`"(?:_M_value|__val_)":(\w+).*engaged_?":(\w+)`).FindStringSubmatch(string(r.Args["n"]))
			got = append(got, strings.Join(members[min(1, len(members)):], " "), string(r.Detail["n"]), string(r.Detail["s"]))
		}
	}
	if want := []string{"5 true", "5", `"held"`, "null false", "null", "null"}; !slices.Equal(got, want) {
		t.Errorf("optionals in JSON: got %q, want %q", got, want)
	}
}

func TestLiveValuesOfRustLibrary(t *testing.T) {
	eachBuild(t, libraryBuildsOfRust, func(t *testing.T, build, program string) {
		run := recordLibrary(t, program, "library::fn_*", "--return")
		wantCalls(t, "parameters", run.report(t), run.calls("fn_"))
		wantText(t, run.report(t, "--json"), `{"kind":"InvalidData","error":"bad header"}`)

		picked := recordLibrary(t, program, append(argFlags("call", "p.id", "b.weight", "o.Some.id"), "library::pick")...)
		wantCalls(t, "expressions", picked.report(t), picked.calls("pick"))

		if build == "rust-O0" { // a large result needs no bpf(2) there
			vars := testkit.Uprobe(t, "vars", program, "library::fn_large").OK(t).Stdout
			wantText(t, vars, "memory at %ax")
			return
		}
		checkFilters(t, program, "library::", run, []libraryFilter{
			{"fn_open", `ret == Err && ret.Err.Os == ENOENT`, []int{0}},
			{"fn_open", `ret != Err`, []int{1}},
			{"fn_find", `ret == None`, []int{0}},
			{"fn_find", `ret == Some && ret.Some.id == 7`, []int{1}},
			{"fn_large", `ret != Ok`, []int{0}},
			{"fn_error", `e == Custom || e.Kind == TimedOut`, []int{1, 2, 4}},
			{"fn_error", `e.Custom.error == "bad header"`, []int{4}},
			{"fn_boxed", `e == "library::Odd"`, []int{0}},
			{"fn_boxed", `e ~ "*luck"`, []int{1}},
			{"fn_wrapped", `path ~ "/etc/*" && len(name) == 4`, []int{0}},
			{"fn_wrapped", `n > 3`, []int{1}},
			{"fn_wrapped", `o.Some == -1`, []int{0}},
			{"fn_shapes", `seen == "library::Square"`, []int{1}},
			{"fn_unsized", `name == "name" && list[1] == 6`, []int{0}},
		})
	})
}

var messageBuilds = map[string]*testkit.Fixture{
	"rust-O":        testkit.Rust("testdata/values/message.rs", "-g", "-O"),
	"fixed address": testkit.Rust("testdata/values/message.rs", "-g", "-Crelocation-model=static"),
}

func TestLiveValueOfARustMessageWithNoStringType(t *testing.T) {
	eachBuild(t, messageBuilds, func(t *testing.T, _, program string) {
		wantText(t, recordLibrary(t, program, "message::report").report(t), `Custom({kind=Other, error="no luck"})`)
	})
}
