package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var ledgerProgram = testkit.C("testdata/grouping/ledger.c", "-O2", "-g")

// hugeSum is three times the largest uint64.
const hugeSum = "55340232221128654845"

// groupedRow is a line of the JSON of count or latency.
type groupedRow struct {
	Caller, Cgroup string
	InDoubt        bool `json:"cgroup_approximate"`
	Stack          []string
	Args, Globals  map[string]string
	Count          int
	Sum            json.Number
	Histogram      []struct{ From, Below, Count int }
}

// wantRows compares the rows in their order, as describe words them.
func wantRows(t *testing.T, result testkit.Result, describe func(groupedRow) string, want string) {
	t.Helper()
	var got []string
	for _, row := range testkit.JSONLines[groupedRow](t, result.OK(t).Stdout) {
		got = append(got, describe(row))
	}
	if joined := strings.Join(got, "; "); joined != want {
		t.Errorf("got  %s\nwant %s\n%s", joined, want, result.Stderr)
	}
}

func TestLiveGroupingIsExactAndReadsTheSameFromARecording(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "5.10", "6.12")
	program, saved := ledgerProgram.Copy(t), filepath.Join(t.TempDir(), "run")
	testkit.Uprobe(t, "record", program, "reserve", "take", "--stack", "--return", "-o", saved, "--", program).OK(t)
	// both runs a verb live, and on the recording, where a filter picks the function.
	both := func(verb, function, filter string, flags ...string) []testkit.Result {
		live := append(append([]string{verb, program, function, "--json"}, flags...), "--", program)
		report := append([]string{"report", saved, "--view", verb, "--json", "--filter", filter}, flags...)
		return []testkit.Result{testkit.Uprobe(t, live...), testkit.Uprobe(t, report...)}
	}

	for _, result := range both("count", "reserve", "size > 0", "--by", "stack", "--sum", "size", "--hist", "ret") {
		wantRows(t, result, func(row groupedRow) string {
			return fmt.Sprint(row.Stack[:3], " ", row.Count, " ", row.Sum, " ", row.Histogram)
		}, "[reserve huge main] 3 "+hugeSum+" [{-1024 -512 3}]; "+
			"[reserve small main] 100 5050 [{1 2 1} {2 4 2} {4 8 4} {8 16 8} {16 32 16} {32 64 32} {64 128 37}]")
	}
	for _, result := range both("count", "take", "lock != NULL", "--by", "lock", "--by", "caller") {
		got := result.OK(t).Stdout
		for _, want := range []string{
			`"caller":"huge","args":{"lock":"0x\w+"},"arg_status":{},"globals":{"lock":"big_lock"},"count":7,`,
			`"caller":"small",.*"globals":{"lock":"big_lock"},"count":1,`,
			`"caller":"small",.*"globals":{"lock":"shard_locks\+0x28"},"count":1,`,
			`"caller":"huge","args":{"lock":"0x\w+"},"arg_status":{},"count":1,`,
		} {
			if !regexp.MustCompile(want).MatchString(got) || strings.Count(got, "\n") != 4 {
				t.Errorf("%s is not among four rows:\n%s", want, got)
			}
		}
	}
	wantText(t, testkit.Uprobe(t, "report", saved, "--view", "latency", "--by", "lock,caller").OK(t).Stdout, "  big_lock  ")
	folded := testkit.Uprobe(t, "report", saved, "--format", "folded", "--by", "stack", "--sum", "size").OK(t).Stdout
	wantText(t, folded, ";main;huge;reserve "+hugeSum+"\n", ";main;small;reserve 5050\n")
}

func TestLiveReportTakesTheExpressionsOfALiveRun(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.1")
	program, saved := ledgerProgram.Copy(t), filepath.Join(t.TempDir(), "run")
	for _, c := range []struct{ function, recorded, asked string }{
		{"take", "", "--by lock->holder --sum lock->holder"},
		{"reserve", "--by arg2:char", "--by arg2:char"},
		{"reserve", "--arg d=arg2:int", "--hist d=arg2:int"},
		{"reserve", "--arg arg1 --arg arg2", "--sum arg1:size_t --hist arg2:int"},
		{"reserve", "--return", "--by low=size:u8 --sum ret:s8"},
	} {
		record := append([]string{"record", program, c.function, "--overwrite", "-o", saved}, strings.Fields(c.recorded)...)
		testkit.Uprobe(t, append(record, "--", program)...).OK(t)
		count := append([]string{"count", program, c.function}, strings.Fields(c.asked)...)
		live := testkit.Uprobe(t, append(count, "--", program)...).OK(t).Stdout
		report := append([]string{"report", saved, "--view", "count"}, strings.Fields(c.asked)...)
		if got := testkit.Uprobe(t, report...).OK(t).Stdout; got != live {
			t.Errorf("%s: the report has\n%sand the live run\n%s", c.asked, got, live)
		}
	}
	for flags, want := range map[string]string{
		"--by size:cstring":       `no value "size:cstring"`,
		"--by delta:long":         `no value "delta:long"`,
		"--by size --sum size:u8": "two values are called size",
	} {
		result := testkit.Uprobe(t, append([]string{"report", saved, "--view", "count"}, strings.Fields(flags)...)...)
		wantText(t, result.Stderr, want)
	}
}

