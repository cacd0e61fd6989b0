package why

import (
	"cmp"
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/model"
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
func (f *Finding) Gather(room int) []Gathered {
	g := gatherer{least: f.Split.Sum() / gatherFraction}
	var small []Share
	for _, share := range f.Causes {
		if len(f.Causes) > room && share.Samples > 0 && share.Time < g.least {
			small = append(small, share)
		} else {
			g.found = append(g.found, Gathered{Share: share})
		}
	}
	g.add(g.under(small, 0), 0)
	slices.SortStableFunc(g.found, func(a, b Gathered) int { return cmp.Compare(b.Time, a.Time) })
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
		if sumOf(inner).Time < g.least {
			left = append(left, inner...)
		} else {
			g.add(inner, common+1)
		}
	}
	return left
}

func (g *gatherer) add(shares []Share, common int) {
	if len(shares) <= 1 {
		for _, share := range shares {
			g.found = append(g.found, Gathered{Share: share})
		}
		return
	}
	sum := sumOf(shares)
	if common > 0 {
		first := shares[0].Stack
		frames := slices.Clone(first.Frames()[len(first.Frames())-common:])
		for i := range frames {
			frames[i].Line = 0 // they differ
		}
		sum.Stack = model.NewStack(frames, first.Status())
	}
	g.found = append(g.found, Gathered{sum, len(shares)})
}

func sumOf(shares []Share) (sum Share) {
	for _, share := range shares {
		sum.Time += share.Time
		sum.Samples += share.Samples
	}
	return sum
}
