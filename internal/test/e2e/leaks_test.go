package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/google/pprof/profile"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	leakyFlags     = []string{"-O1", "-g", "-fno-builtin", "-pthread", "-w"}
	leaky          = testkit.C("testdata/leaks/leaky.c", leakyFlags...)
	leakyStatic    = testkit.C("testdata/leaks/leaky.c", append(leakyFlags, "-static")...)
	leakyStripped  = testkit.C("testdata/leaks/leaky.c", append(leakyFlags, "-static", "-s")...)
	leakyCXX       = testkit.CXX("testdata/leaks/leaky.cc", leakyFlags...)
	leakyCXXStatic = testkit.CXX("testdata/leaks/leaky.cc", append(leakyFlags, "-static")...)
	leakyMusl      = testkit.Script("leaky", "musl-gcc -O1 -g -fno-builtin -w -static testdata/leaks/leaky.c -o $OUT",
		"testdata/leaks/leaky.c").Needs("musl-gcc").Only("amd64")
	// Debian's musl is stripped and has no frame tables, like Alpine's. The program loads the copy beside it.
	leakyOnMusl = testkit.Script("leaky", `cp /lib/ld-musl-x86_64.so.1 "$(dirname $OUT)"
		musl-gcc -O1 -g -fno-builtin -w -Wl,-dynamic-linker,./ld-musl-x86_64.so.1 testdata/leaks/leaky.c -o $OUT`,
		"testdata/leaks/leaky.c").Needs("musl-gcc").Only("amd64")
	leakyServer = testkit.C("testdata/leaks/server.c", leakyFlags...)
	leakyGo     = testkit.Go("testdata/sampled/gostack")
)

type heldBlocks struct{ Bytes, Count int64 }

type leakRow struct {
	heldBlocks
	Type           string
	Stack          []string
	OldestNS       int64 `json:"oldest_ns"`
	AtExit         bool  `json:"at_exit"`
	AtLeast        bool  `json:"at_least"`
	WithheldBlocks int64 `json:"withheld_blocks"`
}

// These are what the programs' sources say that they leak.
var (
	leaksOfC = map[string]heldBlocks{
		"leak_malloc": {300, 3}, "leak_calloc": {210, 1}, "leak_strdup": {13, 1}, "leak_realloc": {50000, 1},
		"leak_realloc_null": {41, 1}, "leak_reallocarray": {1100, 1}, "leak_failed_realloc": {77, 1},
		"leak_aligned_alloc": {512, 1}, "leak_memalign": {70, 1}, "leak_valloc": {90, 1}, "leak_posix_memalign": {1333, 2},
		"leak_before_fork": {555, 1}, "leak_in_child": {666, 1}, "leak_after_exec": {888, 1},
	}
	leaksOfJemalloc = map[string]heldBlocks{"leak_mallocx": {1010, 1}, "leak_rallocx": {6000, 1}}
	leaksOfCXX      = map[string]heldBlocks{"leak_new": {15, 4}, "leak_aligned_new": {960, 4}, "leak_after_throw": {31, 1}}
)

// leaksByFunction adds rows up by the programs' own functions. What the libraries keep for themselves is left out.
func leaksByFunction(rows []leakRow) map[string]heldBlocks {
	isOwn := regexp.MustCompile(`^(leak_\w+|tidy|churn|small_block)$`).MatchString
	sums := map[string]heldBlocks{}
	for _, row := range rows {
		if i := slices.IndexFunc(row.Stack, isOwn); i >= 0 {
			sum := sums[row.Stack[i]]
			sums[row.Stack[i]] = heldBlocks{sum.Bytes + row.Bytes, sum.Count + row.Count}
		}
	}
	return sums
}

func wantLeaks(t *testing.T, result testkit.Result, want ...map[string]heldBlocks) {
	t.Helper()
	all := map[string]heldBlocks{}
	for _, some := range want {
		maps.Copy(all, some)
	}
	rows := testkit.JSONLines[leakRow](t, result.OK(t).Stdout)
	if got := leaksByFunction(rows); !maps.Equal(got, all) {
		t.Errorf("got  %v\nwant %v\n%s", got, all, result.Stderr)
	}
	if slices.ContainsFunc(rows, func(row leakRow) bool { return row.AtLeast || !row.AtExit }) {
		t.Errorf("not every row is exact and at exit: %v", result)
	}
}

