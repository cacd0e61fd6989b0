package host

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/linux/longnop"
	"github.com/uprobe/uprobe/internal/linux/seccomp"
)

// PanicOnWarnFile holds 0 unless a kernel warning makes the kernel panic.
const PanicOnWarnFile = "/proc/sys/kernel/panic_on_warn"

// local is this machine. It looks each fact up when it is asked, as few runs need them all.
type local struct{}

func (local) Known() bool               { return true }
func (local) Arch() string              { return runtime.GOARCH }
func (local) HasShadowStacks() bool     { return offersShadowStacks() }
func (local) FiltersReturnProbes() bool { return seccomp.ThreatensReturnProbes() }
func (local) ProbesLongNops() bool      { return longnop.Probeable() }

func (local) PanicsOnWarning() bool {
	setting, err := os.ReadFile(PanicOnWarnFile)
	return err == nil && strings.TrimSpace(string(setting)) != "0"
}

var offersShadowStacks = sync.OnceValue(func() bool {
	cpuinfo, err := os.ReadFile("/proc/cpuinfo")
	return err != nil || listsShadowStacks(string(cpuinfo))
})

// listsShadowStacks looks in /proc/cpuinfo for the flags that x86-64 and arm64 kernels show once they offer them.
func listsShadowStacks(cpuinfo string) bool {
	words := strings.Fields(cpuinfo)
	return slices.Contains(words, "user_shstk") || slices.Contains(words, "gcs")
}

func (local) Getenv(name string) string                     { return os.Getenv(name) }
func (local) LookPath(command string) (string, error)       { return exec.LookPath(command) }
func (local) Find(name string) (string, error)              { return elfsym.Find(name) }
func (local) Libraries(file *elfsym.File) ([]string, error) { return file.Libraries() }

func (local) FindLibrary(program *elfsym.File, name string) (string, error) {
	return program.FindLibrary(name)
}
