package filehold

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
)

// contention is what /proc/locks says of the leases on one file.
type contention struct {
	// broken counts the leases, whoever has them, that a writer has broken.
	broken      int
	writerWaits bool
}

// contention returns no broken lease where /proc does not show them.
func (h *Hold) contention() contention {
	stat, ok := h.Info.Sys().(*syscall.Stat_t)
	listing, err := os.ReadFile("/proc/locks")
	if !ok || err != nil {
		return contention{}
	}
	return parseLocks(string(listing), stat.Ino)
}

// parseLocks reads lines such as these, in which a lock is followed by those who wait for it:
//
//	1: LEASE  BREAKING  UNLCK 700 fe:01:1234 0 EOF
//	1: -> LEASE  BREAKER   WRITE 800 <none>:0 0 EOF
//
// Devices are not compared, as stat gives other ones on overlayfs and btrfs.
func parseLocks(listing string, inode uint64) contention {
	var c contention
	ofFile := false
	for line := range strings.Lines(listing) {
		fields := strings.Fields(line)
		if slices.Contains(fields, "->") {
			c.writerWaits = c.writerWaits || ofFile
			continue
		}
		ofFile = len(fields) > 5 && fields[2] == "BREAKING" && strings.HasSuffix(fields[5], fmt.Sprint(":", inode))
		if ofFile {
			c.broken++
		}
	}
	return c
}
