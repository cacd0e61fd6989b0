package bpfview

import "syscall"

// ErrnoName names the cause of a failed redirect as the table does.
func ErrnoName(errno syscall.Errno) string { return errnoName(errno) }
