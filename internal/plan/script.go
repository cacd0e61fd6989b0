package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/steps"
	"github.com/uprobe/uprobe/internal/text"
)

// namespaceCheck stops a script where its process ids would name other tasks. The number is fixed in the kernel.
const namespaceCheck = `case $(readlink /proc/self/ns/pid || :) in
'' | 'pid:[4026531836]') ;;
*) echo 'tracefs knows only the process ids of the host; run this there' >&2; exit 1 ;;
esac
`

// ScriptScope says what a script traces, and for how long.
type ScriptScope struct {
	// Threads are those of the process Pid.
	Pid      int
	Threads  []int
	Command  []string
	Duration time.Duration
	// Caveats say how the script differs from the run.
	Caveats []string
}

// Script returns a shell script that sets the layout up, prints its events as text, and undoes it all.
func (b Buffer) Script(layout *Layout, settings Settings, scope ScriptScope) (string, error) {
	setUp := append([]steps.Step{b.Create()}, b.Configure(settings)...)
	setUp = append(setUp, b.Define(layout)...)
	if scope.Pid != 0 {
		setUp = append(setUp, b.Follow(scope.Threads...))
	}
	setUp = append(append(setUp, b.Enable(layout)...), b.Start())
	if err := steps.Check(setUp); err != nil {
		return "", err
	}

	var s strings.Builder
	s.WriteString(steps.ScriptHeader(b.FS))
	for _, caveat := range scope.Caveats {
		s.WriteString(steps.Comment(caveat))
	}
	if scope.Pid != 0 || len(scope.Command) > 0 {
		s.WriteString(namespaceCheck)
	}
	s.WriteString("\nreader=\nundo() {\nset +e\n[ -z \"$reader\" ] || { kill \"$reader\"; wait \"$reader\"; } 2>/dev/null\n")
	s.WriteString(steps.Script(steps.Reverse(setUp)))
	s.WriteString("}\ntrap undo EXIT\ntrap 'exit 130' HUP INT TERM\n\n")
	for _, line := range layout.Legend() {
		s.WriteString(steps.Comment(line))
	}
	if len(scope.Command) > 0 {
		setUp = setUp[:len(setUp)-1] // the command's own shell starts the recording
	}
	s.WriteString(steps.Script(setUp))
	fmt.Fprintf(&s, "\n# Read the events.\ncat %s &\nreader=$!\n", text.ShellQuote(b.Instance().Path("trace_pipe")))
	s.WriteString(b.scriptWait(scope))
	return s.String(), nil
}

func (b Buffer) scriptWait(scope ScriptScope) string {
	switch {
	case len(scope.Command) > 0:
		words := make([]string, len(scope.Command))
		for i, word := range scope.Command {
			words[i] = text.ShellQuote(word)
		}
		enter := fmt.Sprintf(`echo $$ >> %s && %s && exec "$@"`, text.ShellQuote(b.Instance().Path("set_event_pid")), b.Start().Do)
		return fmt.Sprintf("# Run the command, recording only it and its children.\nstatus=0\nsh -c %s sh %s || status=$?\nsleep 1\nexit $status\n",
			text.ShellQuote(enter), strings.Join(words, " "))
	case scope.Duration > 0:
		return fmt.Sprintf("sleep %d\n", (scope.Duration+time.Second-1)/time.Second)
	case scope.Pid != 0:
		return fmt.Sprintf("while [ -d /proc/%d ]; do sleep 1; done\n", scope.Pid)
	}
	return "wait\n"
}
