package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var throwingPrograms = []struct {
	name, site string
	program    *testkit.Fixture
	calls      int
}{
	{"g++", "handle*", testkit.CXX("testdata/slow/throws.cc", "-O2", "-g"), 7},
	{"g++ unoptimised", "handle*", testkit.CXX("testdata/slow/throws.cc", "-O0", "-g"), 7},
	{"g++ static", "handle*", testkit.CXX("testdata/slow/throws.cc", "-O2", "-g", "-static"), 7},
	{"clang++", "handle*", testkit.Clang("testdata/slow/throws.cc", "-O2", "-g"), 7},
	{"rust", "handle", testkit.Rust("testdata/slow/panics.rs", "-O", "-g"), 2},
	{"rust unoptimised", "handle", testkit.Rust("testdata/slow/panics.rs", "-g"), 2},
	{"go", "main.handle", testkit.Go("testdata/slow/panics"), 3},
}

var swallowedProgram = testkit.CXX("testdata/slow/swallowed.cc", "-O1", "-g")

// wantOwnClock compares the calls with the least and the most that the program says each can have lasted.
func wantOwnClock(t *testing.T, rows []slowRow, account string, calls int) {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(account), "\n")
	if len(lines) != calls {
		t.Fatalf("want %d calls, and the program made:\n%s", calls, account)
	}
	for _, line := range lines {
		var kind int
		var least, most time.Duration
		if _, err := fmt.Sscan(line, &kind, &least, &most); err != nil {
			t.Fatal(line, err)
		}
		got := findSlowRow(t, rows, "unfinished", kind).AtLeast
		t.Logf("call %d: %v <= %v <= %v", kind, least, got, most)
		if got < least || got > most {
			t.Errorf("call %d lasted from %v to %v, and is given %v", kind, least, most, got)
		}
	}
}

func TestLiveCallIsTimedUntilAnExceptionLeavesIt(t *testing.T) {
	testkit.OnKernels(t, "5.10", "arm64")
	testkit.NeedTracing(t)
	for _, c := range throwingPrograms {
		t.Run(c.name, func(t *testing.T) {
			if c.name != "go" { // elsewhere a return address has no fixed place
				testkit.NeedArch(t, "amd64")
			}
			program, out := c.program.Copy(t), filepath.Join(t.TempDir(), "out")
			live := testkit.Uprobe(t, "trace", program, c.site, "--min", "10ms", "--json", "-o", out, "--", program).OK(t)
			wantOwnClock(t, readSlowRows(t, out), live.Stdout, c.calls)

			recorded := testkit.Uprobe(t, "record", program, c.site, "--return", "-o", out+".rec", "--", program).OK(t)
			wantOwnClock(t, slowRows(t, "report", out+".rec", "--min", "10ms"), recorded.Stdout, c.calls)
		})
	}
}

func TestLiveLaterThrowAddsNothingToACallThatWasLeftUnseen(t *testing.T) {
	testkit.NeedTracing(t)
	if call := onlyLeftCall(t, swallowedProgram); call.Age != 0 {
		t.Errorf("the call is taken to be running: %+v", call)
	}
}

func TestLiveWhyExplainsACallThatAnExceptionLeft(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	testkit.NeedArch(t, "amd64")
	c := throwingPrograms[0]
	program, out := c.program.Copy(t), filepath.Join(t.TempDir(), "out")
	live := testkit.Uprobe(t, "why", program, c.site, "--min", "10ms", "--no-system-wide", "--json", "-o", out, "--", program).OK(t)
	wantOwnClock(t, readSlowRows(t, out), live.Stdout, c.calls)
}
