// Package cmdline guesses from the words of a command which programs it runs.
package cmdline

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// wrappers are programs whose arguments name another to run.
var wrappers = []string{
	"bash", "chrt", "dash", "env", "ionice", "nice", "nohup", "numactl", "setpriv", "setsid", "sh", "stdbuf", "sudo",
	"taskset", "time", "timeout", "unshare",
}

var debuggers = []string{
	"cgdb", "dlv", "gdb", "gdb-multiarch", "gdbserver", "lldb", "lldb-server", "ltrace", "rr", "rust-gdb", "rust-lldb",
}

// Words splits a command into words, including those inside an argument, such as the script of `sh -c`.
func Words(argv []string) []string {
	return strings.FieldsFunc(strings.Join(argv, " "), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`"';&|()`, r)
	})
}

// Programs returns the base names of what a command may run: itself, and behind a wrapper such as env, any word.
func Programs(argv []string) []string {
	if len(argv) == 0 {
		return nil
	}
	names := []string{filepath.Base(argv[0])}
	if slices.Contains(wrappers, names[0]) {
		for _, word := range Words(argv[1:]) {
			names = append(names, filepath.Base(word))
		}
	}
	return names
}

// Debugger returns the name of a program that the command runs and that sets breakpoints, or "".
func Debugger(argv []string) string {
	for _, name := range Programs(argv) {
		if slices.Contains(debuggers, name) {
			return name
		}
	}
	return ""
}
