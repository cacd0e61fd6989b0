// Package rootfs follows paths as a process with another root folder would.
package rootfs

import (
	"os"
	"path/filepath"
	"strings"
)

const maxLinks = 40 // as in the kernel

// Resolve returns the absolute path with its links followed inside root, where
// an absolute link or ".." cannot lead out. Parts that do not exist are kept.
// It returns "" for a loop of links.
func Resolve(root, path string) string {
	resolved, links := "/", 0
	for path != "" {
		var part string
		part, path, _ = strings.Cut(path, "/")
		next := filepath.Join(resolved, part)
		to, err := os.Readlink(root + next)
		if err != nil {
			resolved = next
			continue
		}
		links++
		if links > maxLinks {
			return ""
		}
		if filepath.IsAbs(to) {
			resolved = "/"
		}
		path = to + "/" + path
	}
	return resolved
}

// Join returns the path by which we can open what is path inside root. An empty root is our own.
func Join(root, path string) string {
	if root == "" {
		return path
	}
	resolved := Resolve(root, path)
	if resolved == "" {
		return ""
	}
	return strings.TrimSuffix(root, "/") + resolved
}
