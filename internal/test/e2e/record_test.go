package e2e

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// wantFirstCalls checks that a recording holds the calls work(0), work(1)... and returns their number.
func wantFirstCalls(t *testing.T, report testkit.Result) int {
	t.Helper()
	rows := ofType(rowsOf(t, report), "hit")
	for i, row := range rows {
		if string(row.Args["n"]) != strconv.Itoa(i) {
			t.Fatalf("call %d is %+v", i, row)
		}
	}
	return len(rows)
}

func TestLiveRecordIsPrivateAndDoesNotOverwrite(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	program, saved := callsProgram.Copy(t), filepath.Join(t.TempDir(), "run")
	const record = `umask 0; "$UPROBE" record "$1" work --arg n=arg1:s64 -o "$2" $4 -- "$1" loop $3`
	shell(t, record, program, saved, "300").OK(t)
	wantPrivate(t, saved)
	first := contentOf(t, saved)

	wantFailure(t, shell(t, record, program, saved, "2"), 125, "--overwrite")
	wantFailure(t, testkit.Uprobe(t, "record", program, "no_such_function", "-o", saved, "--overwrite"), 1)
	wantAlone(t, saved, first)

	if err := os.Chmod(saved, 0o644); err != nil {
		t.Fatal(err)
	}
	shell(t, record, program, saved, "2", "--overwrite").OK(t)
	wantPrivate(t, saved)
	if n := wantFirstCalls(t, testkit.Uprobe(t, "report", saved, "--json").OK(t)); n != 2 {
		t.Errorf("got %d calls, want 2", n)
	}
}

func TestLiveRecordThroughAPipe(t *testing.T) {
	testkit.NeedTracing(t)
	got := shell(t, `"$UPROBE" record "$1" recurse -o - -- "$1" recurse 4321 | "$UPROBE" report - --view count --json`, callsProgram.Copy(t)).OK(t)
	// The command prints its result, without a newline, just before record's summary.
	if wantText(t, got.Stderr, "4321Recorded 4321 events"); countsOf(rowsOf(t, got))["recurse"] != 4321 {
		t.Error(got)
	}
}

func TestLiveRecordSurvivesKill(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	program, saved := callsProgram.Copy(t), filepath.Join(t.TempDir(), "run")
	server := startCallServer(t, program)
	record := testkit.Start(t, "record", program, "work", "-p", server.pid(), "--explain", "-o", saved)
	record.WaitStderr("Tracing")
	server.call(50)
	count := func() testkit.Result { return testkit.Uprobe(t, "report", saved, "--view", "count", "--json") }
	eventually(t, "the calls are in the file", func() bool { return countsOf(rowsOf(t, count()))["work"] == 100 })
	record.Signal(syscall.SIGKILL)
	narration := record.Wait().Stderr
	eventually(t, "the watchdog has cleaned up", func() bool { return len(leftBy(t, narration)) == 0 })
	if got := count().OK(t); countsOf(rowsOf(t, got))["work"] != 100 || !strings.Contains(got.Stderr, "truncated") {
		t.Error(got)
	}
}

func TestLiveRecordOnAFullDisk(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	const calls = 10_000
	program, disk := callsProgram.Copy(t), t.TempDir()
	if err := unix.Mount("tmpfs", disk, "tmpfs", 0, "size=128k"); err != nil {
		testkit.Skip(t, "cannot mount a tmpfs: "+err.Error())
	}
	t.Cleanup(func() {
		if err := unix.Unmount(disk, 0); err != nil {
			t.Error(err)
		}
	})
	saved := filepath.Join(disk, "run")
	got := testkit.Uprobe(t, "record", program, "work", "--arg", "n=arg1:s64", "--explain", "-o", saved, "--", program, "loop", strconv.Itoa(calls))
	wantFailure(t, got, 125, "no space left")
	if left := leftBy(t, got.Stderr); len(left) > 0 {
		t.Error("left behind:", left)
	}
	report := testkit.Uprobe(t, "report", saved, "--json").OK(t)
	if n := wantFirstCalls(t, report); n == 0 || n >= calls || !strings.Contains(report.Stderr, "truncated") {
		t.Errorf("got %d calls of %d, and %s", n, calls, report.Stderr)
	}

	content := contentOf(t, saved)
	wantFailure(t, testkit.Uprobe(t, "report", saved, "--format", "csv", "-o", saved+".csv"), 1, "no space left")
	wantAlone(t, saved, content)
}

// repeatable leaves out what differs between two runs of one program.
func repeatable(rows []traceRow) []traceRow {
	for i := range rows {
		rows[i].Time, rows[i].Duration, rows[i].Tid, rows[i].Pid, rows[i].Event = 0, 0, 0, nil, ""
	}
	// Rankings are by time.
	slices.SortStableFunc(rows, func(a, b traceRow) int { return cmp.Compare(a.Func, b.Func) })
	return rows
}

func TestLiveReportGivesWhatTheLiveVerbsGive(t *testing.T) {
	testkit.OnKernels(t, "nobtf")
	testkit.NeedTracing(t)
	program, saved := callsProgram.Copy(t), filepath.Join(testkit.TempDir(t), "run")
	values := []string{"--arg", "n=arg1:s64", "--ret", "s64"}
	run := []string{program, "loop", "work", "--", program, "loop", "20"}
	testkit.Uprobe(t, slices.Concat([]string{"record", "-o", saved, "--caller"}, values, run)...).OK(t)
	views := []struct {
		verb         string
		view, probes []string
		live         []traceRow
	}{
		{verb: "trace", view: []string{"--caller"}, probes: values},
		{verb: "count", view: []string{"--by", "caller"}},
		{verb: "latency"},
		{verb: "graph", probes: values},
	}
	for i, v := range views {
		rows, result := runJSON(t, v.verb, slices.Concat(v.view, v.probes, run)...)
		result.OK(t)
		views[i].live = repeatable(rows)
	}
	if err := errors.Join(os.Remove(program), os.Chmod(saved, 0o644)); err != nil {
		t.Fatal(err)
	}
	for _, v := range views {
		report := testkit.UprobeAsUser(t, append([]string{"report", saved, "--json", "--view", v.verb}, v.view...)...).OK(t)
		if got := repeatable(rowsOf(t, report)); len(got) < 2 || !reflect.DeepEqual(got, v.live) {
			t.Errorf("%s gave\n%+v\nbut report\n%+v", v.verb, v.live, got)
		}
	}
}
