package procs

import (
	"os"
	"strconv"
	"strings"
)

// Tracer returns the thread that has attached to a thread with ptrace, or 0.
func Tracer(tid int) int {
	status, _ := os.ReadFile(procPath(tid, "status")) // one that has ended has none
	_, value, _ := strings.Cut(string(status), "\nTracerPid:\t")
	value, _, _ = strings.Cut(value, "\n")
	tracer, _ := strconv.Atoi(value)
	return tracer
}
