package shell

import (
	"fmt"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/text"
)

// A script keeps its output file on descriptor 9, so that the command's own output stays out of it.
const (
	toOutputFile    = " >&9"
	closeOutputFile = " 9>&-"
)

// outputIsNew is the condition that writing destroys no file. A shell cannot tell safely whose an old one is.
func outputIsNew(path string) steps.Condition {
	return steps.Condition{
		Test:      fmt.Sprintf("{ [ ! -f %[1]s ] && [ ! -h %[1]s ]; }", text.ShellQuote(path)),
		Otherwise: path + " exists, and a script replaces no file; move it away",
	}
}

// openOutput returns the lines that create the file, if there is to be one, for the caller's eyes only.
func (r Run) openOutput() string {
	if r.Output == "" {
		return ""
	}
	return fmt.Sprintf(`# Create the output. The shell refuses a file that has appeared meanwhile.
mask=$(umask); umask 077; set -C
exec 9> %s
set +C; umask "$mask"
[ -z "${SUDO_UID:-}" ] || [ ! -f /proc/$$/fd/9 ] || chown "$SUDO_UID:${SUDO_GID:-0}" /proc/$$/fd/9
`, text.ShellQuote(r.Output))
}

// withOutput returns a redirection if there is an output file.
func (r Run) withOutput(redirection string) string {
	if r.Output == "" {
		return ""
	}
	return redirection
}
