package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/attach/toplevel"
	"github.com/uprobe/uprobe/internal/test/testkit"
	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
	"github.com/uprobe/uprobe/tracefs"
)

// privateLessons trace only the sample program. The others see the whole system, and so run only in guests.
var privateLessons = []int{1, 2, 3, 4, 5, 6, 11}

const notRun = "shown but not run"

// lessonOutputs is what only the kernel can have put in each lesson, on any kernel that runs it.
var lessonOutputs = map[int][]string{
	1:  {`\|   greet +\|`, `greet: \(0x[0-9a-f]+\)`},
	2:  {`(?s)sample-\d+ .*greet: \(0x`, `greet +7\n`},
	3:  {`\n   (cc|a0 00 20 d4) `, `stepped +\d{3,} ns a call`},
	4:  {`n=2 s="hello"`, `n=1000 s="hello"`, `__data_loc char\[\] s`, `error: Invalid register name`},
	5:  {`\) ret=4`, `return to 0x[0-9a-f]{6}\n`, `return to 0x[0-9a-f]{12}\n`, `unexpected return pc`, `probe +/proc/\S+:0x`},
	6:  {`n = 2\n`, `68 65 6c 6c 6f 00 +"hello`, `overrun: 1\d{3}`, `\[LOST \d+ EVENTS\]`},
	7:  {`name count_execs`, `value \(CPU 00\)`},
	8:  {`(?s): before\n.*nap: \(0x\w+\) ns=20000000\n.*sys_enter: NR (35|101) .*sys_exit: NR (35|101) = 0\n.*: after\n`},
	9:  {`(?s)nap: \(0x\w+\)\n.*_sys_nanosleep <-.*hrtimer_nanosleep <-`},
	10: {`n=3 s="hello"\n.*tracing_on\n  0\n`, `enable\n  0\*\n.*\n.*enable\n  0\n`},
	11: {
		`is in greet\n.* is in callGreet\n`,
		`is in greet\n.* is in inner\n.* is in outer\n.* is in Main\n`,
		`is in greet,.*\n.* is in callGreet,.*\n.* is in inner,.*\n.* is in outer,.*\n.* is in Main\n`,
		`sample\.callGreet.*\n.*sample\.inner.*\n.*sample\.outer`,
	},
}

// runLesson returns the lesson's text, with each paragraph on one line.
func runLesson(t *testing.T, number int) string {
	t.Helper()
	out := testkit.Uprobe(t, "learn", strconv.Itoa(number)).OK(t).Stdout
	if left := leftBy(t, out); len(left) > 0 {
		t.Errorf("lesson %d left %v:\n%s", number, left, out)
	}
	return unwrapped(out)
}

func unwrapped(lesson string) string {
	return regexp.MustCompile(`(\S)\n(\S)`).ReplaceAllString(lesson, "$1 $2")
}

func wantPatterns(t *testing.T, out string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(out) {
			t.Errorf("the lesson lacks %s:\n%s", pattern, out)
		}
	}
}

// checkLesson requires that every step ran.
func checkLesson(t *testing.T, number int) string {
	t.Helper()
	out := runLesson(t, number)
	wantPatterns(t, out, lessonOutputs[number]...)
	if strings.Contains(out, notRun) {
		t.Errorf("lesson %d did not run:\n%s", number, out)
	}
	return out
}

// tryExercise types the commands with which a lesson ends, and returns their output.
func tryExercise(t *testing.T, lesson string) string {
	t.Helper()
	_, exercise, _ := strings.Cut(lesson, "To try, as root: ")
	script := ""
	for line := range strings.Lines(exercise) {
		if typed, ok := strings.CutPrefix(line, "  $ "); ok {
			script += typed
		}
	}
	if script == "" {
		t.Fatalf("there is nothing to try in:\n%s", lesson)
	}
	result := shell(t, `uprobe() { "$UPROBE" "$@"; }; cd "$1"`+"\n"+script, testkit.TempDir(t)).OK(t)
	return result.Stdout + result.Stderr
}

