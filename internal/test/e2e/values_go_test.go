package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

const goRichSource = "testdata/values/gorich/main.go"

func goRich119(flags string) *testkit.Fixture {
	const oldGo = "/usr/lib/go-1.19/bin/go"
	recipe := `GOROOT=/usr/lib/go-1.19 GOFLAGS= GO111MODULE=off CGO_ENABLED=0 ` + oldGo + ` build ` + flags + ` -o "$OUT" "$1"`
	return testkit.Script("main", recipe, goRichSource).Needs(oldGo)
}

var (
	goRich       = testkit.Go(goRichSource)
	goRichBuilds = map[string]*testkit.Fixture{
		"current":              goRich,
		"current-stripped-pie": testkit.Go(goRichSource, "-buildmode=pie", "-ldflags=-s -w"),
		"1.19":                 goRich119(""),
		"1.19-stripped-pie":    goRich119("-buildmode=pie -ldflags='-s -w'"),
	}
)

// goCall is a call as text shows it, or as the program says that it should be shown.
type goCall struct{ args, results string }

var goCallLine = regexp.MustCompile(`(?m)main\.(?:counter\.)?(\w+)\((.*?)\)(?: = (.*?))?(?:  \S+s)?$`)

func goCallsIn(text string) map[string][]goCall {
	calls := map[string][]goCall{}
	for _, match := range goCallLine.FindAllStringSubmatch(text, -1) {
		calls[match[1]] = append(calls[match[1]], goCall{match[2], match[3]})
	}
	return calls
}

// recordGo returns a recording, and what the program printed by function.
func recordGo(t *testing.T, program string, operands ...string) (recording string, printed map[string][]string) {
	t.Helper()
	recording = filepath.Join(testkit.TempDir(t), "recording")
	command := slices.Concat([]string{"record", program}, operands, []string{"-o", recording, "--", program})
	printed = map[string][]string{}
	for line := range strings.Lines(testkit.Uprobe(t, command...).OK(t).Stdout) {
		name, shown, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		printed[name] = append(printed[name], shown)
	}
	return recording, printed
}

// wantGoCalls compares a part of each call of a function with what the program printed, put into a pattern.
func wantGoCalls(t *testing.T, calls []goCall, part func(goCall) string, pattern string, printed []string) {
	t.Helper()
	if len(calls) != len(printed) || len(printed) == 0 {
		t.Fatalf("traced %d calls for %q, and the program made %d", len(calls), pattern, len(printed))
	}
	for i, call := range calls {
		if got, want := part(call), fmt.Sprintf(pattern, printed[i]); got != want {
			t.Errorf("call %d:\n got %s\nwant %s", i+1, got, want)
		}
	}
}

func goResults(call goCall) string { return call.results }

func goArguments(call goCall) string {
	shown, _, _ := strings.Cut(call.args, ", shown=")
	return shown
}

// Each build is recorded, and reported once its file is gone. A stripped one is told its types.
func TestLiveGoValuesReadAsGoPrintsThem(t *testing.T) {
	testkit.OnKernels(t, "5.10", "arm64")
	testkit.NeedTracing(t)
	for _, build := range slices.Sorted(maps.Keys(goRichBuilds)) {
		t.Run(build, func(t *testing.T) {
			program, isStripped := goRichBuilds[build].Copy(t), strings.Contains(build, "stripped")
			operands := []string{"main.fn_*", "main.counter.func1", "--return"}
			if isStripped {
				operands = append(argFlags(
					"err=arg1:error@main.fn_fail", "v=arg1.(any)@main.fn_any", "t=arg1.(time.Time)@main.fn_at",
					"timeout=arg2.(*main.Job).Timeout@main.fn_job", "due=arg2.(*main.Job).Due@main.fn_job",
					"tags=len(arg2.(*main.Job).Tags)@main.fn_job",
				), "main.fn_*", "--ret", "s64,error")
			}
			recording, printed := recordGo(t, program, operands...)
			if err := os.Remove(program); err != nil {
				t.Fatal(err)
			}
			calls := goCallsIn(testkit.Uprobe(t, "report", recording).OK(t).Stdout)
			wantGoCalls(t, calls["fn_fail"], goArguments, "err=%s", printed["fn_fail"])
			wantGoCalls(t, calls["fn_fail"], goResults, "(1, %s)", printed["fn_fail"])
			wantGoCalls(t, calls["fn_any"], goArguments, "v=%s", printed["fn_any"])
			wantGoCalls(t, calls["fn_at"], goArguments, "%s", printed["fn_at"])
			if isStripped {
				wantGoCalls(t, calls["fn_job"], goArguments, "%s", printed["fn_job"])
				return
			}
			wantGoCalls(t, calls["fn_wait"], goArguments, "%s", printed["fn_wait"])
			if build == "current" {
				wantGoCalls(t, calls["func1"], goArguments, "%s", printed["func1"])
			}
		})
	}
}

