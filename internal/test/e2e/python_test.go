package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

const pythonScript = `
def leaf():
    return 1
def outer():
    leaf()
    leaf()
outer()
`

func TestLiveDocumentedPythonCommandsShowCalls(t *testing.T) {
	const installed = "/usr/bin/python3.11"
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.1")
	testkit.NeedFile(t, installed)
	python := testkit.CopyFile(t, installed)
	calls := regexp.MustCompile(`fn="outer"\) \{\n.*fn="leaf"\)\n.*fn="leaf"\)\n.*\}`)
	for _, page := range []string{"recipes.md", "spans.md"} {
		content, err := os.ReadFile("../../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		command := regexp.MustCompile(`graph \S*python3 (.*) (?:-p|--) `).FindSubmatch(content)
		if command == nil {
			t.Fatalf("%s has no command for Python", page)
		}
		args := append([]string{"graph", python}, strings.Fields(strings.ReplaceAll(string(command[1]), "'", ""))...)
		result := testkit.Uprobe(t, append(args, "--", python, "-I", "-S", "-c", pythonScript)...).OK(t)
		if !calls.MatchString(result.Stdout) {
			t.Errorf("the command in %s does not show outer calling leaf twice: %v", page, result)
		}
	}
}
