// Package self starts this program again in a supporting role, such as the watchdog.
package self

import (
	"os"
	"os/exec"
)

// Command returns a command that runs this very program with role as its name.
func Command(role string, args ...string) *exec.Cmd {
	path := "/proc/self/exe" // right even after an upgrade has replaced the file
	if _, err := os.Stat(path); err != nil {
		path, _ = exec.LookPath(os.Args[0]) // a failure shows when the command starts
	}
	return &exec.Cmd{Path: path, Args: append([]string{role}, args...)}
}

// Play runs main and exits, if the program was started in that role. Call it from
// an init function: those run on the main thread, and in test binaries too.
func Play(role string, main func(args []string) (status int)) {
	if len(os.Args) > 0 && os.Args[0] == role {
		os.Exit(main(os.Args[1:]))
	}
}