func TestLiveLeaksOfEachAllocator(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.12", "arm64")
	const jemalloc, tcmalloc = "libjemalloc.so.2", "libtcmalloc_minimal.so.4"
	for _, test := range []struct {
		name, preload string
		program       *testkit.Fixture
		want, more    map[string]heldBlocks
	}{
		{name: "static glibc", program: leakyStatic, want: leaksOfC},
		{name: "static musl", program: leakyMusl, want: leaksOfC},
		{name: "musl", program: leakyOnMusl, want: leaksOfC},
		{name: "jemalloc", preload: jemalloc, program: leaky, want: leaksOfC, more: leaksOfJemalloc},
		{name: "tcmalloc", preload: tcmalloc, program: leaky, want: leaksOfC},
		{name: "C++", program: leakyCXX, want: leaksOfCXX},
		{name: "static C++", program: leakyCXXStatic, want: leaksOfCXX},
		{name: "C++ on jemalloc", preload: jemalloc, program: leakyCXX, want: leaksOfCXX},
		{name: "C++ on tcmalloc", preload: tcmalloc, program: leakyCXX, want: leaksOfCXX},
	} {
		t.Run(test.name, func(t *testing.T) {
			command := []string{test.program.Copy(t)}
			if test.preload != "" {
				testkit.NeedArch(t, "amd64")
				library := "/usr/lib/x86_64-linux-gnu/" + test.preload
				testkit.NeedFile(t, library)
				command = []string{"env", "LD_PRELOAD=" + testkit.CopyFile(t, library), command[0]}
			}
			tracer := exec.Command(testkit.Binary(t), append([]string{"leaks", "--json", "--"}, command...)...)
			tracer.Dir = filepath.Dir(command[len(command)-1])
			wantLeaks(t, testkit.Run(t, tracer), test.want, test.more)
		})
	}
}

func TestLiveLeaksFromARecordingInEveryForm(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "nobtf")
	program := leaky.Copy(t)
	recording := filepath.Join(filepath.Dir(program), "heap.rec")
	testkit.Uprobe(t, "record", "--leaks", "-o", recording, "--", program).OK(t)
	report := func(flags ...string) testkit.Result {
		return testkit.Uprobe(t, append([]string{"report", recording, "--view", "leaks"}, flags...)...).OK(t)
	}
	wantLeaks(t, report("--json"), leaksOfC)
	wantLeaks(t, report("--json", "--older", "1h"))

	shown := report("--top", "1").Stdout
	wantText(t, shown, "50000 bytes in 1 block, held for", "    leak_realloc  leaky.c:", "more stacks", "outstanding at exit")
	for line := range strings.Lines(report().Stdout) {
		if utf8.RuneCountInString(strings.TrimSuffix(line, "\n")) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
	wantText(t, report("--format", "folded").Stdout, ";main;leak_posix_memalign;posix_memalign 1333\n")
	wantText(t, report("--format", "html").Stdout, "outstanding at exit", `"leak_realloc"`)

	parsed, err := profile.ParseData([]byte(report("--format", "pprof").Stdout))
	if err != nil || parsed.DefaultSampleType != "inuse_space" || parsed.SampleType[0].Type != "inuse_objects" {
		t.Fatalf("not a heap profile: %v, %v", parsed, err)
	}
	var rows []leakRow
	for _, sample := range parsed.Sample {
		row := leakRow{heldBlocks: heldBlocks{Count: sample.Value[0], Bytes: sample.Value[1]}}
		for _, location := range sample.Location {
			row.Stack = append(row.Stack, location.Line[len(location.Line)-1].Function.Name)
		}
		rows = append(rows, row)
	}
	if got := leaksByFunction(rows); !maps.Equal(got, leaksOfC) {
		t.Errorf("the profile has %v", got)
	}
}

// The tracer is stopped while the program frees its blocks, so that most of the frees are lost.
func TestLiveLeaksOfAProcessAfterLostFrees(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.AnyArch(t)
	command := exec.Command(leakyServer.Copy(t))
	orders, err := command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	server := testkit.StartCommand(t, command)
	order := func(letter string) {
		if _, err := orders.Write([]byte(letter)); err != nil {
			t.Fatal(err)
		}
		server.WaitStdout(letter)
	}
	order(".")
	tracer := testkit.Start(t, "leaks", "-p", strconv.Itoa(server.Pid), "--json", "-i", "50ms", "--buffer", "256K")
	tracer.WaitStderr("Tracing")
	order("a")
	tracer.WaitStdout(`"count":50,`)
	tracer.Signal(syscall.SIGSTOP)
	eventually(t, "the tracer stops", func() bool {
		status, _ := os.ReadFile("/proc/" + strconv.Itoa(tracer.Pid) + "/status")
		return strings.Contains(string(status), "T (stopped)")
	})
	order("f")
	tracer.Signal(syscall.SIGCONT)
	tracer.WaitStdout(`"type":"lost"`)
	order("l")
	tracer.WaitStdout("leak_late")
	tracer.Signal(syscall.SIGINT)

	rows := testkit.JSONLines[leakRow](t, tracer.Wait().OK(t).Stdout)
	rows = rows[slices.IndexFunc(rows, func(row leakRow) bool { return row.Type == "lost" }):]
	for _, row := range rows {
		isLate := slices.Contains(row.Stack, "leak_late") && row.heldBlocks == heldBlocks{77, 1} && row.AtLeast && !row.AtExit
		if !isLate && (row.Type != "lost" || row.WithheldBlocks < 50) {
			t.Errorf("after the loss: %+v", row)
		}
	}
}

