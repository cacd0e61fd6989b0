package e2e

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	outputBuilds = map[string]*testkit.Fixture{
		"gcc-O0":   testkit.C("testdata/after/outputs.c", "-g", "-O0", "-pthread"),
		"gcc-O2":   testkit.C("testdata/after/outputs.c", "-g", "-O2", "-pthread"),
		"clang-O2": testkit.Clang("testdata/after/outputs.c", "-g", "-O2", "-pthread"),
	}
	goOutputs    = map[string]*testkit.Fixture{"go": testkit.Go("testdata/after/outputs.go")}
	largeResults = map[string]*testkit.Fixture{
		"rust-O0": testkit.Rust("testdata/after/large.rs", "-g").Only("amd64"),
		"rust-O2": testkit.Rust("testdata/after/large.rs", "-g", "-O").Only("amd64"),
	}
)

// afterRow is a call in JSON.
type afterRow struct {
	Type, Func  string
	Args, After map[string]json.RawMessage
	Ret         json.RawMessage
	Status      map[string]string `json:"arg_status"`
	Hex         map[string]string
}

// words returns the numbers and strings in some JSON values, in order and without the keys of objects.
func words(values ...json.RawMessage) string {
	var all []string
	for _, value := range values {
		decoder := json.NewDecoder(strings.NewReader(string(value)))
		decoder.UseNumber()
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			_, isBracket := token.(json.Delim)
			isKey := strings.HasPrefix(string(value[decoder.InputOffset():]), ":")
			if !isBracket && !isKey {
				all = append(all, fmt.Sprint(token))
			}
		}
	}
	return strings.Join(all, " ")
}

// traceAfter returns the calls that returned, and what the program printed.
func traceAfter(t *testing.T, args ...string) ([]afterRow, testkit.Result) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "out.json")
	result := testkit.Uprobe(t, append([]string{"trace", "--json", "-o", file}, args...)...).OK(t)
	return callsIn(t, file), result
}

func callsIn(t *testing.T, file string) []afterRow {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	rows := testkit.JSONLines[afterRow](t, string(content))
	return slices.DeleteFunc(rows, func(row afterRow) bool { return row.Type != "call" })
}

// wantPrinted compares lines of the form "function values" with those that the program printed, in any order.
func wantPrinted(t *testing.T, shown []string, stdout string, functions ...string) {
	t.Helper()
	printed := slices.DeleteFunc(strings.Split(stdout, "\n"), func(line string) bool {
		function, _, _ := strings.Cut(line, " ")
		return !slices.Contains(functions, function)
	})
	slices.Sort(shown)
	slices.Sort(printed)
	if len(printed) < len(functions) || !slices.Equal(shown, printed) {
		t.Errorf("the trace shows\n%.80q\nbut the program printed\n%.80q", shown, printed)
	}
}

var (
	outputFunctions = strings.Fields("parse leaf seventh inner outer nested leaps make fill consume")
	outputFlags     = slices.Concat(outputFunctions, []string{
		"edge", "threaded", "--string-size", "16384", "--after", "*out",
		"--after", "*result@parse", "--after", "parsed@parse", "--after", "parsed@leaf", "--after", "buf=arg2:bytes[ret]@parse",
		"--after", "data:bytes[ret]@fill", "--arg", "n@threaded", "--arg", "data:bytes[size]@consume",
		"--after", "text@edge", "--after", "*nowhere@edge",
	})
)

func checkOutputs(t *testing.T, rows []afterRow, stdout string) {
	t.Helper()
	var shown, edges []string
	threaded := 0
	for _, row := range rows {
		got := words(row.After["*out"])
		switch row.Func {
		case "parse":
			got = words(row.After["*result"], row.After["parsed"], row.After["buf"])
			if row.Status["after.buf"] == "invalid length" {
				got = strings.Replace(got, "<nil>", "-", 1)
			}
		case "make":
			got = words(row.Ret)
		case "fill":
			got = row.Hex["after.data"]
		case "consume":
			got = row.Hex["data"]
		case "edge":
			edges = append(edges, words(row.After["text"])+", "+row.Status["after.*nowhere"])
			continue
		case "threaded":
			threaded++
			var n int
			if json.Unmarshal(row.Args["n"], &n) != nil || got != fmt.Sprint(n*n) {
				t.Errorf("threaded(%s) left %s, with the statuses %v", row.Args["n"], got, row.Status)
			}
			continue
		}
		shown = append(shown, row.Func+" "+got)
	}
	wantPrinted(t, shown, stdout, outputFunctions...)
	wantEdges := []string{"end, unreadable or paged-out memory", "<nil>, null pointer"}
	if threaded != 200 || !slices.Equal(edges, wantEdges) {
		t.Errorf("got %d calls of threaded and the edges %q, want 200 and %q", threaded, edges, wantEdges)
	}
}

func TestLiveValuesAfterTheCall(t *testing.T) {
	eachBuild(t, outputBuilds, func(t *testing.T, build, program string) {
		ways := [][]string{{"--return-method", "auto"}}
		if build == "gcc-O2" {
			ways = append(ways, []string{"--return-method", "kernel", "--route", "instance"}, []string{"--stack"})
		}
		for _, way := range ways {
			t.Run(strings.Join(way, " "), func(t *testing.T) {
				rows, result := traceAfter(t, slices.Concat([]string{program}, outputFlags, way, []string{"--", program})...)
				checkOutputs(t, rows, result.Stdout)
			})
		}
	})
}

