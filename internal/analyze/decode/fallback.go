package decode

import (
	"slices"

	"github.com/uprobe/uprobe/internal/model"
)

// maxChoosers bounds the threads remembered. One that is forgotten is learnt again at its next call.
const maxChoosers = 1 << 16

// fallbacks tells a call of an IFUNC's fallback from a jump to it. A program
// chooses one implementation as it starts, so a thread that runs another only jumps there.
type fallbacks struct {
	// has is indexed by Func.
	has []bool
	// choseOther holds the file's load bias, which changes when the thread runs a new program.
	choseOther map[chooser]uint64
}

type chooser struct{ fn, rawTid int }

func newFallbacks(table *model.Table) *fallbacks {
	if !slices.ContainsFunc(table.Probes, func(probe model.Probe) bool { return probe.Fallback }) {
		return nil
	}
	f := &fallbacks{has: make([]bool, len(table.Funcs)), choseOther: map[chooser]uint64{}}
	for i := range table.Probes {
		if probe := &table.Probes[i]; probe.Fallback {
			f.has[probe.Func] = true
		}
	}
	return f
}

// repeats reports whether a hit belongs to a call that another probe has seen.
func (f *fallbacks) repeats(probe *model.Probe, rawTid int, loadBias uint64) bool {
	if !f.has[probe.Func] || probe.Role.Shared() {
		return false
	}
	key := chooser{probe.Func, rawTid}
	bias, choseOther := f.choseOther[key]
	switch {
	case probe.Leaves():
		return probe.Fallback && choseOther
	case !probe.Fallback:
		if !choseOther && len(f.choseOther) == maxChoosers {
			clear(f.choseOther)
		}
		f.choseOther[key] = loadBias
	case choseOther && bias == loadBias:
		return true
	default:
		delete(f.choseOther, key)
	}
	return false
}