func TestLiveGoLengthsAndSelections(t *testing.T) {
	testkit.NeedTracing(t)
	for _, build := range []string{"current", "1.19"} {
		recording, printed := recordGo(t, goRichBuilds[build].Copy(t), append(argFlags(
			"len(m)@main.fn_size", "len(c)@main.fn_size", "limit=v.(*main.Quota).Limit@main.fn_any", "late=v.(main.Late)@main.fn_any",
		), "main.fn_size", "main.fn_any")...)
		calls := goCallsIn(testkit.Uprobe(t, "report", recording).OK(t).Stdout)
		wantGoCalls(t, calls["fn_size"], goArguments, "%s", printed["fn_size"])

		const other = "<of another dynamic type>"
		var selected []string
		for _, held := range printed["fn_any"] {
			selected = append(selected, cmp.Or(map[string]string{
				"nil":         "limit=<nil interface>, late=<nil interface>",
				"*main.Quota": "limit=8, late=" + other,
				"main.Late":   "limit=" + other + ", late={A=1, B=2}",
			}[held], "limit="+other+", late="+other))
		}
		wantGoCalls(t, calls["fn_any"], goArguments, "%s", selected)
	}
}

func TestLiveGoValueOfAnHTTPClientsCause(t *testing.T) {
	testkit.NeedTracing(t)
	recording, printed := recordGo(t, goRich.Copy(t), "main.fetched", "--arg", "cause=err.(*url.Error).Err")
	calls := goCallsIn(testkit.Uprobe(t, "report", recording).OK(t).Stdout)
	wantGoCalls(t, calls["fetched"], goArguments, "cause=%s", printed["fetched"])
}

