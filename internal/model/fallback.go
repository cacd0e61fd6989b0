package model

import "slices"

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

func newFallbacks(table *Table) *fallbacks {
	if !slices.ContainsFunc(table.Probes, func(site Probe) bool { return site.Fallback }) {
		return nil
	}
	f := &fallbacks{has: make([]bool, len(table.Funcs)), choseOther: map[chooser]uint64{}}
	for i := range table.Probes {
		if site := &table.Probes[i]; site.Fallback {
			f.has[site.Func] = true
		}
	}
	return f
}

// repeats reports whether a hit belongs to a call that another site has seen.
func (f *fallbacks) repeats(site *Probe, rawTid int, loadBias uint64) bool {
	if !f.has[site.Func] || site.Role.Shared() {
		return false
	}
	key := chooser{site.Func, rawTid}
	bias, choseOther := f.choseOther[key]
	switch {
	case site.Leaves():
		return site.Fallback && choseOther
	case !site.Fallback:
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
