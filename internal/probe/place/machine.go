package place

import (
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/uprobe/uprobe/internal/linux/seccomp"
)

// machine is what placing needs to know of the machine on which the probes will run.
// Its facts are functions because some cost a child process, and few runs need them.
type machine struct {
	// known is false for a script's machine, whose libraries and processes are not this one's.
	known bool
	// hasShadowStacks says that the processor and the kernel can give a process a shadow stack.
	hasShadowStacks func() bool
	// filtersReturnProbes says that a seccomp filter can forbid the system call that ends an x86-64 return probe.
	filtersReturnProbes func() bool
}

var (
	thisMachine = machine{
		known:               true,
		hasShadowStacks:     sync.OnceValue(hostHasShadowStacks),
		filtersReturnProbes: seccomp.ThreatensReturnProbes,
	}
	// anyMachine assumes the worst.
	anyMachine = machine{
		hasShadowStacks:     func() bool { return true },
		filtersReturnProbes: func() bool { return true },
	}
)

func hostHasShadowStacks() bool {
	cpuinfo, err := os.ReadFile("/proc/cpuinfo")
	return err != nil || listsShadowStacks(string(cpuinfo))
}

// listsShadowStacks looks in /proc/cpuinfo for the flags that x86-64 and arm64 kernels show once they offer them.
func listsShadowStacks(cpuinfo string) bool {
	words := strings.Fields(cpuinfo)
	return slices.Contains(words, "user_shstk") || slices.Contains(words, "gcs")
}
