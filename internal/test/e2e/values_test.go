package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

const (
	valuesC   = "testdata/values/values.c"
	valuesCXX = "testdata/values/values.cc"
	valuesGo  = "testdata/values/values.go"
	valuesRs  = "testdata/values/values.rs"
	// findSDT lets a cross compiler use the host's sys/sdt.h, which is the same for every machine.
	findSDT = "-idirafter/usr/include/x86_64-linux-gnu"
)

var (
	valuesOptimised = testkit.C(valuesC, findSDT, "-g", "-O2")
	valuesGoProgram = testkit.Go(valuesGo)
	valuesNoDWARF   = testkit.C(valuesC, findSDT, "-O2")
	values32Bit     = generatedSignatures("c", 7, `i686-linux-gnu-gcc -static -g -O1 -w -o "$OUT" -x c "$DIR/source"`).Needs("i686-linux-gnu-gcc").Only("amd64")
	valuesLibc      = testkit.C("testdata/values/prototypes.c", "-O0", "-fno-builtin")
	valuesBuildsOfC = map[string]*testkit.Fixture{
		"gcc-O2":          valuesOptimised,
		"gcc-O0":          testkit.C(valuesC, findSDT, "-g", "-O0"),
		"gcc-O2-dwarf4":   testkit.C(valuesC, findSDT, "-gdwarf-4", "-O2", "-no-pie", "-gz"),
		"clang-O0-dwarf4": testkit.Clang(valuesC, findSDT, "-gdwarf-4", "-O0", "-w"),
		"clang-O2":        testkit.Clang(valuesC, findSDT, "-gdwarf-5", "-O2", "-w"),
		"gcc-O2-dwz":      testkit.Script("dwz", `$CC `+findSDT+` -g -O2 -o "$OUT" "$1"; cd "$DIR"; cp dwz twin; dwz -m common dwz twin`, valuesC).Needs("dwz"),
	}
	valuesOtherLanguages = map[string]*testkit.Fixture{
		"g++-O0":     testkit.CXX(valuesCXX, "-g", "-O0", "-std=c++17"),
		"g++-O2":     testkit.CXX(valuesCXX, "-gdwarf-4", "-O2", "-std=c++17"),
		"clang++-O0": testkit.Clang(valuesCXX, "-g", "-O0", "-std=c++17"),
		"clang++-O2": testkit.Clang(valuesCXX, "-g", "-O2", "-std=c++17"),
		"go":         valuesGoProgram,
		"go-1.19":    testkit.Script("old", `GOROOT=/usr/lib/go-1.19 GOFLAGS= GO111MODULE=off CGO_ENABLED=0 /usr/lib/go-1.19/bin/go build -o "$OUT" "$1"`, valuesGo).Needs("/usr/lib/go-1.19/bin/go"),
		"go-N-pie":   testkit.Go(valuesGo, "-gcflags=-N -l", "-buildmode=pie"),
		"rust-O0":    testkit.Rust(valuesRs, "-g"),
		"rust-O":     testkit.Rust(valuesRs, "-g", "-O"),
	}
	valuesSignatures = map[string]*testkit.Fixture{
		"gcc-O0":   generatedSignatures("c", 1, `$CC -g -O0 -w -o "$OUT" -x c "$DIR/source"`),
		"gcc-O2":   generatedSignatures("c", 2, `$CC -g -O2 -w -o "$OUT" -x c "$DIR/source"`),
		"clang-O0": generatedSignatures("c", 3, `$CLANG -g -O0 -w -o "$OUT" -x c "$DIR/source"`).Needs("clang"),
		"clang-O2": generatedSignatures("c", 4, `$CLANG -g -O2 -w -o "$OUT" -x c "$DIR/source"`).Needs("clang"),
		"go":       generatedSignatures("go", 5, `mv "$DIR/source" "$DIR/main.go"; CGO_ENABLED=0 go build -o "$OUT" "$DIR/main.go"`),
		"rust":     generatedSignatures("rust", 6, `rustc -g --crate-name signatures -o "$OUT" "$DIR/source"`).Needs("rustc").Only("amd64"),
	}
)

func generatedSignatures(language string, seed int, build string) *testkit.Fixture {
	recipe := fmt.Sprintf(`GOARCH= go run "$1" %s %d 80 > "$DIR/source"; %s`, language, seed, build)
	return testkit.Script("signatures", recipe, "testdata/values/generate/main.go")
}

// shownCall is a line of the tracer's output, or of what a program says that should be.
type shownCall struct {
	Func      string
	Args      map[string]json.RawMessage
	ArgStatus map[string]string `json:"arg_status"`
	Ret, Rets json.RawMessage
}

