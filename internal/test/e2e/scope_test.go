package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func forEachRoute(t *testing.T, test func(t *testing.T, route string)) {
	t.Helper()
	testkit.NeedTracing(t)
	for _, route := range []string{"instance", "auto"} {
		t.Run(route, func(t *testing.T) { test(t, "--route="+route) })
	}
}

func TestLiveCommandIsFollowedFromItsStart(t *testing.T) {
	forEachRoute(t, func(t *testing.T, route string) {
		program := callsProgram.Copy(t)
		bystander := startCallServer(t, program)
		fmt.Fprint(bystander.requests, strings.Repeat("20\n", 200))
		rows, result := runJSON(t, "count", program, "work", "early", route, "--", program, "family", "100")
		if counts := countsOf(rows); counts["work"] != 300 || counts["early"] != 1 {
			t.Error(counts, result)
		}
		if spared := route == "--route=auto" && perfevent.Usable() == nil; spared == strings.Contains(result.Stderr, "slowed too") {
			t.Error(result)
		}
	})
}

func TestLiveProcessIsFollowedUntilItEnds(t *testing.T) {
	testkit.AnyArch(t)
	forEachRoute(t, func(t *testing.T, route string) {
		program := callsProgram.Copy(t)
		server, bystander := startCallServer(t, program), startCallServer(t, program)
		shell(t, `cp "$1" "$1.new"; mv "$1.new" "$1"`, program).OK(t) // both now run a deleted file
		run := testkit.Start(t, "trace", program, "work", "--json", route, "-p", server.pid())
		run.WaitStderr("Tracing")
		server.call(25)
		bystander.call(7)
		server.requests.Close()
		rows, threads := rowsOf(t, run.Wait().OK(t)), map[int]int{}
		for _, row := range rows {
			if threads[row.Tid]++; row.Pid == nil || *row.Pid != server.Pid {
				t.Fatalf("%+v", row)
			}
		}
		if len(rows) != 50 || len(threads) != 2 {
			t.Error(threads)
		}
	})
}

func TestLiveProcessInAContainer(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	program, dir := callsProgram.Copy(t), testkit.TempDir(t)
	server := startCallServer(t, "unshare", "-m", "sh", "-ec", `mount -t tmpfs none "$1"; cp "$0" "$1/app"; exec "$1/app" "$2"`, program, dir)
	run := testkit.Start(t, "count", dir+"/app", "work", "--json", "-p", server.pid())
	run.WaitStderr("Tracing")
	server.call(4)
	server.requests.Close()
	if result := run.Wait().OK(t); countsOf(rowsOf(t, result))["work"] != 8 {
		t.Error(result)
	}
}

func TestLiveInsideAPIDNamespace(t *testing.T) {
	testkit.AnyArch(t)
	forEachRoute(t, func(t *testing.T, route string) {
		program := callsProgram.Copy(t)
		inside := func(script string) testkit.Result {
			return shell(t, `exec unshare -pf --mount-proc sh -ec "$1" sh "$2" "$3"`, script, program, route)
		}
		if result := inside(`"$UPROBE" count "$1" work --json $2 -- "$1" family 10`).OK(t); countsOf(rowsOf(t, result))["work"] != 30 {
			t.Error(result)
		}
		result := inside(`cd "${1%/*}"; mkfifo in out err
			"$1" serve <in >out & server=$!
			exec 3>in 4<out; read -r _ <&4
			"$UPROBE" count "$1" work --json $2 -p $server 2>err 3>&- & run=$!
			exec 5<err; read -r first <&5; echo "$first" >&2
			echo 6 >&3; exec 3>&-; wait $run`)
		if route == "--route=instance" || perfevent.Usable() != nil {
			wantFailure(t, result, 1, "-p cannot work inside this PID namespace")
		} else if countsOf(rowsOf(t, result.OK(t)))["work"] != 12 {
			t.Error(result)
		}
	})
}

func TestLiveCommandsStatusAndUser(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	wantFailure(t, testkit.Uprobe(t, "count", program, "work", "--", program, "exit", "7"), 7, "1 event")
	wantFailure(t, testkit.Uprobe(t, "count", program, "work", "--", program+".missing"), 125, "cannot run")

	asSudo := exec.Command(testkit.Binary(t), "trace", program, "work", "--json", "--", program, "whoami")
	asSudo.Env = append(os.Environ(), "SUDO_UID=65534", "SUDO_GID=65534")
	uid, rest, _ := strings.Cut(testkit.Run(t, asSudo).OK(t).Stdout, " ")
	if uid != "65534" && !strings.Contains(uid, "}\n65534") {
		t.Error(uid, rest)
	}
}

func TestLiveLimitsStopTracingAndKillNothing(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	program := callsProgram.Copy(t)
	for _, limit := range []string{"-n=3", "-d=500ms"} {
		server := startCallServer(t, testkit.Binary(t), "count", program, "work", limit, "--json", "--", program)
		server.call(2)
		eventually(t, "the probes are gone", func() bool { return len(probesOn(t, program)) == 0 })
		server.call(2)
		server.requests.Close()
		if result := server.Wait().OK(t); limit == "-n=3" {
			wantText(t, result.Stdout, `"count":3`)
		}
	}
}
