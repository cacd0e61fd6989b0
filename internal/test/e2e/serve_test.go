package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestLiveServeCountsExactly(t *testing.T) {
	testkit.NeedTracing(t)
	program := servedFirst.Copy(t)
	s := startServe(t, program, "work", "nap", "folded", "odd*", "jumper", "die", "retired%return")
	s.await("uprobe_calls_total", 0)
	runProgram(t, program, "nap", "100")
	shell(t, `! "$1" die`, program).OK(t)
	s.await("uprobe_calls_total function=die", 1)
	page := s.scrape()
	for selector, want := range map[string]float64{
		"uprobe_calls_total function=work binary=" + program:        100,
		"uprobe_approximate_hits_total function=folded":             100,
		"uprobe_calls_total function=folded":                        -1,
		"uprobe_calls_total function=jumper":                        100,
		"uprobe_calls_total function=retired%return":                100,
		`uprobe_calls_total function=odd\\xff\\xfe`:                 100,
		"uprobe_call_duration_seconds_count function=work":          100,
		"uprobe_call_duration_seconds_count function=jumper":        50,
		"uprobe_call_duration_seconds_count function=die":           0,
		"uprobe_call_duration_seconds_count function=folded":        -1,
		"uprobe_call_duration_seconds_bucket function=nap le=0.025": 0,
		"uprobe_call_duration_seconds_bucket function=nap le=60":    1,
		"uprobe_unfinished_calls_total reason=unwound":              49, // only a later call at the same depth tells a longjmp from a coroutine
		"uprobe_lost_events_total":                                  0,
		"uprobe_attached":                                           1,
	} {
		if got := sumSeries(page, selector); got != want {
			t.Errorf("%s is %v, want %v", selector, got, want)
		}
	}
	wantText(t, s.Stderr(), "Counting folded inlined at offset", "without timing it")
	checkWithPromtool(t, page)
}

func TestLiveServeCountsAloneAndOverflows(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	first, second := servedFirst.Copy(t), servedSecond.Copy(t)
	list := filepath.Join(t.TempDir(), "targets")
	bpfOK(t, os.WriteFile(list, fmt.Appendf(nil, "\ufeff# both\r\n'%s:loop'\r\n%s:work # hot\r\n%[2]s:jumper\r\n", first, second), 0o644))
	s := startServe(t, first+":work", "--targets", list, "--count-only", "--max-functions", "2")
	runProgram(t, first, "loop", "3")
	runProgram(t, second, "loop", "5")
	s.await("uprobe_calls_total function=work binary="+first, 3)
	s.await("uprobe_calls_total function=loop binary="+first, 1)
	if page := s.await("uprobe_calls_total function=(other) binary="+second, 10); strings.Contains(page, "duration") {
		t.Error(page)
	}
	wantText(t, s.Stderr(), "--max-functions")
	definitions := probesOn(t, first)
	if len(definitions) != 2 || strings.Contains(strings.Join(definitions, ""), "%") {
		t.Error("want two probes that read no register:", definitions)
	}
}

func TestLiveServeCountsItsLosses(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	program := servedFirst.Copy(t)
	s := startServe(t, program, "work", "nap", "--count-only", "--by", "comm", "--buffer", "8K")
	s.Signal(syscall.SIGSTOP)
	waitSchedStopped(t, s.Process)
	runProgram(t, program, "loop", "3000")
	s.Signal(syscall.SIGCONT)
	eventually(t, "every call is counted or lost", func() bool {
		page := s.scrape()
		lost := sumSeries(page, "uprobe_lost_events_total")
		return lost > 0 && sumSeries(page, "uprobe_event_gaps_total") > 0 && lost+sumSeries(page, "uprobe_calls_total") == 3000
	})
}

