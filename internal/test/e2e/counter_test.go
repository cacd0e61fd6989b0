package e2e

import (
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/linux/kernelclock"
	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var talliesProgram = testkit.C("testdata/run/tallies.c", "-O2", "-pthread")

const inKernel = "Add up the hits in the kernel"

// talliesOf returns the calls that tallies.c makes in some rounds.
func talliesOf(rounds int, withTwins bool) map[string]int {
	calls := map[string]int{}
	for n := 100; n < 300; n++ {
		calls[fmt.Sprint("fn_", n)] = rounds * (n%5 + 1)
	}
	if withTwins {
		calls["twin_a"], calls["twin_b"] = rounds, 2*rounds
	}
	return calls
}

func wantTallies(t *testing.T, result testkit.Result, want map[string]int) {
	t.Helper()
	got := countsOf(rowsOf(t, result.OK(t)))
	for name, count := range want {
		if got[name] != count {
			t.Fatalf("%s was counted %d times, want %d:\n%s", name, got[name], count, lastLines(result.Stderr))
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("%d functions were counted, want %d", len(got), len(want))
	}
	wantText(t, lastLines(result.Stderr), "none lost")
}

func lastLines(narration string) string { return narration[max(0, len(narration)-1500):] }

// tallier is tallies.c waiting for requests.
type tallier struct {
	*testkit.Process
	requests io.WriteCloser
	served   int
}

func startTallier(t *testing.T, command ...string) *tallier {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	requests, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	p := &tallier{Process: testkit.StartCommand(t, cmd), requests: requests}
	p.WaitStdout("ready")
	return p
}

func (p *tallier) ask(requests string) {
	p.served += len(requests)
	fmt.Fprint(p.requests, requests)
	p.WaitStdout(fmt.Sprintf("done %d\n", p.served))
}

func TestLiveCountsAreTheSameInTheKernelAndFromRecords(t *testing.T) {
	testkit.NeedTracing(t)
	for _, way := range []struct {
		name     string
		launcher []string
		flags    []string
		says     string
	}{
		{"in the kernel", nil, nil, inKernel},
		{"from an instance", nil, []string{"--route", "instance"}, "Count records"},
		{"without bpf", []string{withoutBPF.Path(t)}, nil, "Count records"},
	} {
		t.Run(way.name, func(t *testing.T) {
			if way.launcher != nil && testkit.Kernel() == "nobtf" {
				testkit.SkipExpected(t, "this kernel has no seccomp")
			}
			program := talliesProgram.Copy(t)
			traced, bystander := startTallier(t, program), startTallier(t, program)
			count := []string{testkit.Binary(t), "count", program, "fn_*", "twin_?", "--json", "--explain", "-p", fmt.Sprint(traced.Pid)}
			argv := slices.Concat(way.launcher, count, way.flags)
			run := testkit.StartCommand(t, exec.Command(argv[0], argv[1:]...))
			run.WaitStderr("Tracing")
			for range 2 {
				traced.ask("rtf")
				bystander.ask("rf")
			}
			run.Signal(syscall.SIGINT)
			result := run.Wait()
			wantText(t, result.Stderr, way.says)
			wantTallies(t, result, talliesOf(8, true))
			if left := leftBy(t, result.Stderr); len(left) > 0 {
				t.Errorf("left %v", left)
			}
		})
	}
}

// countWhileStopped has far more hits come than the buffers hold, while uprobe cannot read them.
func countWhileStopped(t *testing.T, program string, work func(), flags ...string) testkit.Result {
	t.Helper()
	run := testkit.Start(t, append([]string{"count", program, "fn_*", "--json", "--buffer", "16K"}, flags...)...)
	run.WaitStderr("Tracing")
	run.Signal(syscall.SIGSTOP)
	waitSchedStopped(t, run)
	work()
	run.Signal(syscall.SIGCONT)
	run.Signal(syscall.SIGINT)
	return run.Wait()
}

func TestLiveCountInTheKernelLosesNothing(t *testing.T) {
	testkit.NeedTracing(t)
	program := talliesProgram.Copy(t)
	traced := startTallier(t, program)
	work := func() { traced.ask("rrrrtttt") }
	wantTallies(t, countWhileStopped(t, program, work), talliesOf(8, false))
	wantTallies(t, countWhileStopped(t, program, work, "-p", fmt.Sprint(traced.Pid)), talliesOf(8, false))

	recorded := countWhileStopped(t, program, work, "-p", fmt.Sprint(traced.Pid), "--route", "instance")
	if strings.Contains(recorded.OK(t).Stderr, "none lost") {
		t.Errorf("the buffers hold all the hits, so this test proves nothing: %v", recorded.Stderr)
	}
}

func TestLiveCountInTheKernelInsideAPIDNamespace(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := talliesProgram.Copy(t)
	if err := perfevent.Usable(); err != nil {
		testkit.SkipExpected(t, "-p needs perf in a PID namespace: "+err.Error())
	}
	const script = `cd "$2"; mkfifo requests; : >log; : >notices
		"$1" <requests >log & traced=$!
		exec 3>requests
		await() { until grep -q "$1" "$2"; do sleep 0.05; done; }
		await ready log
		"$UPROBE" count "$1" 'fn_*' --json --buffer 16K -p $traced 2>notices 3>&- & tracer=$!
		await 'Tracing\|uprobe:' notices
		kill -STOP $tracer
		printf rrrrtttt >&3
		await 'done 8' log
		kill -CONT $tracer
		exec 3>&-
		wait $tracer
		cat notices >&2`
	result := shell(t, `exec unshare --pid --fork --kill-child --mount-proc sh -ec "$1" sh "$2" "$3"`, script, program, t.TempDir())
	wantTallies(t, result, talliesOf(8, false))
}

// A stopped uprobe cannot begin the next interval, so the later hits must go to their own by their records.
func TestLiveCountInTheKernelKeepsIntervalsApart(t *testing.T) {
	testkit.OnKernels(t, "6.1")
	testkit.NeedTracing(t)
	program := talliesProgram.Copy(t)
	traced := startTallier(t, program)
	run := testkit.Start(t, "count", program, "fn_104", "--json", "--explain", "-i", "200ms")
	run.WaitStderr("Tracing")
	run.Signal(syscall.SIGSTOP)
	waitSchedStopped(t, run)
	const rounds = 3
	var began, ended [rounds]int64
	for i := range rounds {
		began[i] = int64(kernelclock.Monotonic())
		traced.ask("r")
		ended[i] = int64(kernelclock.Monotonic())
		time.Sleep(450 * time.Millisecond)
	}
	run.Signal(syscall.SIGCONT)
	run.Signal(syscall.SIGINT)
	result := run.Wait().OK(t)
	wantText(t, result.Stderr, inKernel)
	var got [rounds]int
	for _, row := range rowsOf(t, result) {
		for i := range rounds {
			if began[i] <= row.Time && row.Time-int64(200*time.Millisecond) <= ended[i] {
				got[i] += row.Count
			}
		}
	}
	if got != [rounds]int{5, 5, 5} {
		t.Errorf("the intervals of the rounds have %v calls, want 5 each:\n%s", got, result.Stdout)
	}
}

// The buffer overflows while uprobe is stopped. The loss belongs to that time, and not to when uprobe learns of it.
func TestLiveIntervalsThatLackEventsSaySo(t *testing.T) {
	testkit.OnKernels(t, "6.1")
	testkit.NeedTracing(t)
	program := talliesProgram.Copy(t)
	traced := startTallier(t, program)
	type row struct {
		Type        string
		Count, Lost int
		End         int64 `json:"time_ns"`
		Length      int64 `json:"interval_ns"`
	}
	for _, route := range []string{"auto", "instance"} {
		var began, ended int64
		result := countWhileStopped(t, program, func() {
			time.Sleep(250 * time.Millisecond) // past the interval that the kernel adds up
			began = int64(kernelclock.Monotonic())
			traced.ask("rrrrtttt")
			ended = int64(kernelclock.Monotonic())
			time.Sleep(250 * time.Millisecond)
		}, "-i", "100ms", "-p", fmt.Sprint(traced.Pid), "--route", route).OK(t)
		rows := testkit.JSONLines[row](t, result.Stdout)
		gap := slices.IndexFunc(rows, func(r row) bool { return r.Lost > 0 || r.Type == "lost" })
		if gap < 0 {
			t.Fatalf("%s: nothing was lost:\n%s", route, result.Stdout)
		}
		from, to := rows[gap].End-rows[gap].Length, rows[gap].End
		if from > ended || to < began {
			t.Errorf("%s: the loss is put from %d to %d, and the calls ran from %d to %d", route, from, to, began, ended)
		}
	}
}

func TestLiveServeCountsInTheKernel(t *testing.T) {
	testkit.OnKernels(t, "6.1")
	testkit.NeedTracing(t)
	program := talliesProgram.Copy(t)
	traced := startTallier(t, program)
	s := startServe(t, program, "fn_*", "--count-only", "--buffer", "16K")
	s.Signal(syscall.SIGSTOP)
	waitSchedStopped(t, s.Process)
	traced.ask("rrtf")
	s.Signal(syscall.SIGCONT)
	page := s.await("uprobe_calls_total", 5*600)
	if got := sumSeries(page, "uprobe_calls_total function=fn_104"); got != 5*5 {
		t.Errorf("fn_104 has %v calls, want 25", got)
	}
}