func TestLiveLessons(t *testing.T) {
	testkit.OnKernels(t, "5.10", "nobtf", "arm64")
	testkit.NeedTracing(t)
	for _, number := range privateLessons {
		checkLesson(t, number)
	}
}

func TestLiveLessonExercises(t *testing.T) {
	if testkit.InGuest() {
		testkit.SkipExpected(t, "slow to emulate, and the guests have other tests of these verbs")
	}
	testkit.NeedTracing(t)
	answers := map[int][]string{
		1: {"symbol   stepped"}, 2: {"uprobe_events"}, 3: {"# site 1: stepped", "200  stepped"}, 4: {"greet(n=1000)"},
		5: {" 1001 "}, 6: {" lost"}, 7: {"bpf_map_lookup_elem"}, 11: {"sample.callGreet;greet 1"},
	}
	for _, number := range slices.Sorted(maps.Keys(answers)) {
		lesson := testkit.UprobeAsUser(t, "learn", strconv.Itoa(number)).OK(t).Stdout
		wantText(t, tryExercise(t, lesson), answers[number]...)
	}
}

func TestGuestBPFLesson(t *testing.T) {
	testkit.NeedGuest(t)
	out := checkLesson(t, 7)
	var total int64
	for _, match := range regexp.MustCompile(`value \(CPU \d+\): +(\w\w) `).FindAllStringSubmatch(out, -1) {
		lowByte, _ := strconv.ParseInt(match[1], 16, 64)
		total += lowByte
	}
	wantPatterns(t, out, `--sum\n(.*\n)*?  .*\b`+strconv.FormatInt(total, 10)+`\n`)
}

func TestGuestTracepointsLesson(t *testing.T) {
	testkit.NeedGuest(t)
	out := checkLesson(t, 8)
	threads := map[string]bool{}
	for _, match := range regexp.MustCompile(`-(\d+) .* (?:sys_enter|sys_exit|tracing_mark_write): `).FindAllStringSubmatch(out, -1) {
		threads[match[1]] = true
	}
	if len(threads) != 1 {
		t.Errorf("the system calls are of the threads %v:\n%s", threads, out)
	}
	if os.Getenv(testenv.Slow) != "" {
		wantText(t, tryExercise(t, out), "nap")
	}
}

// idleTopLevel skips the test on a kernel without function tracers, and requires the top level to be idle afterwards.
func idleTopLevel(t *testing.T) *tracefs.FS {
	t.Helper()
	if testkit.Kernel() == "nobtf" {
		testkit.SkipExpected(t, "no function tracers")
	}
	tfs := tracefs.At(testkit.Tracefs)
	if err := tfs.Instance("").Clear().Apply(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := toplevel.CheckIdle(tfs); err != nil {
			t.Error(err)
		}
	})
	return tfs
}

func TestGuestTracersLesson(t *testing.T) {
	testkit.NeedGuest(t)
	if testkit.Kernel() == "nobtf" {
		wantText(t, runLesson(t, 9), notRun+": this kernel was built without CONFIG_FUNCTION_TRACER", "on another machine")
		return
	}
	idleTopLevel(t)
	out := checkLesson(t, 9)
	wantPatterns(t, out, `(?s)\| +hrtimer_nanosleep\(\) \{\n.* us +\| +\}`)
	if testkit.Kernel() == "6.12" {
		wantText(t, tryExercise(t, out), "hrtimer_nanosleep <-")
	}
}

func TestGuestTracersLessonSparesABusyTopLevel(t *testing.T) {
	testkit.OnKernels(t, "6.1")
	testkit.NeedGuest(t)
	top := idleTopLevel(t).Instance("")
	shell(t, `echo precious > "$1"`, top.Path("trace_marker")).OK(t)
	out := runLesson(t, 9)
	if strings.Contains(out, "only at the top level") {
		wantText(t, out, notRun, "the top level is in use")
	}
	wantText(t, readTracefs(t, "trace"), "precious")
	if err := top.Clear().Apply(); err != nil {
		t.Error(err)
	}
}

