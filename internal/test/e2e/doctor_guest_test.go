package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/uprobe/uprobe/internal/teach/doctor"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

// An administrator can hand tracefs to a group, but the kernel gives each new file a mode of its own.
func TestGuestDoctorAgreesWithARunOnAGroupsMount(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.1", "6.12")
	handOver := func(group int, mode string) {
		const script = `cd "$0"; mount -o "remount,gid=$1" .; chgrp "$1" . uprobe_events instances
			chmod "$2" uprobe_events instances`
		testkit.Run(t, exec.Command("sh", "-ec", script, testkit.Tracefs, fmt.Sprint(group), mode)).OK(t)
	}
	root := func(mode string) { testkit.Run(t, exec.Command("chmod", mode, testkit.Tracefs)).OK(t) }
	before := testkit.Run(t, exec.Command("stat", "--printf=%a", testkit.Tracefs)).OK(t).Stdout
	root("g+rx")
	handOver(testkit.Nobody, "g+w")
	t.Cleanup(func() {
		handOver(0, "g-w")
		root(before)
	})

	program := callsProgram.Copy(t)
	run := testkit.UprobeAsUser(t, "count", program, "work", "--", program, "loop", "1")
	examined := testkit.UprobeAsUser(t, "doctor", "--json")
	findings := testkit.JSONLines[doctor.Finding](t, examined.Stdout)
	at := slices.IndexFunc(findings, func(f doctor.Finding) bool { return f.Check == "permissions" })
	if at < 0 {
		t.Fatalf("permissions were not checked: %v", examined)
	}
	t.Logf("the run: %v\ndoctor: %+v", run, findings[at])
	if (findings[at].Status == doctor.OK) != (run.Status == 0) {
		t.Error("doctor and the run disagree")
	}
}
