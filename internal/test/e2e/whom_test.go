package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

// Beside the program are its library, another of the same name in other/, and plugins/libplugin.so.
var crowdProgram = testkit.Script("crowd", `
	mkdir "$DIR/other" "$DIR/plugins"
	library() { $CC -O2 -shared -fPIC -Wl,-soname,"${2##*/}" "$1" -o "$DIR/$2"; }
	library "$1" libtick.so; library "$1" other/libtick.so; library "$1" plugins/libplugin.so
	$CC -O2 -pthread "$2" -o "$OUT" -L"$DIR" -ltick -ldl`,
	"testdata/family/tick.c", "testdata/scopes/crowd.c")

// The ticks of a crowd, in its units.
const (
	mainTicks, firstTicks, secondTicks, lateTicks, childTicks = 1, 2, 4, 8, 16

	ownTicks   = mainTicks + firstTicks + secondTicks + lateTicks
	crowdTicks = ownTicks + childTicks
)

type crowd struct {
	fed
	pid string
	// firstTid is that of the thread named pool-1.
	firstTid string
}

func enterCrowd(t *testing.T) {
	t.Helper()
	testkit.NeedTracing(t)
	testkit.Binary(t) // it is built from the package's folder
	t.Chdir(filepath.Dir(crowdProgram.Copy(t)))
}

func startCrowd(t *testing.T, libraryPath string, unit int, more ...string) crowd {
	t.Helper()
	cmd := exec.Command("./crowd", append([]string{strconv.Itoa(unit)}, more...)...)
	cmd.Env = []string{"LD_LIBRARY_PATH=" + libraryPath}
	process := startFed(t, cmd)
	process.WaitStdout("ready")
	return crowd{process, strconv.Itoa(process.Pid), strings.Fields(process.Stdout())[0]}
}

func (c crowd) finish(t *testing.T) {
	t.Helper()
	c.input.Close()
	c.Wait().OK(t)
}

func startCounting(t *testing.T, args ...string) *testkit.Process {
	t.Helper()
	run := testkit.Start(t, append([]string{"count", "--json"}, args...)...)
	run.WaitStderr("Tracing")
	return run
}

func interruptRun(t *testing.T, run *testkit.Process) testkit.Result {
	t.Helper()
	run.Signal(os.Interrupt)
	return run.Wait().OK(t)
}

func TestLiveSeveralProcessesOrOneThread(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "5.10")
	for _, way := range [][]string{{"--route=instance"}, {"--route=auto"}, {"--route=instance", "--by=stack"}} {
		t.Run(strings.Join(way, ""), func(t *testing.T) {
			enterCrowd(t)
			one, other, bystander := startCrowd(t, ".", 1), startCrowd(t, "other", 10), startCrowd(t, ".", 3)
			count := func(scope ...string) *testkit.Process {
				return startCounting(t, append(append([]string{"libtick", "tick"}, way...), scope...)...)
			}
			both, alone := count("-p", one.pid+","+other.pid), count("-p", one.pid, "-p", other.pid, "--no-children")
			threads := count("--tid", one.firstTid+","+other.pid)
			bystander.finish(t)
			one.finish(t)
			other.finish(t) // the runs must outlast the first process, and end with the last
			result := both.Wait().OK(t)
			wantTicks(t, result, 11*crowdTicks)
			wantText(t, result.Stderr, "libtick stands for 2 files", "in processes "+one.pid+", "+other.pid)
			wantTicks(t, alone.Wait().OK(t), 11*ownTicks)
			wantTicks(t, threads.Wait().OK(t), firstTicks+10*mainTicks)
		})
	}
}

