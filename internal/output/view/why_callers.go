package view

import (
	"slices"

	"github.com/uprobe/uprobe/internal/analyze/why"
	"github.com/uprobe/uprobe/internal/model"
)

// A span has no function at which to end its stacks, so they run out to the start of the thread.
// The text gives the frames that they all share once, rather than in every row.

// sharedCallers returns those frames, or none if the finding is not of a span or they would save nothing.
func (e *explanation) sharedCallers(found *why.Finding) (shared []model.Frame) {
	isItsSpan := func(probe model.Probe) bool { return probe.Span != nil && probe.Func == found.Func }
	if !slices.ContainsFunc(e.view.table.Probes, isItsSpan) {
		return nil
	}
	var stacks int
	for i := range found.Causes {
		stack := found.Causes[i].Stack
		if stack == nil || stack.Status() != model.StackWhole || why.IsGoRuntimeWork(stack) {
			continue
		}
		if stacks == 0 {
			shared = slices.Clone(stack.Frames())
		}
		stacks++
		shared = shared[len(shared)-countShared(shared, stack.Frames()):]
	}
	const leastStacks, leastFrames = 2, 3
	if stacks < leastStacks || len(shared) < leastFrames {
		return nil
	}
	for i := range shared {
		shared[i].Line = 0 // the stacks may differ in that
	}
	return shared
}

// countShared counts the outermost functions that two stacks have in common.
func countShared(a, b []model.Frame) (count int) {
	for count < min(len(a), len(b)) && a[len(a)-1-count].String() == b[len(b)-1-count].String() {
		count++
	}
	return count
}

// upTo ends a stack at the innermost of some callers, if it has them all.
func upTo(callers []model.Frame, stack *model.Stack) *model.Stack {
	frames := stack.Frames()
	if len(callers) == 0 || countShared(callers, frames) < len(callers) {
		return stack
	}
	return model.NewStack(frames[:len(frames)-len(callers)+1], stack.Status())
}
