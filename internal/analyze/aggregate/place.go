package aggregate

import (
	"slices"
	"strconv"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

// This file finds the path of an event in a [Tree].

// tooDeepStatus is why a tree keeps only the inner frames of a stack.
var tooDeepStatus = model.StackStatus("deeper than " + strconv.Itoa(MaxTreeDepth) + " frames")

// CutFrame names the frame that stands for the missing callers of a stack.
func CutFrame(status model.StackStatus) string { return "[incomplete stack: " + string(status) + "]" }

// situation is all that the path of an event depends on.
type situation struct {
	fn     int
	stack  *model.Stack
	caller string
	// key is the node that the path starts under.
	key nodeID
	// The rest is about the traced call around the event. outer is root if there is none.
	outer      nodeID
	outerFn    int
	outerStack *model.Stack
	// tailCall says that the event has taken over that call's frame, and sameCaller that it has its return address.
	tailCall, sameCaller bool
}

// placement is where the events of one situation go.
type placement struct {
	node                nodeID
	overflowed, tooDeep bool
}

// route is the way from a node down to an event, without the event's own frame.
type route struct {
	from nodeID
	// cut says why frames are missing between that node and these, which are innermost first.
	cut    model.StackStatus
	frames []model.Frame
}

// place finds the node of a hit or an entry.
func (t *Tree) place(hit *model.Hit, within *calls.Call) position {
	key, fits := t.keyNode(hit)
	if !fits {
		t.totals.Overflowed++
		return position{node: t.paths.overflow(t.names.Funcs[hit.Probe.Func])}
	}
	s := situation{fn: hit.Probe.Func, stack: hit.Stack, caller: hit.Caller.Func, key: key}
	// A call with another key is in another part of the tree.
	if within != nil && t.open[within.ID].key == key && !t.funcs[s.fn].Approximate {
		entry := &within.Entry
		s.outer, s.outerFn, s.outerStack = t.open[within.ID].node, entry.Probe.Func, entry.Stack
		s.tailCall = hit.Probe.Role == model.RoleEntry && hit.Probe.SP != "" && hit.Position == entry.Position
		s.sameCaller = hit.Caller.Address == entry.Caller.Address
	}
	placed := t.placementOf(s)
	if placed.overflowed {
		t.totals.Overflowed++
	}
	if placed.tooDeep {
		t.totals.TooDeep++
	}
	return position{node: placed.node, key: key}
}

func (t *Tree) placementOf(s situation) placement {
	if s.stack == nil { // the route is too short to be worth remembering
		return t.follow(t.routeTo(s), t.ownLabel(s))
	}
	placed, known := t.placed.Get(s)
	if !known {
		placed = t.follow(t.routeTo(s), t.ownLabel(s))
		t.placed.Put(s, placed, s.stack.Size()+s.outerStack.Size())
	}
	return placed
}

// ownLabel returns the event's function, at the place in the source that its stack gives.
func (t *Tree) ownLabel(s situation) Label {
	frame := model.Frame{Path: t.funcs[s.fn].Path}
	if frames := s.stack.Frames(); len(frames) > 0 {
		frame = frames[0]
	}
	return t.funcLabel(s.fn, frame)
}

func (t *Tree) funcLabel(fn int, frame model.Frame) Label {
	label := t.names.Label(frame)
	label.Name = t.names.Funcs[fn]
	return label
}

// callersIn returns the frames above what was hit. At a line or a USDT probe, the first is the function that holds it.
func (t *Tree) callersIn(stack *model.Stack, fn int) []model.Frame {
	frames := stack.Frames()
	if len(frames) > 0 && frames[0].Func == t.funcs[fn].Name {
		return frames[1:]
	}
	return frames
}

// callerAlone returns the direct caller as a list of frames, which is empty if it is not known.
func (s situation) callerAlone() []model.Frame {
	if s.caller == "" {
		return nil
	}
	return []model.Frame{{Func: s.caller}}
}

func (t *Tree) routeTo(s situation) route {
	if s.outer != root {
		return t.routeWithin(s)
	}
	r := route{from: s.key, cut: s.stack.Status(), frames: t.callersIn(s.stack, s.fn)}
	if t.funcs[s.fn].Approximate {
		r.from = t.paths.child(s.key, t.paths.intern(Label{Name: ApproximateFrame}))
	}
	if s.stack == nil && t.hasStacks {
		r.cut = model.StackAbsent
	}
	if len(r.frames) == 0 {
		r.frames = s.callerAlone()
	}
	return r
}

// routeWithin starts at the traced call around an event. Stacks cannot replace that call, as it may have left its
// frame by a tail call.
func (t *Tree) routeWithin(s situation) route {
	r := route{from: s.outer}
	if s.tailCall {
		return r
	}
	outerName := t.funcs[s.outerFn].Name
	isOuter := func(frame model.Frame) bool { return frame.Func == outerName && !frame.Inlined }
	callers := t.callersIn(s.stack, s.fn)
	inside, whole := t.framesInside(s)
	last := len(inside) - 1
	nearest := slices.IndexFunc(callers, isOuter)
	switch {
	case whole && last >= 0 && isOuter(inside[last]):
		r.from, r.frames = t.atCallSite(s, inside[last]), inside[:last]
	case whole:
		r.frames = inside
	case nearest >= 0:
		r.from, r.frames = t.atCallSite(s, callers[nearest]), callers[:nearest]
	case s.caller == outerName || s.sameCaller && s.caller != "":
	case s.stack.Status() != model.StackWhole && s.stack.Status() != model.StackUnchecked:
		r.cut, r.frames = s.stack.Status(), callers
	case !s.sameCaller:
		r.frames = s.callerAlone()
	}
	return r
}

// framesInside returns the callers of a stack that are not also those of the call around it.
// It reports false unless both stacks are whole, and agree.
func (t *Tree) framesInside(s situation) (frames []model.Frame, ok bool) {
	stack, outer := s.stack, s.outerStack
	if stack == nil || outer == nil || stack.Status() != model.StackWhole || outer.Status() != model.StackWhole {
		return nil, false
	}
	callers, shared := t.callersIn(stack, s.fn), t.callersIn(outer, s.outerFn)
	own := len(callers) - len(shared)
	if own < 0 || !slices.Equal(callers[own:], shared) {
		return nil, false
	}
	return callers[:own], true
}

// atCallSite returns the node of the call around an event, at the line that it has come to since its entry.
func (t *Tree) atCallSite(s situation, frame model.Frame) nodeID {
	if at, fits := t.paths.descend(t.paths.nodes[s.outer].parent, t.funcLabel(s.outerFn, frame)); fits {
		return at
	}
	return s.outer
}

// follow adds the nodes of a route, and then the event's own.
func (t *Tree) follow(r route, own Label) placement {
	var placed placement
	levels := len(r.frames) + 1
	if r.cut != model.StackWhole {
		levels++
	}
	if room := MaxTreeDepth - t.paths.nodes[r.from].Depth; levels > room {
		placed.tooDeep = true
		if r.cut != model.StackWhole || len(r.frames) > 0 {
			const cutAndOwn = 2
			r.cut, r.frames = tooDeepStatus, r.frames[:max(room-cutAndOwn, 0)]
		}
	}

	at, fits := r.from, true
	if r.cut != model.StackWhole {
		at, fits = t.paths.descend(at, t.names.Label(model.Frame{Func: CutFrame(r.cut)}))
	}
	for i := len(r.frames) - 1; i >= 0 && fits; i-- {
		at, fits = t.paths.descend(at, t.names.Label(r.frames[i]))
	}
	if fits {
		at, fits = t.paths.descend(at, own)
	}
	if !fits {
		at = t.paths.overflow(own.Name)
	}
	placed.node, placed.overflowed = at, !fits
	return placed
}