func TestLiveThreadsByName(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "5.10")
	enterCrowd(t)
	early := startCrowd(t, ".", 1)
	const units = 11 // of the early crowd and the late one
	wants := map[*testkit.Process]int{}
	for flags, want := range map[string]int{
		"--comm=*pool":                   units * secondTicks,
		"--comm=7*":                      units * secondTicks,
		"--comm=a-name-that-is-too-long": units * childTicks,
		"--comm=*pool* --by=stack":       units * (firstTicks + secondTicks),
		"--comm=late -p " + early.pid:    lateTicks,
	} {
		wants[startCounting(t, append([]string{"./libtick.so", "tick"}, strings.Fields(flags)...)...)] = want
	}
	server := startServe(t, "./libtick.so", "tick", "--count-only", "--comm", "pool-?")
	recorder := testkit.Start(t, "record", "./libtick.so", "tick", "-o", "all.rec")
	recorder.WaitStderr("Tracing")
	startCrowd(t, ".", 10).finish(t)
	early.finish(t)
	for run, want := range wants {
		if !run.Exited() {
			run.Signal(os.Interrupt)
		}
		wantTicks(t, run.Wait().OK(t), want)
	}
	server.await("uprobe_calls_total", units*firstTicks)

	interruptRun(t, recorder)
	for flags, want := range map[string]int{
		"--comm=*pool*":                  units * (firstTicks + secondTicks),
		"--comm=a-name-that-is-too-long": units * childTicks,
		"--tid=" + early.firstTid:        firstTicks,
		"-p " + early.pid + ",1":         ownTicks,
	} {
		report := append([]string{"report", "all.rec", "--view=count", "--json"}, strings.Fields(flags)...)
		wantTicks(t, testkit.Uprobe(t, report...).OK(t), want)
	}
}

func TestLiveFilesOfAProcess(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "6.1")
	enterCrowd(t)
	loader := startCrowd(t, ".:plugins", 7, "libplugin.so")
	byName := startCounting(t, "libplugin", "tick", "-p", loader.pid)
	byPath := startCounting(t, "plugins/libplugin.so:tick", "-p", loader.pid)
	server := startServe(t, "libplugin", "tick", "--count-only", "-p", loader.pid)
	loader.finish(t)
	for _, run := range []*testkit.Process{byName, byPath} {
		result := run.Wait().OK(t)
		wantTicks(t, result, 7)
		wantText(t, result.Stderr, "has not loaded", "plugins/libplugin.so yet")
	}
	server.await("uprobe_calls_total", 7)
	server.WaitStderr("are final")

	traced := startCrowd(t, "other", 1)
	byGlob := startCounting(t, "lib*:tick", "-p", traced.pid)
	traced.finish(t)
	wantTicks(t, byGlob.Wait().OK(t), crowdTicks)
}

// enableControllers does what a service manager does at boot. Until then, new cgroups lack the perf_event controller.
func enableControllers(t *testing.T) {
	t.Helper()
	writeSchedCgroup(t, "/", "cgroup.subtree_control", "+cpu")
	t.Cleanup(func() { writeSchedCgroup(t, "/", "cgroup.subtree_control", "-cpu") })
}

func TestGuestCgroupScope(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "5.10", "6.12", "nobtf")
	enterCrowd(t)
	enableControllers(t)
	for _, name := range []string{"/shop", "/shop/till", "/shopping"} {
		newSchedCgroup(t, name)
	}
	if err := perfevent.CgroupUsable(schedCgroupRoot); err != nil {
		wantText(t, testkit.Uprobe(t, "count", "./libtick.so", "tick", "--cgroup=shop").Stderr, "CONFIG_CGROUP_PERF")
		return
	}
	startIn := func(cgroup, libraryPath string, unit int) crowd {
		c := startCrowd(t, libraryPath, unit)
		writeSchedCgroup(t, cgroup, "cgroup.procs", c.pid)
		return c
	}
	// No loader would find this library for us, so it has to be found in the cgroup's processes.
	member, leaver := startIn("/shop", "other", 1), startIn("/shop", "other", 3)
	plain := startCounting(t, "libtick", "tick", "--cgroup", "shop", "--explain")
	stacks := startCounting(t, "libtick", "tick", "--cgroup", schedCgroupRoot+"/shop/", "--by=stack", "--comm=late")
	timed := testkit.Start(t, "latency", "libtick", "tick", "--json", "--cgroup", "/shop")
	timed.WaitStderr("Tracing")
	server := startServe(t, "libtick", "tick", "--cgroup", "shop")
	writeSchedCgroup(t, "/shopping", "cgroup.procs", leaver.pid)
	for _, c := range []crowd{member, leaver, startIn("/shop/till", "other", 10), startIn("/shopping", "other", 5)} {
		c.finish(t)
	}
	result := interruptRun(t, plain)
	wantTicks(t, result, 11*crowdTicks)
	wantText(t, result.Stderr, "in cgroup /shop", "none lost", inKernel)
	wantTicks(t, interruptRun(t, stacks), 11*lateTicks)
	wantTicks(t, interruptRun(t, timed), 11*crowdTicks)
	server.await("uprobe_calls_total", 11*crowdTicks)
}

