package place

import (
	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/arch"
	"github.com/uprobe/uprobe/internal/code"
	"github.com/uprobe/uprobe/internal/compile"
	"github.com/uprobe/uprobe/internal/fetch"
	"github.com/uprobe/uprobe/internal/stream"
	"github.com/uprobe/uprobe/internal/target"
)

// Probe is one instruction to probe on behalf of a site.
type Probe struct {
	Site *target.Site
	Arch *arch.Arch
	Role stream.Role
	code.Point
	Offset elfsym.Offset
	// KernelReturn makes it an r: probe. Otherwise an exit is the instruction that leaves the function.
	KernelReturn bool
	Tail         bool
	Guard        *code.Guard
	// Goroutine says that the goroutine register is valid here.
	Goroutine bool
	// Caller reads the return address, if it is wanted and can be read.
	Caller *fetch.Expr
	// Values are read at this probe. It is never nil.
	Values *compile.Compiled
	// FiltersResults says that the run's filter tests results, which a function whose exits are all jumps never shows.
	FiltersResults bool
	// Method says why returns are seen the way they are.
	Method string
}

// Semaphore returns the file offset of the probe's USDT semaphore, or 0.
func (p *Probe) Semaphore() uint64 {
	if p.Site.USDT == nil {
		return 0
	}
	return uint64(p.Site.USDT.Semaphore)
}