func TestLiveServeFollowsAReplacedBinary(t *testing.T) {
	testkit.OnKernels(t, "5.10")
	testkit.NeedTracing(t)
	first, second := servedFirst.Path(t), servedSecond.Path(t)
	program := servedFirst.Copy(t)
	s := startServe(t, program, "work", "retired")
	attachments, total := 0.0, 0.0
	counted := func(missing float64) {
		t.Helper()
		attachments, total = attachments+1, total+7
		s.await("uprobe_reattachments_total", attachments)
		runProgram(t, program, "loop", "7")
		s.await("uprobe_calls_total function=work", total)
		s.await("uprobe_call_duration_seconds_count function=work", total)
		s.await("uprobe_missing_sites", missing)
		s.await("uprobe_attached", 1)
	}

	// Overwritten in place.
	shell(t, `cp "$2" "$1"`, program, second).OK(t)
	counted(1)
	wantText(t, s.Stderr(), "is being overwritten", "Not counted in the new", "retired")

	survivor := startCallServer(t, program)
	replaceFile(t, program, first)
	counted(0)
	survivor.call(4)
	total += 4
	s.await("uprobe_calls_total function=work", total)

	// Deleted, then written slowly.
	bpfOK(t, os.Remove(program))
	s.await("uprobe_attached", 0)
	whole := readText(t, second)
	bpfOK(t, os.WriteFile(program, []byte(whole[:len(whole)/2]), 0o755))
	s.await("uprobe_attach_failures_total", 1)
	writer, err := os.OpenFile(program, os.O_WRONLY|os.O_APPEND, 0)
	bpfOK(t, err)
	_, err = writer.WriteString(whole[len(whole)/2:])
	bpfOK(t, err)
	s.WaitStderr("open for writing")
	bpfOK(t, writer.Close())
	counted(1)

	// A symlink, moved away and back.
	releases := []string{servedFirst.Copy(t), servedSecond.Copy(t)}
	for i := range 3 {
		shell(t, `ln -s "$2" "$1.new"; mv "$1.new" "$1"`, program, releases[i%2]).OK(t)
		counted(float64(i % 2))
	}
	s.await("uprobe_calls_total function=retired", 21)

	s.Signal(syscall.SIGTERM)
	s.Wait().OK(t)
	for _, path := range append(releases, program) {
		if left := probesOn(t, path); len(left) > 0 {
			t.Error("left behind:", left)
		}
	}
}

func TestLiveServeHoldsAWriterUntilTheProbesAreGone(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	program := servedFirst.Copy(t)
	startServe(t, program, "work")
	before := probesOn(t, program)
	writer, err := os.OpenFile(program, os.O_WRONLY, 0)
	bpfOK(t, err)
	defer writer.Close()
	if after := probesOn(t, program); len(before) == 0 || len(after) > 0 {
		t.Errorf("the probes were %q, and the writer found %q", before, after)
	}
}

func TestLiveServeBoundsReplacedFiles(t *testing.T) {
	testkit.OnKernels(t, "nobtf")
	testkit.NeedTracing(t)
	program := servedFirst.Copy(t)
	s := startServe(t, program, "work", "--count-only", "--buffer", "64K")
	var survivors []*callServer
	for i := range 5 {
		survivors = append(survivors, startCallServer(t, program))
		replaceFile(t, program, servedFirst.Path(t))
		s.await("uprobe_reattachments_total", float64(i+1))
	}
	s.await("uprobe_replaced_files", 4)
	s.await("uprobe_abandoned_files_total", 1)
	for i, survivor := range survivors {
		survivor.call(1 << i)
		survivor.requests.Close()
		survivor.Wait().OK(t)
	}
	s.await("uprobe_calls_total", 2+4+8+16)
	if testkit.InGuest() { // a host may have processes that even root cannot examine
		s.await("uprobe_replaced_files", 0)
	}
}

func TestLiveServeLeavesNothing(t *testing.T) {
	testkit.OnKernels(t, "6.1")
	testkit.NeedTracing(t)
	program := servedFirst.Copy(t)
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGHUP, syscall.SIGKILL} {
		s := startServe(t, program, "work", "--explain")
		s.Signal(sig)
		result := s.Wait()
		if sig == syscall.SIGKILL {
			eventually(t, "the watchdog has cleaned up", func() bool { return len(leftBy(t, result.Stderr)) == 0 })
		} else if left := leftBy(t, result.OK(t).Stderr); len(left) > 0 {
			t.Error(sig, "left", left)
		}
	}
}

func TestServeRefusesBeforeTouchingTheKernel(t *testing.T) {
	program := servedFirst.Copy(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	bpfOK(t, err)
	defer taken.Close()
	// Without root, any use of the kernel would be the error.
	wantFailure(t, testkit.UprobeAsUser(t, "serve", program, "work", "--sched", "--xdp", "--listen", taken.Addr().String()), 1, "already in use")
	wantFailure(t, testkit.UprobeAsUser(t, "serve", program, "absent"), 1, "absent")
	wantFailure(t, testkit.UprobeAsUser(t, "serve"), 2, "nothing to serve")
	wantFailure(t, testkit.UprobeAsUser(t, "serve", program, "work", "--listen", ""), 2, "HOST:PORT")
	wantFailure(t, testkit.UprobeAsUser(t, "serve", program, "work", "--arg", "n"), 2, "--arg")
	wantText(t, testkit.Uprobe(t, "serve", "--help").Stdout, `(default "127.0.0.1:`)
}
