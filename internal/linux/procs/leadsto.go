package procs

import "os"

// LeadsTo reports whether a path leads to an open file.
func LeadsTo(path string, file *os.File) bool {
	named, err := os.Stat(path)
	if err != nil {
		return false
	}
	opened, err := file.Stat()
	return err == nil && SameFile(named, opened)
}