// traceValues returns the calls that were traced and those that the program printed, by the function's last name.
func traceValues(t *testing.T, program string, operands ...string) (got, want map[string][]shownCall) {
	t.Helper()
	out := filepath.Join(testkit.TempDir(t), "out")
	result := testkit.Uprobe(t, slices.Concat([]string{"trace"}, operands, []string{"--json", "-o", out, "--", program})...).OK(t)
	traced, err := os.ReadFile(out)
	if err != nil {
		t.Fatal(err)
	}
	byName := func(lines string) map[string][]shownCall {
		calls := map[string][]shownCall{}
		for _, call := range testkit.JSONLines[shownCall](t, lines) {
			name := call.Func[max(strings.Index(call.Func, "fn_"), 0):]
			name = name[:strings.IndexAny(name+"(", "([")]
			name = name[strings.LastIndexAny(name, ".:")+1:]
			calls[name] = append(calls[name], call)
		}
		return calls
	}
	return byName(string(traced)), byName(result.Stdout)
}

// sameValue compares exactly, but for the parts that were not read.
func sameValue(got, want json.RawMessage, mayBeNull func(want json.RawMessage) bool) bool {
	var gotObject, wantObject map[string]json.RawMessage
	var gotArray, wantArray []json.RawMessage
	var gotText, wantText string
	same := func(got, want json.RawMessage) bool { return sameValue(got, want, mayBeNull) }
	switch {
	case string(got) == string(want):
		return true
	case string(got) == "null":
		return mayBeNull(want)
	case string(want) == "null":
		return false
	case json.Unmarshal(got, &gotObject) == nil && json.Unmarshal(want, &wantObject) == nil:
		return maps.EqualFunc(gotObject, wantObject, same)
	case json.Unmarshal(got, &gotArray) == nil && json.Unmarshal(want, &wantArray) == nil:
		return slices.EqualFunc(gotArray, wantArray, same)
	}
	return json.Unmarshal(got, &gotText) == nil && json.Unmarshal(want, &wantText) == nil && gotText == wantText
}

// onlyFloats knows the floats of generated programs by their fraction.
func onlyFloats(want json.RawMessage) bool {
	for part := range strings.SplitSeq(string(want), ",") {
		if !strings.HasSuffix(strings.TrimRight(part, "]}"), ".5") {
			return false
		}
	}
	return true
}

// checkCalls requires every printed value. One may be null only for a reason that is excused; the result is how many were.
func checkCalls(t *testing.T, name string, got, want []shownCall, excused ...string) (unread int) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Errorf("%s: traced %d calls, and the program made %d", name, len(got), len(want))
		return 0
	}
	for i := range want {
		check := func(what string, g, w json.RawMessage) {
			t.Helper()
			status := got[i].ArgStatus[what]
			inFloatRegister := status == "in a floating-point register"
			switch {
			case slices.Contains(excused, status) && sameValue(g, w, func(json.RawMessage) bool { return true }):
				unread++
			case !sameValue(g, w, func(w json.RawMessage) bool { return inFloatRegister && onlyFloats(w) }), !inFloatRegister && status != want[i].ArgStatus[what] && string(w) != "null",
				want[i].ArgStatus[what] != "" && status != want[i].ArgStatus[what]:
				t.Errorf("%s, call %d: %s is %s (%s), want %s (%s)", name, i+1, what, g, status, w, want[i].ArgStatus[what])
			}
		}
		for arg, printed := range want[i].Args {
			check(arg, got[i].Args[arg], printed)
		}
		check("ret", got[i].Ret, want[i].Ret)
		check("rets", got[i].Rets, want[i].Rets)
	}
	return unread
}

func eachBuild(t *testing.T, builds map[string]*testkit.Fixture, test func(t *testing.T, build, program string)) {
	t.Helper()
	testkit.NeedTracing(t)
	for _, name := range slices.Sorted(maps.Keys(builds)) {
		// The host tries every build. A guest adds only its kernel or its machine.
		onArm64 := testkit.Arch() == "arm64" && slices.Contains([]string{"gcc-O0", "clang-O2", "g++-O0", "go"}, name)
		if !testkit.InGuest() || name == "gcc-O2" || onArm64 {
			t.Run(name, func(t *testing.T) { test(t, name, builds[name].Copy(t)) })
		}
	}
}

