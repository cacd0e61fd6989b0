package place

import (
	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// Probe is one instruction to probe on behalf of a site.
type Probe struct {
	Site *target.Site
	Arch *arch.Arch
	Role model.Role
	flow.Point
	Offset elfsym.Offset
	// KernelReturn makes it an r: probe. Otherwise an exit is the instruction that leaves the function.
	KernelReturn bool
	Tail         bool
	Guard        *flow.Guard
	// Goroutine says that the goroutine register is valid here.
	Goroutine bool
	// Caller reads the return address, if it is wanted and can be read.
	Caller *fetch.Expr
	// ReturnAddress reads the same, to tell a call from a later one at its stack position.
	ReturnAddress *fetch.Expr
	// Values are read at this probe. It is never nil.
	Values *compile.Compiled
	// FiltersResults says that the run's filter tests results, which a function whose exits are all jumps never shows.
	FiltersResults bool
	// Method says why returns are seen the way they are.
	Method string
	// Approximate says that the hits are not known to equal calls.
	Approximate bool

	// Span is set at the ends of a span, and Frame wherever a probe that starts no call needs its stack position.
	Span  *model.SpanEnd
	Frame *Frame

	// HeadsLoop marks an entry that the site's [model.RoleLoop] probes jump back to.
	HeadsLoop bool
	// Jump says where a [model.RoleJump] probe goes.
	Jump *Jump
	// Borrows marks a result site. It is no probe: its Values are read by whichever [model.RoleRet] probe ends a call.
	Borrows bool
	// SharedReads numbers the reads of those two kinds. Equal numbers are the same read.
	SharedReads []int
	// OwnReturn marks a [model.RoleRet] probe that is reached only through its function's entry.
	OwnReturn bool
	// sharedExit marks an exit that other code may reach by a jump into the function's middle.
	sharedExit bool
}

// Jump says where a tail jump goes. With neither To nor Target, nothing can tell.
type Jump struct {
	// To is the start of the function that a direct jump lands in, and Middle says that it lands past the start.
	To     elfsym.Address
	Middle bool
	// Pushed says that the stack is deeper at the jump than at the function's entry.
	Pushed bool
	// Target reads where an indirect jump goes.
	Target *fetch.Expr
	// Abroad are the probed functions of other files that Target may be.
	Abroad []elfsym.Address
	// Unbound is what Target reads until the loader binds it, if everything that the loader may choose is probed.
	Unbound elfsym.Address
}

// Semaphore returns the file offset of the probe's USDT semaphore, or 0 if it has none that the kernel is to count.
func (p *Probe) Semaphore() uint64 {
	if p.Site.USDT == nil || p.Site.USDT.ManualSemaphore != 0 {
		return 0
	}
	return uint64(p.Site.USDT.Semaphore)
}
