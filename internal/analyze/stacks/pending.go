package stacks

import "github.com/uprobe/uprobe/internal/model"

// keptReturns bounds the pending returns. Only threads that end inside a call leave any behind.
const keptReturns = 1 << 16

type callPosition struct {
	rawTid  int
	entrySP uint64
}

// pendingReturns holds the return addresses that kernel return probes have replaced, as the calls' entries saw them.
// A nil one knows none.
type pendingReturns struct {
	// hasKernelReturn is by function.
	hasKernelReturn map[int]bool
	addresses       map[callPosition]uint64
}

// newPendingReturns returns nil unless the run sees the entry of every call that has such a probe.
// Otherwise an earlier call at the same position could be taken for the present one.
func newPendingReturns(table *model.Table) *pendingReturns {
	p := &pendingReturns{hasKernelReturn: map[int]bool{}, addresses: map[callPosition]uint64{}}
	for i := range table.Probes {
		probe := &table.Probes[i]
		if !probe.KernelReturn {
			continue
		}
		if probe.Role != model.RoleExit || probe.Span != nil || table.Filtered {
			return nil
		}
		p.hasKernelReturn[probe.Func] = true
	}
	if len(p.hasKernelReturn) == 0 {
		return nil
	}
	return p
}

// saw takes each hit, once its own stack has been made.
func (p *pendingReturns) saw(hit *model.Hit) {
	if p == nil {
		return
	}
	at := callPosition{hit.RawTid, hit.Position}
	switch probe := hit.Probe; {
	case probe.KernelReturn:
		delete(p.addresses, at)
	case probe.Role != model.RoleEntry || !p.hasKernelReturn[probe.Func]:
	case !model.StartsPage(hit.Caller.Address): // a tail call finds the trampoline there already
		if len(p.addresses) == keptReturns {
			clear(p.addresses)
		}
		p.addresses[at] = hit.Caller.Address
	}
}

// forget is for when entries and exits may have gone unseen.
func (p *pendingReturns) forget() {
	if p != nil {
		clear(p.addresses)
	}
}

func (p *pendingReturns) find(rawTid int, entrySP uint64) (address uint64, ok bool) {
	if p == nil {
		return 0, false
	}
	address, ok = p.addresses[callPosition{rawTid, entrySP}]
	return address, ok
}
