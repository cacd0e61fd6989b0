package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
	"github.com/uprobe/uprobe/internal/test/vmtest/job"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestWhatFailsASuite(t *testing.T) {
	// ^ stands for the byte that starts a line of go test's own.
	const started, passed = "^=== RUN   TestLiveA\n", "^--- PASS: TestLiveA (0.00s)\n^PASS\n"
	const skipped = "^--- SKIP: TestLiveA (0.00s)\n^PASS\n"
	for _, c := range []struct{ name, log, result, want string }{
		{"pass", started + passed, `{}`, ""},
		{"expected skip", started + "    a_test.go:1: expected: no JIT\n" + skipped, `{}`, ""},
		{"other skip", started + "    a_test.go:1: no gdb\n" + skipped, `{}`, "unexpected skip: no gdb"},
		{"failure", started + "    a_test.go:1: got 3\n^--- FAIL: TestLiveA (0.00s)\n^FAIL\n", `{"Status":1}`, "got 3"},
		{"crash", started + "panic: boom\n", `{"Status":2}`, "panic: boom"},
		{"not run", "^PASS\n", `{}`, "never ran TestLiveA"},
		{"bad status", started + passed, `{"Status":3}`, "status 3"},
		{"leftovers", started + passed, `{"Leftovers":["instance x"]}`, "did not clean up: instance x"},
		{"guest died", started + passed, "", "stopped before the end"},
	} {
		t.Run(c.name, func(t *testing.T) {
			g, step := guest{out: t.TempDir()}, job.Step{Name: "a"}
			for name, content := range map[string]string{step.StdoutFile(): strings.ReplaceAll(c.log, "^", "\x16"), step.ResultFile(): c.result} {
				if content == "" {
					continue
				}
				if err := os.WriteFile(filepath.Join(g.out, name), []byte(content), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			var got tally
			if err := got.collect(g, suite{ImportPath: "a", tests: []string{"TestLiveA"}}, step); err != nil {
				got.fail("%v", err)
			}
			if (got.failed > 0) != (c.want != "") || !strings.Contains(got.report.String(), c.want) {
				t.Errorf("%d failures; want a report of %q, got:\n%s", got.failed, c.want, &got.report)
			}
		})
	}
}

func TestKernelTrouble(t *testing.T) {
	for line, want := range map[string]bool{
		"[ 9.1] WARNING: CPU: 0 PID: 1 at kernel/trace/trace.c:1 f+0x1/0x2": true,
		"[ 9.1] BUG: kernel NULL pointer dereference, address: 00000000":    true,
		"[ 9.1] kernel BUG at mm/memory.c:1!":                               true,
		"[ 9.1] Internal error: Oops: 96000004 [#1] SMP":                    true,
		"[ 9.1] Kernel panic - not syncing: sysrq triggered crash":          true,
		"[ 9.1] DEBUG_FS is on":                                             false,
		"[ 9.1] reboot: Restarting system":                                  false,
	} {
		if err := kernelTrouble("[ 0.1] booting\n" + line + "\n"); (err != nil) != want {
			t.Errorf("%q: %v", line, err)
		}
	}
}

func TestGuestHasWhatTheDocsPromise(t *testing.T) {
	testkit.NeedGuest(t)
	btf := "test -e /sys/kernel/btf/vmlinux"
	if testkit.Kernel() == "nobtf" {
		btf = "! " + btf
	}
	for _, script := range []string{
		btf,
		"ip link show lo | grep -q LOOPBACK,UP",
		"unshare -n ip link add name v0 type veth peer name v1",
		"unshare -m mount -t bpf bpf /sys/fs/bpf",
		"unshare -m mount -t debugfs debugfs /sys/kernel/debug",
		"unshare -pf --mount-proc sh -c 'test $$ = 1'",
		"exec 3<>/dev/ptmx; test -e /dev/pts/0",
		"cd /sys/fs/cgroup; echo +cpu >cgroup.subtree_control; mkdir quota; echo 5000 >quota/cpu.max; rmdir quota; echo -cpu >cgroup.subtree_control",
	} {
		if got := testkit.Run(t, exec.Command("bash", "-ec", script)); got.Status != 0 {
			t.Errorf("%s: %s", script, got)
		}
	}
}