// checkEveryFunction traces the fn_ functions, and returns how many values were excused.
func checkEveryFunction(t *testing.T, program string, excused ...string) (unread int) {
	t.Helper()
	if testkit.Arch() == "arm64" {
		excused = append(excused, "returned in memory whose address is gone by then", value.PageEnd)
	}
	got, want := traceValues(t, program, program, "*fn_*", "--return")
	if maps.DeleteFunc(want, func(name string, _ []shownCall) bool { return !strings.HasPrefix(name, "fn_") }); len(want) == 0 {
		t.Fatal("the program printed no calls")
	}
	for name := range want {
		unread += checkCalls(t, name, got[name], want[name], excused...)
	}
	return unread
}

func TestLiveValuesOfParametersAndResults(t *testing.T) {
	for _, builds := range []map[string]*testkit.Fixture{valuesBuildsOfC, valuesOtherLanguages} {
		eachBuild(t, builds, func(t *testing.T, _, program string) { checkEveryFunction(t, program) })
	}
}

func TestLiveValuesOfGeneratedSignatures(t *testing.T) {
	eachBuild(t, valuesSignatures, func(t *testing.T, build, program string) {
		excused := map[string][]string{
			"clang-O2": {"optimised out"},
			"rust":     {"passed in a way that is not known"}, // a result that is a struct of one float may be #[repr(C)]
		}
		unread := checkEveryFunction(t, program, excused[build]...)
		if t.Logf("%d of about 640 values were not read", unread); unread > 64 {
			t.Error("that is too many")
		}
	})
}

func sourceLine(t *testing.T, path, marker string) string {
	t.Helper()
	source, err := os.ReadFile(path)
	before, _, found := strings.Cut(string(source), marker)
	if err != nil || !found {
		t.Fatalf("%s has no %s: %v", path, marker, err)
	}
	return fmt.Sprint(filepath.Base(path), ":", strings.Count(before, "\n")+1)
}

func argFlags(args ...string) (flags []string) {
	for _, arg := range args {
		flags = append(flags, "--arg", arg)
	}
	return flags
}

func TestLiveValuesAwayFromPlainEntries(t *testing.T) {
	eachBuild(t, valuesBuildsOfC, func(t *testing.T, _, program string) {
		line := sourceLine(t, valuesC, "// LOCALS")
		var excused []string
		if testkit.Arch() == "arm64" {
			excused = []string{value.PageEnd}
		}
		for _, c := range []struct {
			names, operands []string
		}{
			{[]string{"copied", "inlined", "edge"}, []string{"copied", "inlined", "edge"}},
			{[]string{"chain"}, append(argFlags("req->hdr->len", "skew=req.hdr.skew", "served", "table[2]", "config.name", "buf=buf:bytes[size]"), "chain")},
			{[]string{"locals"}, append(argFlags("i", "total", "name"), line)},
			{[]string{"mark"}, append(argFlags("arg1", "arg2:cstring", "arg3", "arg4"), "usdt:values:mark")},
		} {
			got, want := traceValues(t, program, append([]string{program}, c.operands...)...)
			got["locals"] = got[strings.TrimPrefix(line, "values.c:")]
			for _, name := range c.names {
				checkCalls(t, name, got[name], want[name], excused...)
			}
		}
	})
}

func TestLiveValuesByExpressionInGo(t *testing.T) {
	testkit.NeedTracing(t)
	program := valuesGoProgram.Copy(t)
	got, want := traceValues(t, program, append(argFlags("u.Tags[1]", "len(key)", "generation", "raw=arg2:string", "u.Tags[2]"), program, "main.pick")...)
	want["pick"][0].Args["u.Tags[2]"], want["pick"][0].ArgStatus = []byte("null"), map[string]string{"u.Tags[2]": "index out of range"}
	checkCalls(t, "pick", got["pick"], want["pick"])
}

func TestLiveValuesWithoutDWARF(t *testing.T) {
	testkit.NeedTracing(t)
	program := valuesNoDWARF.Copy(t)
	got, want := traceValues(t, program, append(argFlags("n=arg1:s64", "m=arg2:long"), program, "fn_changes", "--ret", "s32")...)
	checkCalls(t, "fn_changes", got["fn_changes"], want["fn_changes"])

	got, want = traceValues(t, program, append(argFlags("buf=arg2:bytes[arg3:s32]", "served:s64", "len=+0(+24(arg1)):u16"), program, "chain")...)
	for i, call := range want["chain"] {
		want["chain"][i].Args = map[string]json.RawMessage{"buf": call.Args["buf"], "served": call.Args["served"], "len": call.Args["req->hdr->len"]}
	}
	checkCalls(t, "chain", got["chain"], want["chain"])
}

