package shell

import (
	"fmt"
	"strings"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/text"
)

// noteStarted follows a command that runs in the background, so that the script ends it.
const noteStarted = "started=\"$started $!\"\n"

// watcher takes a path and its digest. A file that is renamed over is another inode, which has no probes.
// It disables the probes itself, as the script handles the signal only once its command has ended.
const watcher = `# Stop if a probed file is overwritten, as the probes would corrupt its new code.
watch_file() {
set +e
inode=$(stat -L -c %%i "$1") checked=
while :; do
  sleep 0.2 || sleep 1
  kill -0 $$ || return
  now=$(stat -L -c '%%i %%s %%y' "$1")
  [ "${now%%%% *}" = "$inode" ] && [ "$now" != "$checked" ] || continue
  checked=$now
  [ "$(sha256sum < "$1")" = "$2  -" ] || break
done 2>/dev/null
%sprintf '%%s\n' "$3" >&2
kill -USR1 $$
}
trap 'exit 1' USR1
`

// watchFiles returns the lines that poll each file, and undo the steps of enable once one has changed.
// A shell cannot take a lease, which would make the writer wait.
func watchFiles(files []probedFile, enable []steps.Step) string {
	var s strings.Builder
	fmt.Fprintf(&s, watcher, steps.Script(steps.Reverse(enable)))
	for _, file := range files {
		message := text.Escape(file.path) + " was overwritten, so tracing stopped; " +
			"restart any process that has started from it since"
		fmt.Fprintf(&s, "watch_file %s %s \\\n  %s &\n", text.ShellQuote(file.path), file.digest, text.ShellQuote(message))
		s.WriteString(noteStarted)
	}
	return s.String()
}
