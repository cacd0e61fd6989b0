package shell

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestTallyReadsTimesAsDecimalInEveryAwk(t *testing.T) {
	const events = `# uprobe: f entry work
# uprobe: f_ret exit work
 app-7 [000] ..... 5.040000: f: (0x1) probed_sp=800
 app-7 [000] ..... 5.100000: f_ret: (0x2) probed_sp=800
 app-7 [000] ..... 5.999990: f: (0x1) probed_sp=800
 app-7 [000] ..... 6.000010: f_ret: (0x2) probed_sp=800
`
	const want = "2 0 0 20 30010.0 60000 60020 work"
	for _, awk := range [][]string{{"awk"}, {"busybox", "awk"}} {
		t.Run(awk[0], func(t *testing.T) {
			command := exec.Command(testkit.NeedTool(t, awk[0]), append(awk[1:], "-v", "view=latency", tallyProgram)...)
			command.Stdin = strings.NewReader(events)
			table, err := command.CombinedOutput()
			_, row, _ := strings.Cut(string(table), "\n")
			if err != nil || strings.Join(strings.Fields(row), " ") != want {
				t.Errorf("want %s, and got %v:\n%s", want, err, table)
			}
		})
	}
}
