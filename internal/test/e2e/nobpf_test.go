package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var withoutBPF = testkit.C("testdata/nobpf.c", "-O2")

func TestGuestUprobeVerbsNeedNoBPF(t *testing.T) {
	testkit.OnKernels(t, "6.1")
	testkit.NeedGuest(t)
	bash := testkit.CopyFile(t, "/bin/bash")
	recording := filepath.Join(t.TempDir(), "recording")
	run := func(args ...string) string {
		t.Helper()
		return testkit.Run(t, exec.Command(withoutBPF.Path(t), args...)).OK(t).Stdout
	}
	uprobe := func(want string, args ...string) {
		t.Helper()
		if got := run(append([]string{testkit.Binary(t)}, args...)...); !strings.Contains(got, want) {
			t.Errorf("uprobe %s: want %s, got:\n%s", strings.Join(args, " "), want, got)
		}
	}

	uprobe("", "add", bash, "main", "--name", "without_bpf")
	run(bash, "-c", ":")
	uprobe(`"hits":1`, "list", "--json")
	uprobe(`"func":"main"`, "tail", "--snapshot", "--json")
	for _, verb := range []string{"disable", "enable", "rm"} {
		uprobe("", verb, "without_bpf")
	}

	oneRun := func(want string, verb ...string) {
		t.Helper()
		uprobe(want, append(verb, bash, "echo_builtin", "--", bash, "-c", "echo -n; echo -n; echo -n")...)
	}
	oneRun(`"count":3`, "count", "--json")
	oneRun(`"count":3`, "latency", "--json")
	oneRun(`"duration_ns"`, "trace", "--return", "--json")
	oneRun("echo_builtin", "graph")
	oneRun("", "record", "-o", recording)
	uprobe("echo_builtin", "report", recording)
}
