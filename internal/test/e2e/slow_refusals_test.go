package e2e

import (
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestChoicesOfCallsThatCannotWork(t *testing.T) {
	program := slowProgram.Path(t)
	for line, want := range map[string]string{
		"add handle --filter tid==3":             "the kernel cannot make the test of tid",
		"add handle --filter kind==pid":          "the kernel cannot make the test of kind",
		"add handle --filter duration>1ms":       "the kernel cannot test a duration",
		"trace handle%return --min 1ms":          "a return alone has no duration",
		"count slow.c:19 --min 1ms":              "there is no return to see",
		"trace handle --filter duration>5":       "a time and its unit",
		"trace signal_to --filter pid==5||ret<0": "pid is a variable of signal_to",
	} {
		verb, rest, _ := strings.Cut(line, " ")
		result := testkit.Uprobe(t, append([]string{verb, "--dry-run", program}, strings.Fields(rest)...)...)
		if result.Status == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: want a refusal with %q: %v", line, want, result)
		}
	}
}
