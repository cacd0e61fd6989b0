package e2e

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var manualApp = testkit.C("../../../examples/app.c", "-O2", "-g", "-fno-inline", "-fno-ipa-sra", "-fno-ipa-cp")

var manualCache = testkit.C("../../../examples/cache.c", "-O2", "-g", "-fno-inline", "-pthread")

// placeholder matches the words of a synopsis, and the id of an object that the reader has and the test has not.
var placeholder = regexp.MustCompile(`\b(VERB|BINARY|FILE|NAME|OBJECT|id 42)\b`)

// showsLoad matches the commands whose rows depend on what the machine is doing. Only their headings are compared.
var showsLoad = regexp.MustCompile(`uprobe (xdp|sched)\b`)

// On a busy machine more calls of the cache are slow, and other causes come between those that it plants.
// So the figures of that example are not compared, and its causes may come in any order.
var (
	showsCauses  = regexp.MustCompile(`uprobe why \./cache\b`)
	causeFigures = regexp.MustCompile(`\d+%|\d+ of\b`)
	causeStart   = regexp.MustCompile(`(?m)^ *N `)
)

// showsEachCause reports whether the headline and each cause that is shown are somewhere in the output.
func showsEachCause(shown []string, output string) bool {
	output = causeFigures.ReplaceAllString(output, "N")
	page := causeFigures.ReplaceAllString(strings.Join(shown, "\n"), "N")
	for _, part := range strings.Split(causeStart.ReplaceAllString(page, "\x00N "), "\x00") {
		if !showsOutput(strings.Split("...\n"+part+"\n...", "\n"), output) {
			return false
		}
	}
	return true
}

// manualMap makes the map that the manual dumps, and returns the words that select it.
func manualMap(t *testing.T) string {
	t.Helper()
	m, err := ebpfx.NewMap(ebpfx.MapSpec{Type: ebpfx.Hash, KeySize: 4, ValueSize: 8, MaxEntries: 1})
	bpfOK(t, err)
	t.Cleanup(func() { m.Close() })
	bpfOK(t, m.Update(binary.LittleEndian.AppendUint32(nil, 27227992), binary.LittleEndian.AppendUint64(nil, 3932909098881)))
	info, err := m.Info()
	bpfOK(t, err)
	return fmt.Sprint("id ", info.ID)
}

// runExample runs a command in dir, and interrupts it if it would go on for ever.
func runExample(t *testing.T, dir, command string) testkit.Result {
	t.Helper()
	script := regexp.MustCompile(`-d \d+[sm]\b`).ReplaceAllString(command, "-d 300ms")
	script = strings.NewReplacer("ssh host ", "", "sudo ", "").Replace(script)
	cmd := exec.Command("bash", "-o", "pipefail", "-c", script)
	cmd.Dir = dir
	// The locale and the time zone decide which variables date asks for.
	cmd.Env = slices.DeleteFunc(os.Environ(), regexp.MustCompile(`^(LANG|LC_\w+|TZ)=`).MatchString)
	cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(testkit.Binary(t))+":"+os.Getenv("PATH"))
	process := testkit.StartCommand(t, cmd)
	ready := regexp.MustCompile(`Ctrl-C stops|Serving`)
	eventually(t, command+" ends or is ready", func() bool { return process.Exited() || ready.MatchString(process.Stderr()) })
	if !process.Exited() {
		process.Signal(syscall.SIGINT)
	}
	return process.Wait()
}

// checkShownOutput compares an example with a command's data or, if it has none, with its notices.
func checkShownOutput(t *testing.T, example docExample, result testkit.Result) {
	t.Helper()
	shown := example.shown
	if showsLoad.MatchString(example.command) {
		shown = []string{shown[0], "..."}
	}
	output := cmp.Or(result.Stdout, result.Stderr)
	shows := showsOutput
	if showsCauses.MatchString(example.command) {
		shows = showsEachCause
	}
	if !shows(shown, output) {
		t.Errorf("the page shows\n%s\nbut the output is\n%s", strings.Join(shown, "\n"), output)
	}
}

func TestGuestManualsCommandsWork(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.12")
	if runtime.GOARCH != "amd64" {
		testkit.SkipExpected(t, "the manual shows the offsets and registers of amd64")
	}
	testkit.NeedFile(t, "/usr/bin/python3")
	pages, _ := filepath.Glob("../../../docs/*.md")
	app := manualApp.Copy(t)
	bpfOK(t, os.Rename(manualCache.Copy(t), filepath.Join(filepath.Dir(app), "cache")))
	const service = "/system.slice/app.service"
	enableControllers(t)
	newSchedCgroup(t, filepath.Dir(service))
	newSchedCgroup(t, service)
	running := testkit.StartCommand(t, exec.Command(app, "forever"))
	writeSchedCgroup(t, service, "cgroup.procs", strconv.Itoa(running.Pid))
	mapID := manualMap(t)
	t.Cleanup(func() { testkit.Uprobe(t, "rm", "--all").OK(t) })
	shell(t, `mkdir -p /etc/uprobe; echo "$1:handle" > /etc/uprobe/targets`, app).OK(t)
	ran, compared := 0, 0
	for _, page := range append([]string{"../../../README.md"}, pages...) {
		for _, example := range examplesOf(t, page) {
			command := strings.ReplaceAll(example.command, "1234", strconv.Itoa(running.Pid))
			if len(example.shown) > 0 {
				command = strings.ReplaceAll(command, "id 42", mapID)
			} else if placeholder.MatchString(command) {
				continue
			}
			t.Run(filepath.Base(page)+": "+example.command, func(t *testing.T) {
				if strings.Contains(command, "--cgroup") {
					needCgroupPerf(t)
				}
				result := runExample(t, filepath.Dir(app), command).OK(t)
				if len(example.shown) > 0 {
					checkShownOutput(t, example, result)
				}
			})
			ran++
			if len(example.shown) > 0 {
				compared++
			}
		}
	}
	if ran < 40 {
		t.Errorf("only %d commands were found", ran)
	}
	if compared < 10 {
		t.Errorf("only %d outputs were compared", compared)
	}
}
