package trace_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/test/testkit"
	"github.com/uprobe/uprobe/tracefs/trace"
)

// TestMain does not enable helpers, so these tests show what the library does without them.
func TestMain(m *testing.M) { testkit.Main(m) }

var ticker = testkit.C("testdata/ticker.c", "-O2", "-g").Only("amd64", "arm64")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBadSpecsAreRefusedBeforeTheKernelIsTouched(t *testing.T) {
	program, tick := ticker.Copy(t), []string{"tick"}
	for _, c := range []struct {
		spec trace.Spec
		want string
	}{
		{trace.Spec{Binary: program}, "at least one of its Sites"},
		{trace.Spec{Binary: program, Sites: tick, Pid: -1}, "negative"},
		{trace.Spec{Binary: program, Sites: tick, Pid: os.Getpid(), Command: []string{program}}, "not both"},
		{trace.Spec{Binary: program, Sites: tick, NoChildren: true}, "needs a Pid"},
		{trace.Spec{Binary: program, Sites: tick, Command: []string{program}}, trace.ErrNeedsHelpers.Error()},
		{trace.Spec{Binary: program, Sites: []string{"tock"}}, "tock"},
		{trace.Spec{Binary: program, Sites: []string{"tick+1"}}, "instruction"},
		{trace.Spec{Binary: program, Sites: tick, Args: []string{"absent"}}, "absent"},
	} {
		c.spec.Tracefs = t.TempDir() // reaching it would give another error
		if _, err := trace.Start(t.Context(), c.spec); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gave %v, want an error with %q", c.spec, err, c.want)
		}
	}
}

func TestDecodeRefusesWhatWasNotRead(t *testing.T) {
	var n int
	if err := (trace.Value{Name: "n", JSON: []byte("null"), Status: "optimised out"}).Decode(&n); err == nil {
		t.Error("an unread value decoded as", n)
	}
}

func TestTheAPIHasOnlyItsOwnAndStandardTypes(t *testing.T) {
	own := reflect.TypeFor[trace.Spec]().PkgPath()
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		if path := typ.PkgPath(); seen[typ] || path != "" && path != own {
			if domain, _, _ := strings.Cut(path, "/"); path != own && strings.Contains(domain, ".") {
				t.Error("the API has", typ)
			}
			return
		}
		seen[typ] = true
		for method := range typ.Methods() {
			visit(method.Type)
		}
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Chan:
			visit(typ.Elem())
		case reflect.Func:
			for in := range typ.Ins() {
				visit(in)
			}
			for out := range typ.Outs() {
				visit(out)
			}
		case reflect.Struct:
			for field := range typ.Fields() {
				if field.IsExported() {
					visit(field.Type)
				}
			}
		}
	}
	visit(reflect.TypeOf(trace.Start))
	visit(reflect.TypeFor[trace.Call]())
	visit(reflect.TypeFor[trace.Loss]())
}

func TestLiveExample(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.NeedArch(t, "amd64", "arm64")
	const inCopy = "TRACE_TEST_RUN_EXAMPLE"
	if os.Getenv(inCopy) != "" {
		Example()
		return
	}
	own, err := os.Executable()
	must(t, err)
	command := exec.Command(testkit.CopyFile(t, own), "-test.run=^TestLiveExample$")
	command.Env = append(os.Environ(), inCopy+"=1")
	printed := testkit.Run(t, command).OK(t).Stdout
	if want := "sum 13\n[n=2] gave 4\n[n=3] gave 9\n"; !strings.HasPrefix(printed, want) {
		t.Errorf("the example printed:\n%s\nwant:\n%s", printed, want)
	}
}

// startTicker returns a function that has the program make so many calls, and waits for them.
func startTicker(t *testing.T, program string) (process *testkit.Process, tick func(count int)) {
	t.Helper()
	command := exec.Command(program)
	pipe, err := command.StdinPipe()
	must(t, err)
	process = testkit.StartCommand(t, command)
	return process, func(count int) {
		fmt.Fprintln(pipe, count)
		process.WaitStdout(fmt.Sprintf("did %d\n", count))
	}
}

func wantNoProbesOn(t *testing.T, program string) {
	t.Helper()
	definitions, err := os.ReadFile(testkit.Tracefs + "/uprobe_events")
	must(t, err)
	if strings.Contains(string(definitions), program) {
		t.Errorf("probes are left:\n%s", definitions)
	}
}

func TestLiveEveryHitIsDeliveredOrCountedAsLost(t *testing.T) {
	testkit.NeedTracing(t)
	const calls = 3000 // far more than the buffers and the queue hold
	program := ticker.Copy(t)
	process, tick := startTicker(t, program)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	session, err := trace.Start(ctx, trace.Spec{Binary: program, Sites: []string{"tick"}, Callers: true, BufferKB: 8})
	must(t, err)
	defer session.Close()
	if family := (procs.Scope{Pids: []int{os.Getpid()}}).Processes(); len(family) != 2 {
		t.Errorf("this process's family is %v, want only itself and the ticker", family)
	}
	tick(calls)
	stop()

	var hits, lost, last int64
	for event := range session.Events() {
		switch event := event.(type) {
		case trace.Loss:
			lost += max(event.Count, 0) // a gap of unknown size is in the count of its neighbour
		case trace.Hit:
			hits++
			must(t, event.Args[0].Decode(&last))
			if event.Pid != process.Pid && procs.InInitialNamespace() {
				t.Fatalf("the pid is %d, want %d", event.Pid, process.Pid)
			}
			if !strings.HasPrefix(event.Caller, "main") && procs.InInitialNamespace() {
				t.Fatalf("the caller is %q", event.Caller)
			}
		}
	}
	wantNoProbesOn(t, program)
	must(t, session.Close())
	if lost == 0 || hits+lost != calls {
		t.Errorf("%d hits and %d lost, of %d calls", hits, lost, calls)
	}
	if last != calls {
		t.Errorf("the last hit had n=%d", last)
	}
}

func TestLiveCloseNeedsNoReader(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.AnyArch(t)
	program := ticker.Copy(t)
	_, tick := startTicker(t, program)
	session, err := trace.Start(t.Context(), trace.Spec{Binary: program, Sites: []string{"tick"}, Returns: true})
	must(t, err)
	tick(600)
	for range session.Events() {
		break
	}
	must(t, session.Close())
	wantNoProbesOn(t, program)
	for event := range session.Events() {
		t.Fatal("after Close came", event)
	}
}

func TestLiveAWriterStopsTheTraceWithoutASignal(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.AnyArch(t)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGIO)
	program := ticker.Copy(t)
	session, err := trace.Start(t.Context(), trace.Spec{Binary: program, Sites: []string{"tick"}})
	must(t, err)
	defer session.Close()

	writer, err := os.OpenFile(program, os.O_WRONLY, 0) // this waits for the lease
	must(t, err)
	defer writer.Close()
	wantNoProbesOn(t, program)
	if err := session.Close(); !errors.Is(err, trace.ErrOverwritten) {
		t.Error("Close gave", err)
	}
	signal.Stop(signals) // this waits for signals that are on their way
	if len(signals) > 0 {
		t.Error("the program got SIGIO")
	}
}
