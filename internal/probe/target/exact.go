package target

import (
	"cmp"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/sorting"
)

// exactnessChecker decides whether the hits of an inlined copy equal its calls, and those of a line the times that
// it ran.
// Whatever cannot be read or shown is approximate.
type exactnessChecker struct {
	file *File
	data *debuginfo.Data
	// paths is that of the function at pathsStart, or nil. Sites come by address, so one is enough to keep.
	paths      *flow.Paths
	pathsStart elfsym.Address
}

func (c *exactnessChecker) pathsOf(fn elfsym.Symbol) *flow.Paths {
	if c.pathsStart != fn.Address {
		c.pathsStart, c.paths = fn.Address, nil
		if program, err := c.file.Code(); err == nil {
			c.paths, _ = program.Paths(fn) // without them nothing is exact
		}
	}
	return c.paths
}

// inlined returns the sites that stand for an inlined copy: itself, or if it starts inside its own loop, the ways in.
func (c *exactnessChecker) inlined(site Site) []Site {
	site.Approximate = true
	footprint, err := c.data.InlineFootprint(site.Inline)
	paths := c.pathsOf(site.Func)
	if err != nil || paths == nil {
		return []Site{site}
	}
	loop := paths.OwnLoop(site.Address, footprint.Holds)
	if loop == nil {
		site.Approximate = !footprint.Unoptimised && !survivesOptimiser(site.Address, footprint, paths)
		return []Site{site}
	}
	if loop.StartsFunction {
		// Only the jumps back to the function's start can tell a round from a call.
		if site.Address != site.Func.Address {
			site.Address, site.Inline = site.Func.Address, site.Inline.Before(site.Func.Address)
		}
		site.HeadsLoop = true
	}
	if len(loop.Entrances) == 0 {
		return []Site{site}
	}
	// An optimiser can make the same code of a caller's loop that goes round on the copy's verdict.
	site.Approximate = !footprint.Unoptimised || !loop.Sure
	var sites []Site
	for _, entrance := range entrancesOfEveryRound(footprint, paths) {
		moved := site
		moved.Address, moved.Guard = entrance.Address, entrance.Guard
		moved.Func, moved.Inline = functionAt(c.file, entrance.Address), site.Inline.Before(entrance.Address)
		sites = append(sites, moved)
	}
	return sites
}

// entrancesOfEveryRound returns the ways into a copy's own loop, of which an unrolled caller has several copies.
func entrancesOfEveryRound(footprint *debuginfo.Footprint, paths *flow.Paths) (entrances []flow.Entrance) {
	starts, _ := footprint.Starts() // the first is there even if the others cannot be read
	for _, start := range starts {
		if loop := paths.OwnLoop(start, footprint.Holds); loop != nil {
			entrances = append(entrances, loop.Entrances...)
		}
	}
	sorting.Sort(entrances, func(a, b flow.Entrance) int { return cmp.Compare(a.Address, b.Address) })
	return slices.CompactFunc(entrances, func(a, b flow.Entrance) bool { return a.Address == b.Address })
}

// lineIsExact judges one of the places where a line starts.
func (c *exactnessChecker) lineIsExact(site *Site, line int) bool {
	footprint, err := c.data.LineFootprint(site.Address, line)
	switch {
	case err != nil || footprint == nil:
		return false
	case footprint.Unoptimised:
		return true
	}
	paths := c.pathsOf(site.Func)
	return paths != nil && survivesOptimiser(site.Address, footprint, paths)
}

// survivesOptimiser reports whether optimised code is still reached exactly once for each pass through its source.
//
// It must lie on every path through its function, and in no loop. A loop may have been unrolled or vectorised.
// A path around the code may be one on which the compiler knew that the code would do nothing, and skipped it.
// What is left to rule out is that a branch or a loop around the code has disappeared.
func survivesOptimiser(start elfsym.Address, footprint *debuginfo.Footprint, paths *flow.Paths) bool {
	if !paths.Once(start) {
		return false
	}
	calls := paths.Calls(footprint.Holds)
	evidence, err := footprint.Evidence(calls)
	switch {
	case err != nil || evidence.Rewritten:
		return false
	case slices.ContainsFunc(calls, paths.Once):
		// A call is never made on speculation, or added up with another. Only gcc's marks show all unrolling, though.
		return evidence.Marked || !evidence.MayHideLoop
	}
	// Code without any effect is shared between calls, or dropped, and leaves no sign of that.
	hasEffect := slices.ContainsFunc(paths.Stores(footprint.Holds), paths.Once)
	// A mark at the end of a branch has the address of the place where the branches join.
	return hasEffect && evidence.Marked && !evidence.MayHideLoop && !paths.Joins(start) && !paths.Selects()
}
