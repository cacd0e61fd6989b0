// Package shell writes a run as a POSIX shell script, which first tests what it relies on.
package shell

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/attach/instance"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// inInitialNamespace fails where a script's process ids would name other tasks. The number is fixed in the kernel.
var inInitialNamespace = steps.Condition{
	Test:      `[ ! -e /proc/self/ns/pid ] || [ "$(readlink /proc/self/ns/pid)" = 'pid:[4026531836]' ]`,
	Otherwise: "tracefs knows only the process ids of the host; run this there",
}

// finishWhateverComes opens the undoing, which a signal would otherwise end halfway.
const finishWhateverComes = "trap '' HUP INT TERM USR1\n"

// Run is what a script does.
type Run struct {
	Instance instance.Private
	Settings instance.Settings
	Events
	Tally Tally
	// Unshared says that the layout does not rely on [tracefs.FS.SharesEvents].
	Unshared bool
	// Scope's NoChildren leaves out only the descendants that its process has already.
	Scope model.Scope
	// CgroupDir is the folder of the scope's cgroup, if it has one.
	CgroupDir string
	Duration  time.Duration
	// Output is the file for the events or their tally, or "" for stdout.
	Output string
	// Caveats say how the script differs from the run.
	Caveats []string
}

// Script returns a shell script that sets the layout up, prints its events or their tally, and undoes it all.
func (r Run) Script() (string, error) {
	prepare := slices.Concat([]steps.Step{r.Instance.Create()}, r.Instance.Configure(r.Settings), r.Instance.Define(r.Layout))
	enable := r.Instance.Enable(r.Layout)
	enable = slices.Insert(enable, len(enable)-1, r.enableExitsFirst()...)
	start := []steps.Step{r.Instance.Start()}
	all := slices.Concat(prepare, enable, start)
	if err := steps.Check(all); err != nil {
		return "", err
	}
	files, err := probedFiles(all)
	if err != nil {
		return "", err
	}
	header, err := r.header(files)
	if err != nil {
		return "", err
	}

	var s strings.Builder
	s.WriteString(header)
	s.WriteString("\nstarted= reader=\nundo() {\n" + finishWhateverComes + "set +e\n[ -z \"$started\" ] || { kill $started; wait $started; } 2>/dev/null\n")
	if r.Tally != "" {
		s.WriteString(r.finishTally(enable))
	}
	s.WriteString(steps.Script(steps.Reverse(all)))
	s.WriteString("}\ntrap undo EXIT\ntrap 'trap - EXIT; undo; exit 130' HUP INT TERM\n\n")
	for i := range r.Layout.Probes {
		s.WriteString(steps.Comment(r.Layout.Probes[i].Explain()))
	}
	s.WriteString(r.legend())
	s.WriteString(steps.Script(prepare))
	s.WriteString(r.plainText())
	s.WriteString(r.follow())
	s.WriteString(steps.Script(enable))
	s.WriteString(watchFiles(files, enable))
	s.WriteString(r.openOutput())
	if !r.Scope.HasCommand() { // a command's own shell starts the recording
		s.WriteString(steps.Script(start))
	}
	if r.Tally != "" {
		s.WriteString(r.startTally())
	} else {
		legend := "[ -t 1 ] || legend # for `uprobe report`"
		if r.Tagged || r.Output != "" {
			legend = "legend" + r.withOutput(toOutputFile)
		}
		fmt.Fprintf(&s, "\n# Read the events.\n%s\n%s &\n%s", legend, r.read()+r.withOutput(toOutputFile), noteStarted)
	}
	s.WriteString(r.wait())
	return s.String(), nil
}

// read returns the command that prints the events.
// The cat of busybox splices, which holds events back, and locks a pipe against its reader while it waits.
func (r Run) read() string { return "dd bs=65536 < " + r.quotedPath("trace_pipe") + " 2>/dev/null" }

// header tests all that the script needs of the machine where it runs, before anything is changed.
func (r Run) header(files []probedFile) (string, error) {
	first := haveContents(files)
	for _, id := range slices.Concat(r.Scope.Pids, r.Scope.Tids) {
		sameProcess, err := IsProcess(id)
		if err != nil {
			return "", err
		}
		first = append(first, sameProcess)
	}
	if r.Scope.HasProcesses() || r.CgroupDir != "" {
		first = append(first, inInitialNamespace)
	}
	if r.Tally != "" {
		first = append(first, hasAwk)
	}
	if r.Output != "" {
		first = append(first, outputIsNew(r.Output))
	}
	probes := make([]tracefs.Probe, len(r.Layout.Definitions))
	for i, d := range r.Layout.Definitions {
		probes[i] = d.Probe
	}
	header := steps.ScriptHeader(r.Instance.FS, first...) + steps.Require(KernelConditions(r.Instance.FS, probes, !r.Unshared)...)
	if r.Scope.HasCommand() {
		header += chooseUser(r.Scope.User)
	}
	for _, caveat := range r.Caveats {
		header += steps.Comment(caveat)
	}
	return header, nil
}

// chooseUser sets $as to the words that run a command as the user, by the ids of the machine where the script runs.
// Unlike setpriv and su, nsenter takes numeric ids both in busybox and in util-linux.
func chooseUser(user string) string {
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

// wait returns the lines that last as long as the run does.
func (r Run) wait() string {
	switch {
	case r.Scope.HasCommand():
		words := make([]string, len(r.Scope.Command))
		for i, word := range r.Scope.Command {
			words[i] = text.ShellQuote(word)
		}
		enter := fmt.Sprintf(`echo $$ >> %s && %s && exec "$@"`, r.quotedPath("set_event_pid"), r.Instance.Start().Do)
		return fmt.Sprintf("# Run the command, recording only it and its children.\nstatus=0\nsh -c %s sh $as %s || status=$?\nsleep 1\nexit $status\n",
			text.ShellQuote(enter), strings.Join(words, " ")+r.withOutput(closeOutputFile))
	case r.Duration > 0: // a trap interrupts wait, but no other command
		return fmt.Sprintf("sleep %d &\n%swait $!\n", (r.Duration+time.Second-1)/time.Second, noteStarted)
	case len(r.Scope.Tids) > 0:
		return whileAnyRuns(r.Scope.Tids)
	case len(r.Scope.Pids) > 0:
		return whileAnyRuns(r.Scope.Pids)
	}
	return "wait $! || true\n" // for the reader
}

// quotedPath returns the path of one of the instance's files, as a word for the shell.
func (r Run) quotedPath(name string) string { return text.ShellQuote(r.Instance.Instance().Path(name)) }