func TestLiveValuesAfterAGoroutinesStackMoves(t *testing.T) {
	eachBuild(t, goOutputs, func(t *testing.T, _, program string) {
		rows, result := traceAfter(t, program, "main.fill", "--after", "*total", "--after", "buf:bytes[ret]", "--", program)
		var shown []string
		for _, row := range rows {
			shown = append(shown, row.Func+" "+words(row.After["*total"], row.After["buf"]))
		}
		wantPrinted(t, shown, result.Stdout, "main.fill")
	})
}

func TestLiveLargeResultsOfRust(t *testing.T) {
	testkit.AnyArch(t)
	eachBuild(t, largeResults, func(t *testing.T, _, program string) {
		rows, result := traceAfter(t, program, "large::make", "--return", "--", program)
		var shown []string
		for _, row := range rows {
			shown = append(shown, row.Func+" "+words(row.Ret))
		}
		wantPrinted(t, shown, result.Stdout, "large::make")
	})
}

func TestLiveValuesAfterTheCallInARecording(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program, dir := outputBuilds["gcc-O2"].Copy(t), t.TempDir()
	recording, out := filepath.Join(dir, "recording"), filepath.Join(dir, "out.json")
	live := testkit.Uprobe(t, slices.Concat([]string{"record", "-o", recording, program}, outputFlags, []string{"--", program})...).OK(t)
	report := func(args ...string) string {
		return testkit.Uprobe(t, append([]string{"report", recording}, args...)...).OK(t).Stdout
	}
	report("--view", "trace", "--json", "-o", out)
	checkOutputs(t, callsIn(t, out), live.Stdout)

	wantText(t, report("--view", "graph"), `= 6  after: *result={id=1, name="odd"}, parsed=2, buf="item 1"`)
	wantText(t, report("--format", "csv"), "after.buf", "item 1")
	wantText(t, report("--format", "chrome"), `"after.buf":"item 1"`)
	wantText(t, report("--format", "html"), "item ")
	wantText(t, report("--format", "tracedat"), "after_buf", `"item 1"`)
	wantText(t, report("--view", "count", "--by", "buf"), `"item 2"`)
	filtered := report("--view", "trace", "--filter", `buf ~ "* 1"`)
	if strings.Count(filtered, "\n") != 1 || !strings.Contains(filtered, `buf="item 1"`) {
		t.Errorf("the filter kept:\n%s", filtered)
	}
}

func TestLiveFilterAndKeyAfterTheCall(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := outputBuilds["gcc-O2"].Copy(t)
	result := testkit.Uprobe(t, "count", program, "parse", "--after", "r=*result", "--by", "r.name",
		"--filter", "r.id >= 0 && id != 1", "--json", "--", program).OK(t)
	wantText(t, result.Stdout, `"even"`, `"count":2`)
	if strings.Contains(result.Stdout, `"odd"`) {
		t.Errorf("the filter kept an odd call:\n%.500s", result.Stdout)
	}
}

func TestLiveOutputsOfLibc(t *testing.T) {
	testkit.NeedTracing(t)
	program := outputBuilds["gcc-O2"].Copy(t)
	rows, result := traceAfter(t, "libc", "read", "access", "--return", "--", program)
	var failures, buffers []string
	for _, row := range rows {
		if errno, failed := row.After["errno"]; failed {
			failures = append(failures, row.Func+" "+words(errno))
		}
		if buffer, filled := row.After["buf"]; filled {
			buffers = append(buffers, words(buffer))
		}
	}
	if !slices.Equal(buffers, []string{"fresh"}) {
		t.Errorf("read filled its buffers with %q", buffers)
	}
	if testkit.Arch() != "amd64" {
		return
	}
	wantPrinted(t, failures, result.Stdout, "read", "access")
	if !testkit.InGuest() {
		rows, _ = traceAfter(t, "libc", "access", "--filter", "errno == ENOTDIR", "--", program)
		if len(rows) != 1 || words(rows[0].Args["pathname"]) != "/dev/null/file" {
			t.Errorf("the filter on errno kept %s", rows)
		}
	}
}

func TestLiveValuesAfterTheCallWithoutBPF(t *testing.T) {
	testkit.OnKernels(t, "6.1")
	testkit.NeedTracing(t)
	program, file := outputBuilds["gcc-O2"].Copy(t), filepath.Join(t.TempDir(), "out.json")
	args := slices.Concat([]string{testkit.Binary(t), "trace", "--json", "-o", file, program}, outputFlags, []string{"--", program})
	result := testkit.Run(t, exec.Command(withoutBPF.Path(t), args...)).OK(t)
	wantText(t, result.Stderr, "needs bpf(2)")
	last := map[string]afterRow{}
	for _, row := range callsIn(t, file) {
		last[row.Func] = row
	}
	parse, consume := last["parse"], last["consume"]
	if parse.Status["after.*result"] != "needs bpf(2)" || words(parse.Ret) != "-1" {
		t.Errorf("parse should have its result, and mark the rest: %s", parse)
	}
	if got := words(last["leaf"].After["parsed"]); got != "4" {
		t.Errorf("a global needs no program, yet it is %s", got)
	}
	if got := words(last["leaf"].After["*out"]); got != "15" {
		t.Errorf("leaf leaves its register alone, yet *out is %s", got)
	}
	start := consume.Hex["data"]
	if consume.Status["data"] != "truncated" || len(start) != hex.EncodedLen(512) || !strings.Contains(result.Stdout, "consume "+start) {
		t.Errorf("consume should have the start of its buffer: %.300s", consume)
	}
}
