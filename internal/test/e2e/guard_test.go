package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	firstBuild  = testkit.C("testdata/lasting/rebuilt.c", "-O1").Only("amd64")
	secondBuild = testkit.C("testdata/lasting/rebuilt.c", "-O1", "-DSECOND").Only("amd64")
)

const secondBuildPrints = "0102030405060708"

// listedProbe is a row of list.
type listedProbe struct {
	Name, Stale          string
	Enabled, Approximate bool
	Hits                 int
	Guard                *struct {
		Pid   int
		Lease bool
	}
}

func (w workspace) listed() []listedProbe {
	w.t.Helper()
	return testkit.JSONLines[listedProbe](w.t, w.do("list", "--json").OK(w.t).Stdout)
}

// guard returns the one guard that all the workspace's probes have.
func (w workspace) guard() (pid int) {
	w.t.Helper()
	for _, probe := range w.listed() {
		switch {
		case probe.Guard == nil:
			w.t.Fatalf("%s has no guard", probe.Name)
		case pid != 0 && pid != probe.Guard.Pid:
			w.t.Fatalf("the file has the guards %d and %d", pid, probe.Guard.Pid)
		}
		pid = probe.Guard.Pid
	}
	return pid
}

func (w workspace) enabledEvents() []string {
	return strings.Fields(readTracefs(w.t, "instances/"+w.name+"/set_event"))
}

// hasExited allows for an init that is slow to reap orphans.
func hasExited(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err != nil || strings.Contains(string(stat), ") Z ")
}

func TestLiveGuardSparesAnOverwrittenProgram(t *testing.T) {
	w, program := newWorkspace(t), firstBuild.Copy(t)
	w.do("add", program, "step").OK(t)
	guard := w.guard()
	printed := shell(t, `cp "$1" "$2" && "$2"`, secondBuild.Path(t), program).OK(t).Stdout
	if printed != secondBuildPrints {
		t.Errorf("the new program printed %s", printed)
	}
	w.do("disable", "step").OK(t) // waits until the guard has decided
	listed := w.do("list").OK(t).Stdout
	wantText(t, listed, "(overwritten)", fmt.Sprint("pid ", guard))
	w.do("rm", "step").OK(t)
	eventually(t, "the guard exits", func() bool { return hasExited(guard) })
}

func TestLiveGuardPutsProbesBackOnlyInTheSameContents(t *testing.T) {
	testkit.OnKernels(t, "5.10", "6.12")
	w, program := newWorkspace(t), callsProgram.Copy(t)
	w.do("add", program, "work", "early", "outer").OK(t)
	w.do("disable", "outer").OK(t)

	writer, err := os.OpenFile(program, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if enabled := w.enabledEvents(); len(enabled) > 0 {
		t.Errorf("a writer got in while %v were enabled", enabled)
	}
	wantFailure(t, w.do("add", program, "loop"), 1, "open for writing")
	writer.Close()
	eventually(t, "the probes are back", func() bool { return len(w.enabledEvents()) == 2 })

	shell(t, `touch "$1"`, program).OK(t)
	eventually(t, "the probes are back after touch", func() bool { return len(w.enabledEvents()) == 2 })
	if stale := w.listed()[0].Stale; stale != "" {
		t.Errorf("a file that was only touched is %s", stale)
	}

	// Neither the size nor the modification time gives this one away.
	shell(t, `touch -r "$1" "$1.time"; printf X | dd of="$1" bs=1 seek=9 conv=notrunc; touch -r "$1.time" "$1"`, program).OK(t)
	wantText(t, w.do("disable", "work").OK(t).Stdout, "already disabled")
	wantFailure(t, w.do("enable", "work"), 1, "was overwritten")
	shell(t, `mv "$1" "$1.moved"`, program).OK(t)
	wantFailure(t, w.do("enable", "work"), 1, "could corrupt")
}

func TestLiveGuardCoversEveryInstanceAndLeavesWithTheProbes(t *testing.T) {
	testkit.OnKernels(t, "6.12", "arm64")
	w, other, program := newWorkspace(t), newWorkspace(t), callsProgram.Copy(t)
	// The command substitution ends only once no process has its pipe, here on two descriptors.
	shell(t, `out=$("$UPROBE" add "$1" work --instance "$2" --group "$2" 7>&1)`, program, w.name).OK(t)
	link := program + ".link"
	if err := os.Link(program, link); err != nil {
		t.Fatal(err)
	}
	other.do("add", link, "early").OK(t)
	guard := w.guard()
	if other.guard() != guard {
		t.Error("a second name of the file got a second guard")
	}
	if mounts, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mounts", guard)); len(mounts) > 0 {
		t.Errorf("the guard keeps the mounts\n%s", mounts)
	}

	shell(t, `echo >> "$1"`, link).OK(t)
	if enabled := append(w.enabledEvents(), other.enabledEvents()...); len(enabled) > 0 {
		t.Errorf("%v are enabled in a changed file", enabled)
	}
	w.do("rm", "--all").OK(t)
	if other.guard() != guard {
		t.Error("the guard left before the last probe")
	}
	shell(t, `echo "-:$1/calls_link_early" >> "$2"`, other.name, filepath.Join(testkit.Tracefs, "uprobe_events")).OK(t)
	eventually(t, "the guard exits after a removal by hand", func() bool { return hasExited(guard) })
}

