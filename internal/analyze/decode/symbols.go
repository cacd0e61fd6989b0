package decode

import (
	"slices"

	"github.com/uprobe/uprobe/internal/model"
)

// Symbols names addresses in the process of a hit.
type Symbols struct {
	names model.Names
	// returnProbes says that the run has kernel return probes, whose trampoline stands in for return addresses.
	returnProbes bool
}

// NewSymbols returns the symbols of a run.
func NewSymbols(table *model.Table, names model.Names) Symbols {
	return Symbols{names, slices.ContainsFunc(table.Probes, func(p model.Probe) bool { return p.KernelReturn })}
}

// At names the function at an address, or returns "".
func (s *Symbols) At(hit *model.Hit, address uint64) string {
	if address == 0 {
		return ""
	}
	return s.names.Symbol(hit.RawTid, hit.Time, address)
}

// CallerAt names the function that a return address leads back to, or returns "".
func (s *Symbols) CallerAt(hit *model.Hit, address uint64) string {
	if address == 0 {
		return ""
	}
	// The address itself may be past the function's end, but the call before it is not.
	name := s.names.Symbol(hit.RawTid, hit.Time, address-1)
	if s.returnProbes && model.StartsPage(address) {
		if frame := (model.Frame{Address: address, Func: name}); frame.MayBeTrampoline() {
			return model.TrampolineName
		}
	}
	return name
}
