package procs

import (
	"slices"
)

// CodeFiles returns paths by which the files that a process runs code from can be opened, in a container too.
func CodeFiles(pid int) ([]string, error) {
	mappings, err := Maps(pid)
	var paths []string
	for _, m := range mappings {
		if !m.Executable || m.Inode == 0 {
			continue
		}
		path := m.Dir + "/root" + m.Path
		if m.Deleted {
			path = m.Link()
		}
		if !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths, err
}