func TestLiveValuesIn32BitProgram(t *testing.T) {
	testkit.NeedTracing(t)
	checkEveryFunction(t, values32Bit.Copy(t), "32-bit pointer that a 64-bit kernel cannot follow")
}

func TestLiveValueFilters(t *testing.T) {
	testkit.OnKernels(t, "5.10", "nobtf", "arm64")
	testkit.NeedTracing(t)
	program, goProgram := valuesOptimised.Copy(t), valuesGoProgram.Copy(t)
	for _, c := range []struct {
		program, site, filter string
		calls                 []int
	}{
		{program, "fn_handle", `req->id > 5 && req->path ~ "/api/*"`, []int{0}},
		{program, "fn_handle", `retries < 0 || req.method == BROKEN`, []int{0, 2}},
		{program, "fn_handle", `!(req->path == "/api/x")`, []int{0, 2}},
		{program, "fn_handle", `req->path ~ "*.html" || req == NULL`, []int{2, 3}},
		{program, "fn_handle", `req->hdr->skew == -9 || (req->id & 3) == 3 && !(retries & 1)`, []int{0, 1}},
		{program, "fn_handle", `ret < -3 && retries >= 0`, []int{2}},
		{goProgram, "main.(*Store).fn_get", `key == "user:42"`, []int{0}},
		{goProgram, "main.(*Store).fn_get", `ret2 != nil`, []int{1}},
	} {
		got, want := traceValues(t, c.program, c.program, c.site, "--return", "--filter", c.filter)
		name := c.site[strings.Index(c.site, "fn_"):]
		var passing []shownCall
		for _, i := range c.calls {
			passing = append(passing, want[name][i])
		}
		checkCalls(t, c.filter, got[name], passing)
	}
}

func TestLiveValuesOfLongStrings(t *testing.T) {
	testkit.NeedTracing(t)
	program := valuesOptimised.Copy(t)
	got, _ := traceValues(t, program, program, "fn_text", "--string-size", "1200")
	var shown []string
	for _, call := range got["fn_text"] {
		shown = append(shown, fmt.Sprint(strings.Count(string(call.Args["s"]), "a"), call.ArgStatus["s"]))
	}
	if want := []string{"0", "127", "128", "1200truncated"}; !slices.Equal(shown, want) {
		t.Errorf("got %q, want %q", shown, want)
	}
}

func TestGuestValuesOfLibc(t *testing.T) {
	testkit.NeedGuest(t)
	got, want := traceValues(t, valuesLibc.Copy(t), "libc", "getenv", "strlen", "write", "--return")
	for name := range want {
		ours := slices.DeleteFunc(got[name], func(call shownCall) bool {
			text := string(call.Args["name"]) + string(call.Args["s"]) + string(call.Args["buf"])
			return !strings.HasPrefix(text, `"VALUES_`) || name == "strlen" && text != `"VALUES_LENGTH"`
		})
		checkCalls(t, name, ours, want[name])
	}
}

func TestVars(t *testing.T) {
	testkit.NeedArch(t, "amd64")
	type row struct {
		Name, Role, Type, Problem string
		Fetch                     []string
	}
	vars := func(operands ...string) (lines []string) {
		for _, r := range testkit.JSONLines[row](t, testkit.UprobeAsUser(t, append([]string{"vars", "--json"}, operands...)...).OK(t).Stdout) {
			lines = append(lines, fmt.Sprintf("%s %s %s: %s", r.Role, r.Type, r.Name, strings.Join(r.Fetch[:min(len(r.Fetch), 3)], " ")+r.Problem))
		}
		return lines
	}
	want := []string{
		"parameter struct request * req: req=%di:x64 req_id=+0(%di):s32 req_path=+0(+8(%di)):string",
		"parameter int retries: retries=%si:s32",
		"result int ret: ret=%ax:s32",
	}
	for name, build := range valuesBuildsOfC {
		if got := vars(build.Copy(t), "fn_handle"); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	for _, name := range []string{"gcc-O0", "clang-O0-dwarf4"} {
		early := vars(valuesBuildsOfC[name].Copy(t), sourceLine(t, valuesC, "long total = 0"))
		if !strings.Contains(strings.Join(early, "\n"), " total: not initialised yet") {
			t.Errorf("%s: before its assignment, total is among %q", name, early)
		}
	}
	if r := testkit.Uprobe(t, "vars", valuesNoDWARF.Path(t), "fn_handle"); r.Status != 1 || !strings.Contains(r.Stderr, "no debug information") {
		t.Errorf("without DWARF: %v", r)
	}
}