// A service manager removes a service's cgroup when it stops, and makes another for the next start.
func TestGuestCgroupThatIsMadeAgain(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.12")
	needCgroupPerf(t)
	enterCrowd(t)
	enableControllers(t)
	newSchedCgroup(t, "/unit")
	run := startCounting(t, "./libtick.so", "tick", "--cgroup=unit")
	server := startServe(t, "./libtick.so", "tick", "--cgroup=unit")
	bpfOK(t, os.Remove(schedCgroupRoot+"/unit"))
	wantText(t, run.Wait().OK(t).Stderr, "The cgroup /unit has been removed")
	server.WaitStderr("there is no cgroup /unit")
	bpfOK(t, os.Mkdir(schedCgroupRoot+"/unit", 0o755))
	server.WaitStderr("Attached to the new")
	member := startCrowd(t, ".", 1)
	writeSchedCgroup(t, "/unit", "cgroup.procs", member.pid)
	member.finish(t)
	server.await("uprobe_calls_total", crowdTicks)
}

func TestLiveScriptsKeepToTheirScope(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "6.1")
	enterCrowd(t)
	one, other, bystander := startCrowd(t, ".", 1), startCrowd(t, ".", 2), startCrowd(t, ".", 3)
	wants := map[*testkit.Process]int{}
	scopes := map[string]int{
		"-p " + one.pid + "," + other.pid + " --comm=*pool": 3 * secondTicks,
		"--tid " + other.firstTid:                           2 * firstTicks,
	}
	if testkit.InGuest() {
		newSchedCgroup(t, "/scripted")
		writeSchedCgroup(t, "/scripted", "cgroup.procs", one.pid)
		scopes["--cgroup scripted -d 1h"] = crowdTicks
	}
	for scope, want := range scopes {
		script := testkit.Uprobe(t, append([]string{"trace", "./libtick.so", "tick", "--dry-run"}, strings.Fields(scope)...)...).OK(t)
		const reading = "# Read the events."
		shell := testkit.StartCommand(t, exec.Command("sh", "-c", strings.Replace(script.Stdout, reading, "echo reading >&2", 1)))
		shell.WaitStderr("reading")
		wants[shell] = want
	}
	for _, c := range []crowd{bystander, one, other} {
		c.finish(t)
	}
	for shell, want := range wants {
		hits := func(output string) int { return strings.Count(output, "libtick_tick:") }
		eventually(t, fmt.Sprintf("the script prints %d hits", want), func() bool { return hits(shell.Stdout()) >= want })
		if !shell.Exited() {
			shell.Signal(os.Interrupt)
		}
		if result := shell.Wait(); hits(result.Stdout) != want {
			t.Errorf("want %d hits: %v", want, result)
		}
	}
}

func TestScopesThatDoNotGoTogether(t *testing.T) {
	for flags, want := range map[string]string{
		"count libc getenv -p 1 --tid 1":           "give -p or --tid, not both",
		"count libc getenv --cgroup a -- true":     "give --cgroup or a command, not both",
		"count libc getenv --comm a --no-children": "--no-children needs -p or a command",
		"count libc getenv --comm a --route perf":  "--route needs -p, --tid or a command",
		"count libc getenv --comm=":                "cannot be empty",
		`count libc getenv --comm a"`:              "cannot hold a double quote",
		"count libc getenv -p 1,x":                 "give a positive id",
		"count libc getenv --tid 99999999":         "there is no thread 99999999",
		"count libc getenv --cgroup no/such":       "cgroup",
		"count lib* getenv":                        "can be a glob only with a scope",
		"symbols libc -p 1,2":                      "give one positive process id",
		"serve --sched --comm a":                   "need a binary and a function",
		"report /dev/null --cgroup a -p 1":         "not both",
	} {
		result := testkit.Uprobe(t, strings.Fields(flags)...)
		if result.Status == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: want a failure that says %q: %v", flags, want, result)
		}
	}
}

func needCgroupPerf(t *testing.T) {
	t.Helper()
	if err := perfevent.CgroupUsable(schedCgroupRoot); err != nil {
		testkit.SkipExpected(t, err.Error())
	}
}
