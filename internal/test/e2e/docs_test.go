package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var manualApp = testkit.C("../../../examples/app.c", "-O2", "-g", "-fno-inline", "-fno-ipa-sra", "-fno-ipa-cp")

// documentedCommands returns a page's commands: those in code blocks, and those that start a table's second cell.
func documentedCommands(t *testing.T, page string) (commands []string) {
	t.Helper()
	content, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	pattern := regexp.MustCompile(`(?m)^    (?:\$ )?((?:ssh host )?(?:sudo )?uprobe .*)$`)
	if filepath.Base(page) == "migrating.md" {
		pattern = regexp.MustCompile("\\| `(uprobe [a-z]+[^`]*)`")
	}
	placeholder := regexp.MustCompile(`\b(VERB|BINARY|FILE|NAME|OBJECT|id 42)\b`)
	for _, match := range pattern.FindAllStringSubmatch(string(content), -1) {
		if !placeholder.MatchString(match[1]) {
			commands = append(commands, match[1])
		}
	}
	return commands
}

func TestGuestManualsCommandsWork(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.12")
	testkit.NeedFile(t, "/usr/bin/python3")
	pages, _ := filepath.Glob("../../../docs/*.md")
	app := manualApp.Copy(t)
	dir := filepath.Dir(app)
	running := testkit.StartCommand(t, exec.Command(app, "forever"))
	shorter := regexp.MustCompile(`-d \d+[sm]\b`)
	ready := regexp.MustCompile(`Ctrl-C stops|Serving`)
	t.Cleanup(func() { testkit.Uprobe(t, "rm", "--all").OK(t) })
	shell(t, `mkdir -p /etc/uprobe; echo "$1:handle" > /etc/uprobe/targets`, app).OK(t)
	ran := 0
	for _, page := range append([]string{"../../../README.md"}, pages...) {
		for _, command := range documentedCommands(t, page) {
			script := shorter.ReplaceAllString(strings.ReplaceAll(command, "1234", strconv.Itoa(running.Pid)), "-d 300ms")
			script = strings.NewReplacer("ssh host ", "", "sudo ", "").Replace(script)
			cmd := exec.Command("bash", "-o", "pipefail", "-c", script)
			cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(testkit.Binary(t))+":"+os.Getenv("PATH"))
			process := testkit.StartCommand(t, cmd)
			eventually(t, command+" ends or is ready", func() bool { return process.Exited() || ready.MatchString(process.Stderr()) })
			if !process.Exited() {
				process.Signal(syscall.SIGINT)
			}
			if result := process.Wait(); result.Status != 0 {
				t.Errorf("%s: %s: %v", filepath.Base(page), command, result)
			}
			ran++
		}
	}
	if ran < 40 {
		t.Errorf("only %d commands were found", ran)
	}
}
