package pack

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// inInitialNamespace fails where a script's process ids would name other tasks. The number is fixed in the kernel.
var inInitialNamespace = steps.Condition{
	Test:      `[ ! -e /proc/self/ns/pid ] || [ "$(readlink /proc/self/ns/pid)" = 'pid:[4026531836]' ]`,
	Otherwise: "tracefs knows only the process ids of the host; run this there",
}

// ScriptScope says what a script traces, and for how long.
type ScriptScope struct {
	Pid int
	// NoChildren leaves out the descendants that Pid has already.
	NoChildren bool
	Command    []string
	// User runs the command. Without one, that is whoever ran the script under sudo.
	User     string
	Duration time.Duration
	// Unshared says that the layout does not rely on [tracefs.FS.SharesEvents].
	Unshared bool
	// Caveats say how the script differs from the run.
	Caveats []string
}

// Script returns a shell script that sets the layout up, prints its events as text, and undoes it all.
func (b Buffer) Script(layout *Layout, settings Settings, scope ScriptScope) (string, error) {
	prepare := slices.Concat([]steps.Step{b.Create()}, b.Configure(settings), b.Define(layout))
	enable := b.Enable(layout)
	start := []steps.Step{b.Start()}
	all := slices.Concat(prepare, enable, start)
	if err := steps.Check(all); err != nil {
		return "", err
	}
	header, err := b.scriptHeader(layout, all, scope)
	if err != nil {
		return "", err
	}

	var s strings.Builder
	s.WriteString(header)
	s.WriteString("\nreader=\nundo() {\nset +e\n[ -z \"$reader\" ] || { kill \"$reader\"; wait \"$reader\"; } 2>/dev/null\n")
	s.WriteString(steps.Script(steps.Reverse(all)))
	s.WriteString("}\ntrap undo EXIT\ntrap 'exit 130' HUP INT TERM\n\n")
	for _, line := range layout.Legend() {
		s.WriteString(steps.Comment(line))
	}
	s.WriteString(steps.Script(prepare))
	if scope.Pid != 0 {
		s.WriteString(b.scriptFollow(scope))
	}
	s.WriteString(steps.Script(enable))
	if len(scope.Command) == 0 { // a command's own shell starts the recording
		s.WriteString(steps.Script(start))
	}
	// The cat of busybox splices, which holds events back, and locks a pipe against its reader while it waits.
	fmt.Fprintf(&s, "\n# Read the events.\ndd bs=65536 < %s 2>/dev/null &\nreader=$!\n", text.ShellQuote(b.Instance().Path("trace_pipe")))
	s.WriteString(b.scriptWait(scope))
	return s.String(), nil
}

// scriptHeader tests all that the script needs of the machine where it runs, before anything is changed.
func (b Buffer) scriptHeader(layout *Layout, all []steps.Step, scope ScriptScope) (string, error) {
	first, err := FileConditions(all)
	if err != nil {
		return "", err
	}
	if scope.Pid != 0 {
		sameProcess, err := IsProcess(scope.Pid)
		if err != nil {
			return "", err
		}
		first = append(first, sameProcess)
	}
	if scope.Pid != 0 || len(scope.Command) > 0 {
		first = append(first, inInitialNamespace)
	}
	probes := make([]tracefs.Probe, len(layout.Definitions))
	for i, d := range layout.Definitions {
		probes[i] = d.Probe
	}
	header := steps.ScriptHeader(b.FS, first...) + steps.Require(KernelConditions(b.FS, probes, !scope.Unshared)...)
	if len(scope.Command) > 0 {
		header += scriptUser(scope.User)
	}
	for _, caveat := range scope.Caveats {
		header += steps.Comment(caveat)
	}
	return header, nil
}

// scriptUser sets $as to the words that run a command as the user, by the ids of the machine where the script runs.
// Unlike setpriv and su, nsenter takes numeric ids both in busybox and in util-linux.
func scriptUser(user string) string {
	choose := "uid=${SUDO_UID:-0} gid=${SUDO_GID:-0}\n"
	if user != "" {
		choose = fmt.Sprintf(`user=%s
uid=$(id -u "$user" 2>/dev/null) || uid=$user
gid=$(id -g "$user" 2>/dev/null) || gid=$user
`, text.ShellQuote(user))
	}
	return choose + `as=
[ "$uid" = 0 ] || as="nsenter -S $uid -G $gid --"
$as true || stop "cannot run the command as the user $uid"
`
}

// scriptFollow limits the instance to the threads that the process has when the script runs.
func (b Buffer) scriptFollow(scope ScriptScope) string {
	// Each write makes the kernel wait, so a line holds many.
	body := "  ls /proc/$1/task 2>/dev/null | xargs -n 100 echo >> " + text.ShellQuote(b.Instance().Path("set_event_pid")) + "\n"
	if !scope.NoChildren {
		body += `  for child in $(grep -ls "^PPid:.$1\$" /proc/[0-9]*/status | cut -d / -f 3); do follow "$child"; done` + "\n"
	}
	return fmt.Sprintf("# Record only the traced threads.\nfollow() {\n%s}\nfollow %d\n", body, scope.Pid)
}

func (b Buffer) scriptWait(scope ScriptScope) string {
	switch {
	case len(scope.Command) > 0:
		words := make([]string, len(scope.Command))
		for i, word := range scope.Command {
			words[i] = text.ShellQuote(word)
		}
		enter := fmt.Sprintf(`echo $$ >> %s && %s && exec "$@"`, text.ShellQuote(b.Instance().Path("set_event_pid")), b.Start().Do)
		return fmt.Sprintf("# Run the command, recording only it and its children.\nstatus=0\nsh -c %s sh $as %s || status=$?\nsleep 1\nexit $status\n",
			text.ShellQuote(enter), strings.Join(words, " "))
	case scope.Duration > 0:
		return fmt.Sprintf("sleep %d\n", (scope.Duration+time.Second-1)/time.Second)
	case scope.Pid != 0:
		return fmt.Sprintf("while [ -d /proc/%d ]; do sleep 1; done\n", scope.Pid)
	}
	return "wait\n"
}
