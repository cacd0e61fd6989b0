//go:build !amd64 && !arm64

package sample

import "golang.org/x/sys/unix"

// Supported says whether the sample program exists for this processor.
const Supported = false

// Nothing calls these where Supported is false.
var (
	callGreet, callStepped func(calls int64, s *byte)
	callNap                func(length *unix.Timespec)
	callWhence             func() uintptr
)
