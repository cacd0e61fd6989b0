package e2e

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

const (
	fipsFunction = "crypto/internal/fips140/sha256.(*Digest).Write"
	fipsRefusal  = "FIPS 140 module, whose check at start-up panics"
)

var fipsProgram = testkit.Go(harmSources + "/fips")

func TestLiveFIPSModuleIsLeftOut(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := fipsProgram.Copy(t)
	rows, result := runJSON(t, "count", program, "crypto/*sha256*", "main.digest", "--", "env", "GODEBUG=fips140=on", program)
	if result.OK(t).Stdout != "ok\n" {
		t.Errorf("the program's output changed: %v", result)
	}
	wantText(t, result.Stderr, "Skipped crypto/internal/fips140/sha256", fipsRefusal)
	if counts := countsOf(rows); counts["main.digest"] != 1 {
		t.Errorf("got %v", counts)
	}
	rows, _ = runJSON(t, "count", program, fipsFunction, "--", program)
	if len(rows) != 1 {
		t.Errorf("with the check off, the module should be traced: %+v", rows)
	}
}

func TestFIPSModuleIsRefusedWhereItsCheckIsOn(t *testing.T) {
	built := func(recipe string) string {
		return testkit.Script("fips", recipe+` -o "$OUT" "$1"`, harmSources+"/fips/main.go").Path(t)
	}
	program := fipsProgram.Copy(t)
	for name, c := range map[string]struct {
		program, godebug string
		command          []string
		cause            string
	}{
		"GOFIPS140":        {built("GOFIPS140=latest go build"), "", nil, "the program's build"},
		"stripped PIE":     {built("GOFIPS140=latest go build -buildmode=pie -ldflags=-s"), "", nil, "the program's build"},
		"inherited":        {program, "gctrace=0,fips140=debug", []string{program}, "GODEBUG in the environment"},
		"env":              {program, "", []string{"env", "GODEBUG=fips140=only", program}, "GODEBUG in the command"},
		"shell":            {program, "", []string{"sh", "-c", "GODEBUG='a=1,fips140=on' " + program}, "GODEBUG in the command"},
		"turned off again": {program, "fips140=on,fips140=off", []string{program}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			args := []string{"count", "--dry-run", c.program, fipsFunction}
			status := 1
			if c.command != nil {
				status = 125
				args = append(append(args, "--"), c.command...)
			}
			uprobe := exec.Command(testkit.Binary(t), args...)
			uprobe.Env = append(os.Environ(), "GODEBUG="+c.godebug)
			result := testkit.Run(t, uprobe)
			if c.cause == "" {
				result.OK(t)
			} else {
				wantFailure(t, result, status, fipsRefusal, c.cause)
			}
		})
	}
	wantText(t, testkit.Uprobe(t, "add", "--dry-run", program, fipsFunction).OK(t).Stderr, "cannot start with GODEBUG=fips140=on")
	if said := testkit.Uprobe(t, "add", "--dry-run", program, "main.digest").OK(t).Stderr; strings.Contains(said, "FIPS") {
		t.Errorf("a function outside the module: %s", said)
	}

	running := exec.Command(program, "wait")
	running.Env = []string{"GODEBUG=fips140=on"}
	if _, err := running.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	process := testkit.StartCommand(t, running)
	process.WaitStdout("ok")
	pid := strconv.Itoa(process.Pid)
	wantFailure(t, testkit.Uprobe(t, "offset", "-p", pid, program, fipsFunction), 1, "environment of process "+pid)
	wantFailure(t, testkit.Uprobe(t, "offset", program, fipsFunction), 1, "environment of process "+pid)
}
