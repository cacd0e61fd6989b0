package why

import (
	"cmp"
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/sorting"
)

// gatherFraction says how much of the slow calls' time makes a function worth naming: one part in so many.
const gatherFraction = 10

// A Gathered share may stand for several on CPU. Its Stack is then that of the caller which they have in common,
// or nil if they have none. It has no count of Calls, as theirs overlap.
type Gathered struct {
	Share
	// Places counts them, and is 0 for a share that is as it was.
	Places int
}

// Gather returns the causes for a page that has room for so many, the largest first. Real code spreads its time over
// hundreds of stacks. So if there are too many, the small ones on CPU go to the innermost caller that they make large.
func Gather(causes []Share, room int) []Gathered {
	g := gatherer{least: sumOf(causes).Time / gatherFraction}
	var small []Share
	for _, share := range causes {
		if len(causes) > room && share.Samples > 0 && share.Time < g.least {
			small = append(small, share)
		} else {
			g.found = append(g.found, Gathered{Share: share})
		}
	}
	g.add(g.inFunctions(g.under(small, 0)), nil)
	sorting.Stable(g.found, func(a, b Gathered) int { return cmp.Compare(b.Time, a.Time) })
	return g.found
}

type gatherer struct {
	least time.Duration
	found []Gathered
}

// under takes shares that have so many of their outermost frames in common, and returns those that stay too small.
func (g *gatherer) under(shares []Share, common int) (left []Share) {
	type callee struct {
		name   string
		status model.StackStatus
	}
	var inOrder []callee
	byCallee := map[callee][]Share{}
	for _, share := range shares {
		frames := share.Stack.Frames()
		if len(frames) <= common {
			left = append(left, share)
			continue
		}
		key := callee{frames[len(frames)-1-common].String(), share.Stack.Status()}
		if byCallee[key] == nil {
			inOrder = append(inOrder, key)
		}
		byCallee[key] = append(byCallee[key], share)
	}
	for _, key := range inOrder {
		inner := g.under(byCallee[key], common+1)
		if len(inner) == 0 || sumOf(inner).Time < g.least {
			left = append(left, inner...)
		} else {
			g.add(inner, outermost(inner[0].Stack, common+1))
		}
	}
	return left
}

// inFunctions gathers shares by a function anywhere in their stacks, and returns those that stay too small.
// Stacks that were cut short have no outermost frames in common, even if they are of the same work.
func (g *gatherer) inFunctions(shares []Share) (left []Share) {
	for {
		function, found := g.narrowest(shares)
		if !found {
			return shares
		}
		var inside, outside []Share
		for _, share := range shares {
			if slices.ContainsFunc(share.Stack.Frames(), func(frame model.Frame) bool { return frame.String() == function.String() }) {
				inside = append(inside, share)
			} else {
				outside = append(outside, share)
			}
		}
		function.Line = 0
		g.add(inside, model.NewStack([]model.Frame{function}, model.StackWhole))
		shares = outside
	}
}

// narrowest returns the function with the least time that is still worth naming, and of equals the innermost.
func (g *gatherer) narrowest(shares []Share) (function model.Frame, found bool) {
	var inOrder []model.Frame
	spent := map[string]time.Duration{}
	for _, share := range shares {
		counted := map[string]bool{} // a function may call itself
		for _, frame := range share.Stack.Frames() {
			name := frame.String()
			if _, known := spent[name]; !known {
				inOrder = append(inOrder, frame)
			}
			if !counted[name] {
				counted[name] = true
				spent[name] += share.Time
			}
		}
	}
	for _, frame := range inOrder {
		if own := spent[frame.String()]; own >= g.least && (!found || own < spent[function.String()]) {
			function, found = frame, true
		}
	}
	return function, found
}

// outermost returns so many frames, without their lines, which differ among the stacks that share them.
func outermost(stack *model.Stack, count int) *model.Stack {
	frames := slices.Clone(stack.Frames()[len(stack.Frames())-count:])
	for i := range frames {
		frames[i].Line = 0
	}
	return model.NewStack(frames, stack.Status())
}

func (g *gatherer) add(shares []Share, caller *model.Stack) {
	if len(shares) <= 1 {
		for _, share := range shares {
			g.found = append(g.found, Gathered{Share: share})
		}
		return
	}
	sum := sumOf(shares)
	sum.Stack = caller
	g.found = append(g.found, Gathered{sum, len(shares)})
}

func sumOf(shares []Share) (sum Share) {
	for _, share := range shares {
		sum.Time += share.Time
		sum.Samples += share.Samples
	}
	return sum
}