func TestLiveProbesOutliveTheirGuard(t *testing.T) {
	testkit.OnKernels(t, "6.1")
	w, program := newWorkspace(t), callsProgram.Copy(t)
	w.do("add", program, "work", "--no-guard").OK(t)
	w.do("enable", "work").OK(t)
	if guard := w.listed()[0].Guard; guard != nil {
		t.Errorf("--no-guard left %+v", guard)
	}
	w.do("add", program, "early").OK(t)
	guard := w.guard()
	if err := syscall.Kill(guard, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	eventually(t, "list shows no guard", func() bool { return w.listed()[0].Guard == nil })
	runProgram(t, program, "loop", "3")
	if hits := w.listed()[0].Hits; hits != 3 {
		t.Errorf("without its guard, the probe had %d hits", hits)
	}
	w.do("enable", "early").OK(t)
	if w.guard() == guard {
		t.Error("enable started no guard")
	}
}

func TestGuestGuardWithoutLeases(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.12")
	w, program := newWorkspace(t), callsProgram.Copy(t)
	shell(t, "echo 0 > /proc/sys/fs/leases-enable").OK(t)
	defer shell(t, "echo 1 > /proc/sys/fs/leases-enable")
	added := w.do("add", program, "work").OK(t)
	if w.listed()[0].Guard.Lease == strings.Contains(added.Stderr, "cannot be leased") {
		t.Errorf("add and list disagree on the lease: %v", added)
	}
	shell(t, `echo >> "$1"`, program).OK(t)
	eventually(t, "the probe is disabled", func() bool { return len(w.enabledEvents()) == 0 })
}

func TestLiveRawPathFollowsLinksAsTheKernelDoes(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	w, program := newWorkspace(t), callsProgram.Copy(t)
	offset := rowsOf(t, testkit.Uprobe(t, "offset", program, "work", "--json").OK(t))[0].Offset
	// Read as mere text, link/../calls is the decoy.
	shell(t, `mkdir "$1/sub"; cd "$2"; ln -s "$1/sub" link; cp "$1/calls" calls
		"$UPROBE" add --instance "$3" --raw "p:$3/raw link/../calls:$4"`,
		filepath.Dir(program), testkit.TempDir(t), w.name, offset).OK(t)
	runProgram(t, program, "loop", "2")
	if hits := w.listed()[0].Hits; hits != 2 {
		t.Errorf("the probe had %d hits", hits)
	}
}
