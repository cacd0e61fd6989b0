//go:build amd64 || arm64

package sample

import "golang.org/x/sys/unix"

// Supported says whether the sample program exists for this processor.
const Supported = true

//go:noescape
func callGreet(calls int64, s *byte)

//go:noescape
func callStepped(calls int64, s *byte)

//go:noescape
func callNap(length *unix.Timespec)

func callWhence() uintptr
