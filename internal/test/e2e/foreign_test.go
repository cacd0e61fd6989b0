package e2e

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestScriptsForOtherMachines(t *testing.T) {
	for _, c := range []struct {
		triple, firstArgument string
		// fromValue is how far calls arrive from the symbol's value.
		fromValue int64
	}{
		{"arm-linux-gnueabihf", "%r0", -1},
		{"powerpc64le-linux-gnu", "%gpr3", 8},
		{"riscv64-linux-gnu", "%a0", 0},
		{"s390x-linux-gnu", "%r2", 0},
	} {
		t.Run(c.triple, func(t *testing.T) {
			libc := "/usr/" + c.triple + "/lib/libc.so.6"
			testkit.NeedFile(t, libc)
			symbols := testkit.Run(t, exec.Command(testkit.NeedTool(t, "readelf"), "-W", "--dyn-syms", libc)).OK(t).Stdout
			value, err := strconv.ParseInt(regexp.MustCompile(`: (\w+) .* malloc@@`).FindStringSubmatch(symbols)[1], 16, 64)
			if err != nil {
				t.Fatal(err)
			}
			place := fmt.Sprintf("%s:%#x", libc, value+c.fromValue) // these files are mapped as they lie
			wantText(t, testkit.Uprobe(t, "offset", libc, "malloc").OK(t).Stdout, place+"\n")
			for _, verb := range []string{"add", "trace"} {
				result := testkit.Uprobe(t, verb, "--dry-run", libc, "malloc", "--arg", "size=arg1:u32").OK(t)
				wantText(t, result.Stdout, place+" ", "="+c.firstArgument+":")
				if warned := strings.Contains(result.Stderr, "cannot probe Thumb code"); warned != (c.fromValue == -1) {
					t.Errorf("%s said %q", verb, result.Stderr)
				}
			}
		})
	}
}

func TestErrnoOnAnotherMachineIsRefusedWithTheReason(t *testing.T) {
	const libc = "/usr/aarch64-linux-gnu/lib/libc.so.6"
	testkit.NeedFile(t, libc)
	result := testkit.Uprobe(t, "trace", "--dry-run", libc, "open", "--filter", "errno == ENOENT")
	wantFailure(t, result, 1, "errno", "only in glibc's shared library for x86-64")
}
