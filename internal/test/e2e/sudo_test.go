package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestLiveOutputUnderSudoIsTheCallers(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "5.10")
	program, home := callsProgram.Copy(t), testkit.TempDir(t)
	if err := os.Chown(home, testkit.Nobody, testkit.Nobody); err != nil {
		t.Fatal(err)
	}
	recording := filepath.Join(home, "recording")
	for _, args := range [][]string{
		{"record", program, "work", "--overwrite", "-o", recording, "--", program, "loop", "3"},
		{"count", program, "work", "-o", home + "/counts", "--", program, "loop", "3"},
		{"report", recording, "--format", "csv", "-o", home + "/export"},
	} {
		var path string
		for i, arg := range args {
			if arg == "-o" {
				path = args[i+1]
			}
		}
		if err := os.WriteFile(path, []byte("root's, and readable by all"), 0o644); err != nil {
			t.Fatal(err)
		}
		sudo := exec.Command(testkit.Binary(t), args...)
		sudo.Env = append(os.Environ(), "SUDO_UID="+strconv.Itoa(testkit.Nobody), "SUDO_GID="+strconv.Itoa(testkit.Nobody))
		testkit.Run(t, sudo).OK(t)
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		if owner := info.Sys().(*syscall.Stat_t).Uid; owner != testkit.Nobody {
			t.Errorf("the output of %s belongs to user %d", args[0], owner)
		}
		if info.Mode() != 0o600 {
			t.Errorf("the output of %s has mode %v", args[0], info.Mode())
		}
	}
	rows := rowsOf(t, testkit.UprobeAsUser(t, "report", recording, "--view", "count", "--json").OK(t))
	if got := countsOf(rows)["work"]; got != 3 {
		t.Errorf("the caller's report counts %d calls, want 3", got)
	}
}
