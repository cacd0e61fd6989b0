package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// pretendOldKernel hides the line of tracefs's README by which uprobe tells a kernel from one before 5.4.
func pretendOldKernel(t *testing.T) {
	t.Helper()
	testkit.NeedGuest(t)
	testkit.AnyArch(t)
	testkit.OnKernels(t, "5.10")
	old, readme := filepath.Join(t.TempDir(), "README"), filepath.Join(testkit.Tracefs, "README")
	if err := os.WriteFile(old, []byte(strings.ReplaceAll(readTracefs(t, "README"), "imm-value", "")), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := unix.Mount(old, readme, "", unix.MS_BIND, ""); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := unix.Unmount(readme, unix.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
}

// wantOldDefinitions checks that the kernel holds that many probes, and nothing that an old one would refuse.
func wantOldDefinitions(t *testing.T, count int) {
	t.Helper()
	definitions, events := readTracefs(t, "uprobe_events"), map[string]bool{}
	for line := range strings.Lines(definitions) {
		events[strings.Fields(line)[0]] = true
	}
	if len(events) != count || strings.Count(definitions, "\n") != count || strings.Contains(definitions, `=\`) {
		t.Errorf("want %d events of one probe each, without immediates:\n%s", count, definitions)
	}
}

func TestGuestAddOnOldKernels(t *testing.T) {
	pretendOldKernel(t)
	program := callsProgram.Copy(t)
	uprobe := func(command string) testkit.Result {
		t.Helper()
		return testkit.Uprobe(t, strings.Fields(strings.ReplaceAll(command, "APP", program))...)
	}
	t.Cleanup(func() { os.Remove(filepath.Join(testkit.Tracefs, "instances/old")) })

	t.Run("one function", func(t *testing.T) {
		const add = "add APP work --arg n=arg1:s64 --instance old"
		uprobe(add).OK(t)
		wantText(t, uprobe(add).OK(t).Stdout, "already there")
		wantOldDefinitions(t, 1)
		runProgram(t, program, "loop", "3")
		uprobe("disable calls_work").OK(t)
		runProgram(t, program, "loop", "50")
		uprobe("enable calls_work --instance old").OK(t)
		if rows := rowsOf(t, uprobe("list --json").OK(t)); len(rows) != 1 || rows[0].Func != "work" || rows[0].Hits != 3 {
			t.Errorf("got %+v, want 3 hits of work", rows)
		}
		wantText(t, uprobe("tail --snapshot --instance old").OK(t).Stdout, "calls_work: (work) n=2\n")
		uprobe("rm --all --instance old").OK(t)
		wantOldDefinitions(t, 0)
	})

	t.Run("functions that would share an event", func(t *testing.T) {
		uprobe("add APP work early --name both --instance old").OK(t)
		wantOldDefinitions(t, 2)
		runProgram(t, program, "loop", "1")
		wantText(t, uprobe("tail --snapshot --instance old").OK(t).Stdout, ": (work)", ": (early)")
		wantFailure(t, uprobe("add APP never --name both --instance old"), 1, "a site cannot safely join it")
		uprobe("rm --all").OK(t)
		wantOldDefinitions(t, 0)
	})

	t.Run("script", func(t *testing.T) {
		testkit.Run(t, onDevice(t, uprobe("add APP work early --name both --instance old --dry-run").OK(t).Stdout)).OK(t)
		wantOldDefinitions(t, 2)
		uprobe("rm --all").OK(t)
		wantOldDefinitions(t, 0)
	})
}
