package pack

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/place"
)

// A site pays at every hit for the unused slots of its event, and each event
// costs the run about 100 ms. These sizes, in bytes, are the compromise.
const (
	smallRecord  = 96
	mediumRecord = 512
)

const (
	// maxFixedBytes and maxSlots leave room under the kernel's limits for the site id, the name and a filter.
	maxFixedBytes = 2900
	maxSlots      = 112
	// maxKernelFilters bounds the events that exist only to filter. Other sites are filtered by the reader.
	maxKernelFilters = 3
)

// shape is the slots of an event.
type shape struct {
	words, strings int
	// blocks are sizes in bytes.
	blocks []int
	comm   bool
}

func (s shape) bytes() int {
	total := 8*s.words + 4*s.strings
	for _, size := range s.blocks {
		total += size
	}
	return total
}

func (s shape) sizeClass() int {
	switch size := s.bytes(); {
	case size <= smallRecord:
		return 0
	case size <= mediumRecord:
		return 1
	}
	return 2
}

// union returns the least shape that holds both.
func (s shape) union(other shape) shape {
	blocks := slices.Clone(s.blocks)
	for i, size := range other.blocks {
		if i == len(blocks) {
			blocks = append(blocks, 0)
		}
		blocks[i] = max(blocks[i], size)
	}
	return shape{words: max(s.words, other.words), strings: max(s.strings, other.strings), blocks: blocks, comm: s.comm || other.comm}
}

func (s shape) slots() int { return s.words + s.strings + len(s.blocks) }

func (s shape) fits() bool { return s.bytes() <= maxFixedBytes && s.slots() <= maxSlots }

// class is the spots that share an event.
type class struct {
	classKey
	shape shape
	spots []*spot
}

type classKey struct {
	kernelReturn, stacks bool
	// throws sets apart the probes that copy the stack at a throw, so that no other pays for their slots.
	throws bool
	// approximate sets apart, in a script, the probes whose hits are not known to equal calls.
	approximate         bool
	size                int
	filter, filterTypes string
}

func (c *class) prefix() string {
	prefix := "probe"
	if c.kernelReturn {
		prefix = "return"
	}
	if c.approximate { // the event's name is the only word in a script's rows that can say so
		return "approximate_" + prefix
	}
	return prefix
}

func classify(spots []*spot, opts Options) []*class {
	var classes []*class
	filtered := 0
	open := map[classKey]*class{}
	for _, s := range spots {
		own := s.shape()
		key := classKey{kernelReturn: s.members[0].KernelReturn, stacks: s.showsStack, size: own.sizeClass()}
		key.throws = s.members[0].Role == model.RoleThrow && len(own.blocks) > 0
		key.approximate = !opts.Host.Known() && slices.ContainsFunc(s.members, (*place.Probe).IsApproximate)
		if s.filter != nil {
			withFilter := key
			withFilter.filter, withFilter.filterTypes = s.filter.Expr, s.filterTypes()
			// A filter on the kernel's own fields has no twin in the reader.
			if open[withFilter] != nil || filtered < maxKernelFilters || s.members[0].Values.Filter == nil {
				key = withFilter
			}
		}
		c := open[key]
		if c == nil || opts.Unshared || !c.shape.union(own).fits() {
			c = &class{classKey: key}
			classes, open[key] = append(classes, c), c
			if key.filter != "" {
				filtered++
			}
		}
		c.shape, c.spots = c.shape.union(own), append(c.spots, s)
	}
	return classes
}

func (s *spot) filterTypes() string {
	var types strings.Builder
	for _, field := range s.filter.Fields {
		types.WriteString(field.Type + " ")
	}
	return types.String()
}
