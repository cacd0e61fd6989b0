// Package mounts lists this process's mounts, and mounts tracefs.
package mounts

import (
	"fmt"
	"os"
	"strings"
)

// Mount is one mounted filesystem.
type Mount struct {
	// Root is the folder of the filesystem that appears at Dir.
	Root, Dir string
}

// OfType returns the mounts of one type of filesystem, oldest first.
func OfType(fsType string) ([]Mount, error) {
	table, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, fmt.Errorf("cannot list the mounts: %w", err)
	}
	return parse(string(table), fsType), nil
}

func parse(table, fsType string) []Mount {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	var mounts []Mount
	for line := range strings.Lines(table) {
		mount, filesystem, _ := strings.Cut(line, " - ")
		if fields := strings.Split(mount, " "); len(fields) > 4 && strings.HasPrefix(filesystem, fsType+" ") {
			mounts = append(mounts, Mount{Root: unescape.Replace(fields[3]), Dir: unescape.Replace(fields[4])})
		}
	}
	return mounts
}
