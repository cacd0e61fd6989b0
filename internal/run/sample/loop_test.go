package sample

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestLoopsAreWhatObjdumpReads(t *testing.T) {
	const amd64, arm64 = "_start mov $0x12c,%ebx call work dec %ebx jne _start+0x5 xor %edi,%edi mov $0xe7,%eax syscall work ",
		"_start mov x19, #0x12c bl work subs x19, x19, #0x1 b.ne _start+0x4 mov x0, #0x0 mov x8, #0x5e svc #0x0 work "
	addressesAndComments := regexp.MustCompile(`(?m)//.*$|\b0*4[0-9a-f]{5}\b|[<>:]`)
	for _, c := range []struct {
		arch, objdump string
		emulated      bool
		want          string
	}{
		{"amd64", "x86_64-linux-gnu-objdump", true, amd64 + "push %rbx lea (%rdi,%rdi,1),%rax pop %rbx ret"},
		{"amd64", "x86_64-linux-gnu-objdump", false, amd64 + "lea (%rdi,%rdi,1),%rax ret"},
		{"arm64", "aarch64-linux-gnu-objdump", true, arm64 + "b work+0x4 add x0, x0, x0 ret"},
		{"arm64", "aarch64-linux-gnu-objdump", false, arm64 + "add x0, x0, x0 ret"},
	} {
		file := filepath.Join(t.TempDir(), "loop")
		if err := os.WriteFile(file, loops[c.arch].executable(c.emulated), 0o600); err != nil {
			t.Fatal(err)
		}
		listing := testkit.Run(t, exec.Command(testkit.NeedTool(t, c.objdump), "-d", "--no-show-raw-insn", file)).OK(t).Stdout
		_, code, _ := strings.Cut(listing, ".text:")
		if got := strings.Join(strings.Fields(addressesAndComments.ReplaceAllString(code, "")), " "); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.arch, got, c.want)
		}
	}
}
