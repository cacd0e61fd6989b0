// Package longnop finds out whether the kernel can probe the 10-byte nop of x86-64.
//
// Most kernels refuse it. Those that accept it rewrite it into a call of a trampoline, which is cheaper than a trap.
// The same trick on a 5-byte nop overwrote the red zone and killed forked children, so both are checked.
package longnop

import (
	"runtime"
	"sync"

	"github.com/uprobe/uprobe/internal/linux/self"
)

// Probeable reports whether a probe on such a nop fires and does no harm. It tries one in a child process, once.
func Probeable() bool { return probeable() }

var probeable = sync.OnceValue(func() bool {
	return runtime.GOARCH == "amd64" && self.Command(self.LongNopTest).Run() == nil
})