// A filter must pass the same calls whether it is given to the run or to its report.
func TestLiveGoFiltersAndKeys(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "nobtf", "arm64")
	program := goRich.Copy(t)
	whole, printed := recordGo(t, program, "main.fn_fail", "main.fn_any", "main.fn_wait", "--return")
	for _, c := range []struct{ site, filter, passing string }{
		{"fn_fail", `err == "EOF"`, `^"EOF"$`},
		{"fn_fail", `ret2 ~ "*: connection refused"`, `refused`},
		{"fn_fail", `err ~ "open *" || err == "*main.Quota"`, `^"open |^\*main.Quota`},
		// Where the text is not known, neither is the verdict, unless the test is about the type.
		{"fn_fail", `err != "EOF"`, `^nil|^"([^E]|E[^O])`},
		{"fn_fail", `err !~ "*Error*" && err ~ "*main.*"`, `^\*?main\.`},
		{"fn_any", `v == "text" || v == "main.UserID"`, `text|UserID`},
		{"fn_wait", `ttl > 2s || ttl < -1ns`, `1h30m|-1µs`},
		{"fn_wait", `state == Idle || state == main.Done`, `Idle|Done`},
	} {
		passes := regexp.MustCompile(c.passing)
		want := slices.DeleteFunc(slices.Clone(printed[c.site]), func(shown string) bool { return !passes.MatchString(shown) })
		pattern := map[string]string{"fn_fail": "err=%s", "fn_any": "v=%s", "fn_wait": "%s"}[c.site]
		t.Run(c.filter, func(t *testing.T) {
			testkit.Uprobe(t, "trace", program, "main."+c.site, "--filter", c.filter, "-o", whole+".txt", "--", program).OK(t)
			wantGoCalls(t, goCallsIn(readText(t, whole+".txt"))[c.site], goArguments, pattern, want)
			saved := testkit.Uprobe(t, "report", whole, "--filter", c.filter).OK(t)
			wantGoCalls(t, goCallsIn(saved.Stdout)[c.site], goArguments, pattern, want)
		})
	}

	events := testkit.Uprobe(t, "report", whole, "--json").OK(t).Stdout
	wantText(t, events,
		`"rets":[1,"syscall.Errno"],"arg_detail":{"err":"permission denied","rets[1]":"permission denied"}`,
		`"args":{"ttl":1500000000,"state":0},"arg_status":{},"arg_detail":{"ttl":"1.5s","state":"Idle"}`,
		`"args":{"v":"main.UserID","shown":"main.UserID(-7)"},"arg_status":{},"arg_detail":{"v":-7}`,
		`"arg_status":{"err":"truncated","rets[1]":"truncated"},"rets":[1,"*net.OpError"],"arg_detail":{"err":"dial tcp: "`)

	testkit.Uprobe(t, "count", program, "main.fn_fail", "--by", "ret2", "--json", "-o", whole+".json", "--", program).OK(t)
	rows := readText(t, whole+".json")
	wantText(t, rows, `"args":{"ret2":"*errors.errorString"},"arg_status":{},"arg_detail":{"ret2":"EOF"},"count":1`)
	if got, want := strings.Count(rows, "\n"), len(printed["fn_fail"]); got != want {
		t.Errorf("%d different errors made %d rows:\n%s", want, got, rows)
	}
}

// Debian's prometheus is stripped. Its answers say which errors its functions returned.
func TestLiveGoTypesOfPrometheus(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.1")
	program, dir := testkit.CopyFile(t, testkit.NeedTool(t, "prometheus")), t.TempDir()
	bpfOK(t, os.WriteFile(filepath.Join(dir, "config.yml"), nil, 0o644))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	bpfOK(t, err)
	address := free.Addr().String()
	bpfOK(t, free.Close())
	server := testkit.StartCommand(t, exec.Command(program, "--config.file="+dir+"/config.yml",
		"--storage.tsdb.path="+dir+"/data", "--web.listen-address="+address))
	server.WaitStderr("Server is ready")

	const serve, parse = "net/http.serverHandler.ServeHTTP", "github.com/prometheus/prometheus/web/api/v1.parseTimeParam"
	pid := strconv.Itoa(server.Pid)
	requests := testkit.Start(t, "trace", program, serve, "-p", pid, "--arg", "path=arg4.(*net/http.Request).URL.Path",
		"--arg", "method=arg4.(*http.Request).Method", "--arg", "w=arg2.(net/http.ResponseWriter)")
	requests.WaitStderr("Tracing")
	failures := testkit.Start(t, "trace", program, parse, "-p", pid, "--ret", "time.Time,error")
	failures.WaitStderr("Tracing")

	for _, when := range []string{"2009-11-10T23:00:00Z", "yesterday"} {
		_, _ = fetchPage("http://" + address + "/api/v1/query?query=1&time=" + url.QueryEscape(when)) // the second fails
	}
	requests.WaitStdout(`(path="/api/v1/query", method="GET", w=*http.response)`)
	failures.WaitStdout(`= (2009-11-10 23:00:00 +0000 UTC, nil)`)
	failures.WaitStdout(`= (0001-01-01 00:00:00 +0000 UTC, `)
	wantText(t, failures.Stdout(), `"Invalid time value for 'time': cannot parse \"yesterday\" to a valid timestamp")`)
}
