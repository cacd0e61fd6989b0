// Package libname knows how people shorten the names of shared libraries.
package libname

import "strings"

// Fits reports whether name is a way to write a library's file name:
// libc, libc.so and libc.so.6 all name libc.so.6, and libc names libc-2.31.so.
func Fits(name, fileName string) bool {
	rest, ok := strings.CutPrefix(fileName, name)
	if !ok || name == "" {
		return false
	}
	if strings.Contains(name, ".so") {
		return rest == "" || rest[0] == '.'
	}
	version, _, isLibrary := strings.Cut(rest+".", ".so.")
	return rest == "" || isLibrary && (version == "" || version[0] == '-' && strings.Trim(version[1:], "0123456789.") == "")
}
