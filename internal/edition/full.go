//go:build !small

package edition

// Small is a constant, so that the linker drops the code that it rules out.
const Small = false
