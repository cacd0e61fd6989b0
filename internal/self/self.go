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

// Role returns the name that this program was started under.
func Role() string {
	if len(os.Args) == 0 {
		return ""
	}
	return os.Args[0]
}