// The program is gone before its events are read, and changes cgroup between two of them.
func TestGuestCountByCgroup(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.AnyArch(t)
	program, saved := ledgerProgram.Copy(t), filepath.Join(t.TempDir(), "run")
	name := testkit.PrivateName()
	root := testkit.Mount(t, "cgroup2", "")
	// As under systemd, a controller is in use. Until one is, perf tells no cgroups apart.
	controls := filepath.Join(root, "cgroup.subtree_control")
	bpfOK(t, os.WriteFile(controls, []byte("+cpu"), 0))
	t.Cleanup(func() { bpfOK(t, os.WriteFile(controls, []byte("-cpu"), 0)) })
	group := filepath.Join(root, name)
	bpfOK(t, os.Mkdir(group, 0o755))
	t.Cleanup(func() { os.Remove(group) })
	command := []string{"--", program, filepath.Join(group, "cgroup.procs")}
	describe := func(row groupedRow) string {
		if row.InDoubt {
			return "in doubt"
		}
		return fmt.Sprint(row.Cgroup, " ", row.Count)
	}
	want := "/ 100; /" + name + " 3"

	live := append([]string{"count", program, "reserve", "--by", "cgroup", "--json"}, command...)
	if perfevent.CgroupUsable(root) != nil {
		count := 0
		for _, row := range testkit.JSONLines[groupedRow](t, testkit.Uprobe(t, live...).OK(t).Stdout) {
			count += row.Count
			if row.Cgroup != "" && !row.InDoubt {
				t.Errorf("without perf's cgroups, %+v is not marked", row)
			}
		}
		if count != 103 {
			t.Errorf("%d hits", count)
		}
		return
	}
	wantRows(t, testkit.Uprobe(t, live...), describe, want)
	testkit.Uprobe(t, append([]string{"record", program, "reserve", "--by", "cgroup", "-o", saved}, command...)...).OK(t)
	wantRows(t, testkit.Uprobe(t, "report", saved, "--view", "count", "--by", "cgroup", "--json"), describe, want)

	testkit.Uprobe(t, append([]string{"record", program, "reserve", "--return", "--by", "cgroup", "--overwrite", "-o", saved},
		command...)...).OK(t)
	inGroup := "/" + name + " 3"
	for cgroup, want := range map[string]string{
		name: inGroup, "/sys/fs/cgroup/" + name + "/": inGroup, name[:len(name)-1]: "", name + "/below": "",
	} {
		for _, view := range []string{"count", "latency"} {
			result := testkit.Uprobe(t, "report", saved, "--view", view, "--by", "cgroup", "--cgroup", cgroup, "--json")
			wantRows(t, result, describe, want)
		}
	}
}

func TestLiveServeGroups(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	program := ledgerProgram.Copy(t)
	s := startServe(t, program, "reserve", "--by", "caller,comm", "--sum", "delta", "--hist", "ret")
	runProgram(t, program)
	runProgram(t, program)
	page := s.await("uprobe_grouped_calls_total", 206)
	for selector, want := range map[string]float64{
		"uprobe_grouped_calls_total caller=small":                200,
		"uprobe_grouped_call_duration_seconds_count caller=huge": 6,
		"uprobe_summed_value_sum caller=small":                   -2 * 5050,
		"uprobe_value_distribution_bucket caller=small le=7":     14,
		"uprobe_value_distribution_bucket caller=huge le=-513":   6,
		"uprobe_value_distribution_bucket caller=small le=-513":  0,
		"uprobe_calls_total function=reserve binary=" + program:  206,
	} {
		if got := sumSeries(page, selector); got != want {
			t.Errorf("%s is %v, want %v", selector, got, want)
		}
	}
	checkWithPromtool(t, page)
}

// openTerminal returns the two sides of a new terminal. What a program shows on it is thrown away.
func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		testkit.Skip(t, err.Error())
	}
	t.Cleanup(func() { keyboard.Close() })
	bpfOK(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	bpfOK(t, err)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	bpfOK(t, err)
	t.Cleanup(func() { terminal.Close() })
	go io.Copy(io.Discard, keyboard) //nolint:errcheck // it ends with an error, as the terminal closes
	return keyboard, terminal
}

func TestLiveQuitKeyLeavesTheTerminalAsItWas(t *testing.T) {
	testkit.AnyArch(t)
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := ledgerProgram.Copy(t)
	// start returns a test for whether the terminal's modes are still those that it began with.
	start := func(args ...string) (p *testkit.Process, keyboard *os.File, untouched func() bool) {
		keyboard, terminal := openTerminal(t)
		modes := func() unix.Termios {
			modes, err := unix.IoctlGetTermios(int(keyboard.Fd()), unix.TCGETS)
			bpfOK(t, err)
			return *modes
		}
		before := modes()
		cmd := exec.Command(testkit.Binary(t), append([]string{"count", program, "reserve"}, args...)...)
		cmd.Stdin, cmd.Stdout, cmd.Env = terminal, terminal, append(os.Environ(), "TERM=xterm")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
		return testkit.StartCommand(t, cmd), keyboard, func() bool { return modes() == before }
	}

	p, keyboard, untouched := start()
	eventually(t, "the key is watched", func() bool { return !untouched() })
	fmt.Fprint(keyboard, "x\n\x04q")
	p.Wait().OK(t)
	if !untouched() {
		t.Error("q left the terminal changed")
	}

	p, _, untouched = start()
	eventually(t, "the key is watched", func() bool { return !untouched() })
	p.Signal(syscall.SIGKILL)
	p.Wait()
	eventually(t, "the terminal is restored and the probes are gone", func() bool {
		return untouched() && len(probesOn(t, program)) == 0
	})

	p, keyboard, _ = start("--", "sh", "-c", `read -r line && [ "$line" = quiet ]`)
	p.WaitStderr("Tracing")
	fmt.Fprint(keyboard, "quiet\n")
	p.Wait().OK(t)
}