func TestLeaksAgreeWithValgrind(t *testing.T) {
	testkit.NeedHostTracing(t)
	const sql = `create table t(a); with recursive c(x) as (select 1 union all select x+1 from c where x<200)
		insert into t select hex(x*x) from c; create index i on t(a)`
	command := []string{testkit.CopyFile(t, testkit.NeedTool(t, "sqlite3")), "-init", "/dev/null", ":memory:", sql}
	valgrind := exec.Command(testkit.NeedTool(t, "valgrind"), append([]string{"--run-libc-freeres=no"}, command...)...)
	said := strings.ReplaceAll(testkit.Run(t, valgrind).OK(t).Stderr, ",", "")
	figures := regexp.MustCompile(`(?s)in use at exit: (\d+ bytes in \d+ block).*usage: (\d+) allocs`).FindStringSubmatch(said)
	if figures == nil {
		t.Fatalf("valgrind said: %s", said)
	}
	result := testkit.Uprobe(t, append([]string{"leaks", "--user", "root", "--"}, command...)...).OK(t)
	wantText(t, "\n"+result.Stdout, "\n"+figures[1])
	wantText(t, result.Stderr, "\n"+figures[2]+" allocations by libc.so.6")
}

func TestLeaksRefusals(t *testing.T) {
	for want, args := range map[string][]string{
		"say whose leaks":                  {"leaks"},
		`takes no "libc"`:                  {"leaks", "libc", "malloc", "-p", "1"},
		"--older cannot be negative":       {"leaks", "-p", "1", "--older", "-1s"},
		"no block can get as old":          {"leaks", "-p", "1", "--older", "1m", "-d", "10s"},
		"choose html, folded or pprof":     {"leaks", "-p", "1", "--format", "csv"},
		"--interval shapes a view":         {"leaks", "-p", "1", "--format", "html", "-i", "1s"},
		"--filter does not apply to":       {"record", "--leaks", "-p", "1", "-o", "-", "--filter", "size > 1"},
		"--allocator needs --leaks":        {"record", "libc", "free", "-o", "-", "--allocator", "x"},
		"--older needs --view leaks":       {"report", "x.rec", "--older", "1s"},
		"does not apply to the leaks view": {"report", "x.rec", "--view", "leaks", "-n", "5"},
		"is a Go program":                  {"leaks", "--", leakyGo.Path(t)},
		"there is no malloc to follow":     {"leaks", "--", leakyStripped.Path(t)},
	} {
		if result := testkit.Uprobe(t, args...); result.Status == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%v: want %q, got %v", args, want, result)
		}
	}
}

// The process leaves the cgroup before it frees its blocks.
func TestGuestLeaksOfACgroup(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.12")
	enableControllers(t)
	const script = `cd "$(dirname "$2")"; group=/sys/fs/cgroup/leaks; mkdir $group; mkfifo in out
		"$2" <in >out & server=$!
		exec 3>in 4<out
		order() { printf $1 >&3; head -c1 <&4 >/dev/null; }
		order .; echo $server > $group/cgroup.procs
		"$1" leaks --cgroup leaks --json 2>said 3>&- & tracer=$!
		until grep -q Tracing said; do kill -0 $tracer || { cat said >&2; exit 1; }; sleep 0.1; done
		order a; echo $server > /sys/fs/cgroup/cgroup.procs; rmdir $group; order f; order l
		exec 3>&-; wait $tracer`
	result := shell(t, script, testkit.Binary(t), leakyServer.Copy(t)).OK(t)
	rows := testkit.JSONLines[leakRow](t, result.Stdout)
	if len(rows) == 0 || !slices.Contains(rows[0].Stack, "leak_late") || len(rows) > 1 && rows[1].Type != "lost" {
		t.Errorf("want only the late block: %v", result)
	}
}
