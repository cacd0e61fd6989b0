//go:build !amd64 && !arm64

package sample

const supported = false

// Nothing calls these where supported is false.
var (
	callGreet, callStepped func(calls int64, s *byte)
	callWhence             func() uintptr
)
