package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var ticksProgram = testkit.Script("ticks", `
	$CLANG -O2 -shared -fPIC -DLIBRARY -fuse-ld=lld "$1" -o "$DIR/libticks.so"
	$CLANG -O2 -shared -fPIC -DPLUGIN -fuse-ld=mold "$1" -o "$DIR/libplugin.so"
	$CLANG -O2 -fuse-ld=lld "$1" -o "$OUT" -pthread -L"$DIR" -lticks -ldl -Wl,-rpath,'$ORIGIN'`,
	"testdata/semaphores/ticks.c").Needs("clang", "ld.lld", "mold").Only("amd64")

func wantCounts(t *testing.T, rows []traceRow, want map[string]int) {
	t.Helper()
	if got := countsOf(rows); !maps.Equal(got, want) {
		t.Errorf("counted %v, want %v", got, want)
	}
}

func TestLiveSemaphoresThatTheKernelCannotCountWorkWithACommand(t *testing.T) {
	testkit.OnKernels(t, "5.10", "6.12")
	testkit.NeedTracing(t)
	program := ticksProgram.Copy(t)
	dir := filepath.Dir(program)
	rows, result := runJSON(t, "count", program+":usdt:clock:*", dir+"/libticks.so:usdt:clock:library",
		dir+"/libplugin.so:usdt:clock:plugin", "--", "env", program)
	result.OK(t)
	// The library also ticks as each of two processes loads it. The plugin is loaded twice.
	wantCounts(t, rows, map[string]int{"usdt:clock:tick": 3, "usdt:clock:zeroed": 3, "usdt:clock:library": 5, "usdt:clock:plugin": 2})
}

func TestLiveSemaphoresOfARunningProcessAreLoweredHoweverTheRunEnds(t *testing.T) {
	testkit.OnKernels(t, "6.1")
	testkit.NeedTracing(t)
	program := ticksProgram.Copy(t)
	server := startCallServer(t, program)
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGKILL} {
		run := testkit.Start(t, "count", program, "usdt:clock:tick", "--json", "-p", server.pid())
		run.WaitStderr("Tracing")
		server.call(1)
		wantText(t, server.Stdout(), fmt.Sprint("raised in round ", server.rounds))
		run.Signal(signal)
		if result := run.Wait(); signal == syscall.SIGINT {
			wantCounts(t, rowsOf(t, result.OK(t)), map[string]int{"usdt:clock:tick": 3})
		}
		eventually(t, "the process is let go", func() bool { return procs.Tracer(server.Pid) == 0 })
		eventually(t, "the probes are gone", func() bool { return len(probesOn(t, program)) == 0 })
		server.call(1)
		wantText(t, server.Stdout(), fmt.Sprint("lowered in round ", server.rounds))
	}
}

func TestSemaphoresThatNobodyWouldRaiseAreRefused(t *testing.T) {
	program := ticksProgram.Copy(t)
	for _, c := range [][2]string{
		{"add FILE usdt:clock:tick --dry-run", "cannot count its semaphore"},
		{"count FILE usdt:clock:tick -d 1ms", "cannot count its semaphore"},
		{"count FILE usdt:clock:zeroed --dry-run -- FILE", "cannot count its semaphore"},
		{"count FILE usdt:clock:tick -- strace FILE", "which strace needs too"},
	} {
		result := testkit.Uprobe(t, strings.Fields(strings.ReplaceAll(c[0], "FILE", program))...)
		wantText(t, result.Stderr, c[1])
		if result.Status == 0 {
			t.Error(c[0], "was accepted")
		}
	}
}