func TestGuestTriggersLesson(t *testing.T) {
	testkit.NeedGuest(t)
	if kernel := testkit.Kernel(); kernel == "5.10" || kernel == "nobtf" {
		out := runLesson(t, 10)
		wantPatterns(t, out, lessonOutputs[10]...)
		wantText(t, out, notRun+": this kernel was built without CONFIG_HIST_TRIGGERS", "on another machine")
		return
	}
	out := checkLesson(t, 10)
	wantPatterns(t, out, `n: ~ 2\^10 +\} hitcount: +488\n`, `Hits: 1000\n`, `s: hello +\} hitcount: +100 +n: +95050\n`)
	if testkit.Kernel() == "6.12" {
		wantText(t, tryExercise(t, out), "sys_rt_sigaction")
	}
}

// A lesson that is stopped halfway leaves its triggers to the same clean-up.
func TestGuestCleanRemovesTriggers(t *testing.T) {
	testkit.NeedGuest(t)
	const name = "uprobe_run_0123456789ab"
	tfs, event := tracefs.At(testkit.Tracefs), tracefs.Event{Group: name, Name: "e"}
	instance := tfs.Instance(name)
	unused := filepath.Join(testkit.TempDir(t), "never-run")
	if err := os.WriteFile(unused, make([]byte, 64), 0o600); err != nil {
		t.Fatal(err)
	}
	probe := tracefs.Probe{Event: event, Path: unused, Args: []tracefs.Arg{{Name: "n", Fetch: "$stack0"}}}
	changes := []tracefs.Change{instance.Create(), tfs.Define(probe), instance.AddTrigger(event, "traceoff if n == 3")}
	if _, err := os.Stat(tfs.Instance("").Path("events/sched/sched_switch/hist")); err == nil {
		changes = append(changes, instance.AddTrigger(event, "hist:keys=n.log2:sort=n.descending"), instance.AddTrigger(event, "hist:keys=common_pid:vals=n if n > 900"))
	}
	for _, change := range changes {
		if err := change.Apply(); err != nil {
			t.Fatal(err)
		}
	}
	testkit.Uprobe(t, "clean").OK(t)
	if left := leftBy(t, name); len(left) > 0 {
		t.Error(left)
	}
}

func TestLessonsWithoutRoot(t *testing.T) {
	if titles := testkit.UprobeAsUser(t, "learn").OK(t).Stdout; strings.Count(titles, "\n") != len(lessonOutputs) {
		t.Error(titles)
	}
	leak := regexp.MustCompile(`_\d+_g|(?i:inlined (copies|some))`)
	for number := range lessonOutputs {
		out := unwrapped(testkit.UprobeAsUser(t, "learn", strconv.Itoa(number)).OK(t).Stdout)
		top, rest, _ := strings.Cut(out, "  $ ")
		wantText(t, top, notRun)
		wantText(t, rest, "$SAMPLE sample ", "To try")
		if found := leak.FindString(out); found != "" {
			t.Errorf("lesson %d shows %q:\n%s", number, found, out)
		}
	}
	wantFailure(t, testkit.Uprobe(t, "learn", "12"), 2, "from 1 to 11")
}

func TestLearnKeepsItsSampleAndReplacesNothing(t *testing.T) {
	const keep = `cd "$1"; "$UPROBE" learn --keep`
	dir := testkit.TempDir(t)
	shell(t, keep, dir).OK(t)
	wantText(t, shell(t, keep+"; ./sample sample grow", dir).OK(t).Stdout, "depth of 1000")

	theirs := filepath.Join(dir, "sample")
	if err := os.WriteFile(theirs, []byte("precious"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantFailure(t, shell(t, keep, dir), 1, "./sample exists")
	if content, _ := os.ReadFile(theirs); string(content) != "precious" {
		t.Errorf("the file now has %d bytes", len(content))
	}
}
