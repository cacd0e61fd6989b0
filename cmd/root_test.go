package cmd

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryHelpEndsWithExamples(t *testing.T) {
	var check func(*cobra.Command)
	check = func(c *cobra.Command) {
		if c.Example == "" || !strings.HasSuffix(c.UsageString(), c.Example+"\n") {
			t.Errorf("%s:\n%s", c.CommandPath(), c.UsageString())
		}
		for _, verb := range c.Commands() {
			check(verb)
		}
	}
	check(newRoot())
}

func TestBufferSizes(t *testing.T) {
	for typed, want := range map[string]kilobytes{"64": 64, "512K": 512, "8m": 8192, "1GiB": 1 << 20, "2MB": 2048, "1": 0, "2G": 0, "4096B": 0, "M": 0, "-8K": 0} {
		var got kilobytes
		if err := got.Set(typed); got != want || (err != nil) != (want == 0) {
			t.Errorf("%s gave %d, %v", typed, got, err)
		}
	}
}

func TestNoticesAreSentences(t *testing.T) {
	for line, want := range map[string]string{
		"3 calls in 1.00s, none lost":     "3 calls in 1.00s, none lost.",
		"the gzip data is truncated":      "The gzip data is truncated.",
		"memcpy shares code with memmove": "memcpy shares code with memmove.",
		"Did you mean main?":              "Did you mean main?",
		"Tracing main.":                   "Tracing main.",
		"Serving at http://host/metrics":  "Serving at http://host/metrics",
	} {
		if got := sentence(line); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func execute(t *testing.T, root *cobra.Command, args ...string) string {
	t.Helper()
	var out strings.Builder
	root.SetOut(&out)
	root.SetErr(io.Discard)
	root.SetArgs(args)
	if err := root.Execute(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestHelpFitsTheTerminal(t *testing.T) {
	for _, verb := range newRoot().Commands() {
		root := newRoot()
		setHelp(root, func() int { return 80 })
		help, _, _ := strings.Cut(execute(t, root, verb.Name(), "--help"), "Examples:")
		for line := range strings.SplitSeq(help, "\n") {
			if len(line) > 80 {
				t.Errorf("%s: %s", verb.Name(), line)
			}
		}
	}
}

func TestCompletionOfChoices(t *testing.T) {
	for typed, want := range map[string]string{
		"report x --view ":             "trace\ncount\nlatency\ngraph\nwhy\nleaks\n:4\n",
		"trace --route ":               "auto\ninstance\nperf\n:4\n",
		"count --by ":                  "caller\ntid\npid\ncomm\nstack\ncgroup\nret\n:4\n",
		"sched --by ":                  "cgroup\nprocess\n:4\n",
		"count libc getenv --arg ":     "name\n:4\n",
		"count libc write --by comm,f": "comm,fd\n:4\n",
		"trace libc kill --filter pi":  "pid\n:4\n",
		"trace --buffer ":              ":4\n",
		"trace --targets ":             ":0\n",
		"learn 3":                      "3\n:4\n",
		"count libc free -- mall":      ":0\n",
	} {
		root, args := newRoot(), strings.Split(cobra.ShellCompNoDescRequestCmd+" "+typed, " ")
		prepareCompletion(root, args)
		if got := execute(t, root, args...); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}

func TestCompletionOfProcesses(t *testing.T) {
	root, args := newRoot(), []string{cobra.ShellCompRequestCmd, "trace", "-p", "1,"}
	prepareCompletion(root, args)
	got := execute(t, root, args...)
	if !strings.Contains(got, fmt.Sprintf("1,%d\t", os.Getppid())) || !strings.HasSuffix(got, "\n:4\n") {
		t.Errorf("our parent is not offered, or files are:\n%s", got)
	}
}

func TestOutputOverwritesEchoedInterrupt(t *testing.T) {
	for sent, want := range map[os.Signal]string{os.Interrupt: "\r", syscall.SIGTERM: ""} {
		var terminal strings.Builder
		signals := make(chan os.Signal, 1)
		signals <- sent
		if awaitSignal(t.Context(), signals, &terminal); terminal.String() != want {
			t.Errorf("%v wrote %q", sent, terminal.String())
		}
	}
}
