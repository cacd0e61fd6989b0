package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestLiveHelpExamplesFitTheExampleProgram(t *testing.T) {
	testkit.OnKernels(t, "nobtf")
	testkit.NeedTracing(t)
	app := manualApp.Copy(t)
	scope := regexp.MustCompile(` -p 1234| -d 10s| -- \./app`)
	for _, verb := range []string{"trace", "count", "latency", "graph", "record", "offset", "symbols", "vars"} {
		examples := regexp.MustCompile(`(?m)^  uprobe (\w+ \./app .*)$`).FindAllStringSubmatch(testkit.Uprobe(t, verb, "--help").OK(t).Stdout, -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example on ./app", verb)
		}
		for _, example := range examples {
			line := example[1]
			if scope.MatchString(line) {
				line = scope.ReplaceAllString(line, "") + " -- ./app"
			}
			shell := exec.Command("sh", "-c", `"$0" `+strings.ReplaceAll(line, "./app", `"$1"`), testkit.Binary(t), app)
			shell.Dir = filepath.Dir(app)
			testkit.Run(t, shell).OK(t)
		}
	}
}
