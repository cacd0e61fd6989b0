package shell

import (
	"fmt"
	"strings"

	"github.com/uprobe/uprobe/internal/text"
)

// follow returns the lines that limit the instance to the threads that the scope has when the script runs.
func (r Run) follow() string {
	const heading = "# Record only the traced threads.\n"
	list := r.quotedPath("set_event_pid")
	// Each write makes the kernel wait, so a line holds many.
	addToList := "xargs -n 100 echo >> " + list + "\n"
	switch {
	case len(r.Scope.Tids) > 0:
		return heading + eachID("echo %d >> ", r.Scope.Tids, list+"\n")
	case r.CgroupDir != "":
		find := "find " + text.ShellQuote(r.CgroupDir) + " -name cgroup.threads -exec cat {} + | "
		// An empty list would mean every process.
		return heading + find + addToList + "grep -q . " + list + " || stop 'the cgroup has no threads to follow'\n"
	case len(r.Scope.Pids) == 0:
		return ""
	}
	body := "  ls /proc/$1/task 2>/dev/null | " + addToList
	if !r.Scope.NoChildren {
		body += `  for child in $(grep -ls "^PPid:.$1\$" /proc/[0-9]*/status | cut -d / -f 3); do follow "$child"; done` + "\n"
	}
	return heading + "follow() {\n" + body + "}\n" + eachID("follow %d", r.Scope.Pids, "\n")
}

// whileAnyRuns returns a line that waits for processes or threads.
func whileAnyRuns(ids []int) string {
	const or = " || "
	return "while " + strings.TrimSuffix(eachID("[ -d /proc/%d ]", ids, or), or) + "; do sleep 1; done\n"
}

// eachID formats each id, and puts the ending after it.
func eachID(format string, ids []int, ending string) string {
	var s strings.Builder
	for _, id := range ids {
		fmt.Fprintf(&s, format, id)
		s.WriteString(ending)
	}
	return s.String()
}
