package procs

import "github.com/uprobe/uprobe/internal/linux/perfevent"

// All lists the processes that /proc shows.
func All() ([]int, error) { return perfevent.NumberedEntries("/proc") }
