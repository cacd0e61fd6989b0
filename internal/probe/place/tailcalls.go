package place

import (
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// A function that ends in a tail jump has not returned: its call lasts until some other function's ret goes back
// to its caller. So the exits of every function that such jumps can reach are probed too, once each,
// whichever traced functions lead there. At run time the stack position tells whose call a ret ends.

// body is a function through which a traced call may run to its end.
type body struct {
	// site is the traced site, or one made up for a function that is only jumped to.
	site *target.Site
	// calls are the traced sites that start here.
	calls []*tracedCall
	// exits are known once opened is set.
	exits  []bodyExit
	opened bool
	// entered says that a jump may land at the start, and shared that one may land in the middle.
	entered, shared bool
	// next are the bodies that its jumps are known to reach.
	next []*body
	// reads are the numbers of the shared reads that its returns make.
	reads []int
}

type bodyExit struct {
	flow.Exit
	// jump is nil for a return.
	jump *Jump
}

type bodyKey struct {
	file  *target.File
	start elfsym.Address
}

// tracedCall is the probes that were placed for one site whose return is wanted.
type tracedCall struct {
	site   *target.Site
	probes []Probe
}

// kernelReturn returns the call's kernel return probe, or nil if it has none.
func (c *tracedCall) kernelReturn() *Probe {
	if i := slices.IndexFunc(c.probes, func(p Probe) bool { return p.KernelReturn }); i >= 0 {
		return &c.probes[i]
	}
	return nil
}

// kernelReturn returns the first kernel return probe of the calls that start at the body, or nil.
func (b *body) kernelReturn() *Probe {
	for _, call := range b.calls {
		if probe := call.kernelReturn(); probe != nil {
			return probe
		}
	}
	return nil
}

// onlyJumpsTo reports a body that is one jump, as are malloc and realloc in musl. A function must start where it
// leads, even if the file has neither a symbol nor a frame description for that.
func (b *body) onlyJumpsTo(address elfsym.Address) bool {
	const longest = 9 // an x86 jump after endbr64
	size := b.site.Func.Size
	return 0 < size && size <= longest && len(b.exits) == 1 && b.exits[0].Guard == nil && b.exits[0].To.Address == address
}

// tailGraph finds the bodies that a run's tail jumps reach.
type tailGraph struct {
	placer *Placer
	bodies map[bodyKey]*body
	// order lists the bodies as they were found, so that the outcome does not depend on a map's order.
	order []*body
	// pending are the bodies whose jumps are still to be followed.
	pending []*body
	// room is how many more instructions may be probed.
	room int
	// guessed marks the files whose jumps through pointers have been dealt with.
	guessed map[*target.File]bool
}

// FollowTailCalls takes the probes of all of a run's sites, and adds those that follow each call to its real return.
// A call that goes where they cannot follow is untimed.
func (p *Placer) FollowTailCalls(probes []Probe) []Probe {
	if !p.opts.Decoded {
		return probes
	}
	g := &tailGraph{
		placer: p, room: MaxProbes - len(probes),
		bodies: map[bodyKey]*body{}, guessed: map[*target.File]bool{},
	}
	calls := groupBySite(probes)
	for _, call := range calls {
		g.addTraced(call)
	}
	for _, b := range g.order {
		if slices.ContainsFunc(b.calls, needsFollowing) {
			g.open(b)
		}
	}
	for len(g.pending) > 0 {
		b := g.pending[0]
		g.pending = g.pending[1:]
		g.followJumps(b)
	}
	return g.probes(calls)
}

// groupBySite relies on each site's probes being next to each other.
func groupBySite(probes []Probe) (calls []*tracedCall) {
	for start, end := 0, 0; start < len(probes); start = end {
		for end < len(probes) && probes[end].Site == probes[start].Site {
			end++
		}
		calls = append(calls, &tracedCall{site: probes[start].Site, probes: slices.Clone(probes[start:end])})
	}
	return calls
}

// needsFollowing reports whether a call can end elsewhere than at its function's own exits, or other calls end there.
func needsFollowing(call *tracedCall) bool {
	return slices.ContainsFunc(call.probes, func(p Probe) bool { return p.Tail || p.sharedExit })
}

func (g *tailGraph) addTraced(call *tracedCall) {
	wantsReturn := func(p Probe) bool { return p.Role != model.RoleHit && p.Role != model.RoleLoop }
	if !slices.ContainsFunc(call.probes, wantsReturn) {
		return
	}
	b := g.bodyOf(call.site)
	b.calls = append(b.calls, call)
}

func (g *tailGraph) bodyOf(site *target.Site) *body {
	key := bodyKey{site.File, site.Func.Address}
	b := g.bodies[key]
	if b == nil {
		b = &body{site: site}
		g.bodies[key] = b
		g.order = append(g.order, b)
	}
	return b
}

// open finds a body's exits, and reports whether they can all be probed.
func (g *tailGraph) open(b *body) bool {
	if b.opened {
		return true
	}
	w, err := g.placer.work(b.site)
	if err != nil {
		return false
	}
	exits, err := w.program.Exits(b.site.Func)
	if err != nil {
		return false
	}
	exits = slices.DeleteFunc(exits, func(e flow.Exit) bool { return e.Loop })
	if len(b.calls) == 0 || b.calls[0].kernelReturn() != nil { // else they are counted already
		if len(exits) >= g.room {
			g.placer.note("Following tail calls any further would take more than %d probes, "+
				"so some calls may be untimed.", MaxProbes)
			return false
		}
		g.room -= len(exits) + 1 // its start may be probed too
	}
	for _, exit := range exits {
		b.exits = append(b.exits, bodyExit{Exit: exit})
		b.shared = b.shared || exit.Shared
	}
	b.opened = true
	g.pending = append(g.pending, b)
	return true
}

// reach follows a jump from one body to an address. It returns nil if calls cannot be followed there.
func (g *tailGraph) reach(from *body, file *target.File, address elfsym.Address) *body {
	to := g.bodies[bodyKey{file, address}]
	if to == nil {
		site, ok := file.SiteHolding(address)
		if !ok && file == from.site.File && from.onlyJumpsTo(address) {
			site, ok = file.SiteStarting(address)
		}
		if !ok {
			return nil
		}
		to = g.bodyOf(site)
	}
	// A goroutine's frames are known by their distance from its stack's top, and others by their address.
	if hasGoroutine(from.site) != hasGoroutine(to.site) {
		return nil
	}
	atStart := address == to.site.Func.Address
	// The return probe of a traced function already sees the end of whatever that jumps to.
	hasReturnProbe := atStart && to.kernelReturn() != nil
	if !hasReturnProbe && !g.open(to) {
		return nil
	}
	if atStart {
		to.entered = true
	} else {
		to.shared = true
	}
	return to
}

func hasGoroutine(site *target.Site) bool {
	program, err := site.File.Code()
	return err == nil && program.HasGoroutine(site.Func)
}

func (g *tailGraph) followJumps(b *body) {
	for i := range b.exits {
		exit := &b.exits[i]
		switch {
		case !exit.Tail:
		case g.placer.opts.NoTailCalls && exit.To.Address != b.site.Func.Address: // a jump to itself needs no more probes
			exit.jump = &Jump{}
		case exit.To.Address != 0:
			exit.jump = g.followDirect(b, exit.To.Address)
		case exit.To.Slot != 0:
			exit.jump = g.followSlot(b, exit.Exit)
		case exit.To.Pointer != nil:
			exit.jump = &Jump{Target: exit.To.Pointer}
			g.guessPointers(b)
		default:
			exit.jump = &Jump{}
		}
		if exit.jump != nil {
			exit.jump.Pushed = exit.Pushed
		}
	}
}

func (g *tailGraph) followDirect(from *body, address elfsym.Address) *Jump {
	to := g.reach(from, from.site.File, address)
	if to == nil {
		return &Jump{}
	}
	from.next = append(from.next, to)
	return &Jump{To: to.site.Func.Address, Middle: address != to.site.Func.Address}
}

// followSlot follows a jump through the PLT to every function that the loader may bind there.
// The probe reads the slot, so a choice that was not foreseen makes the call untimed.
func (g *tailGraph) followSlot(from *body, exit flow.Exit) *Jump {
	w, err := g.placer.work(from.site)
	if err != nil {
		return &Jump{}
	}
	slot := w.readAt(exit.To.Slot, exit.Address)
	jump := &Jump{Target: &slot}
	binding := w.program.Binding(exit.To.Slot)
	file := from.site.File
	var choices []target.CodeAddress
	for _, address := range binding.Candidates {
		choices = append(choices, target.CodeAddress{File: file, Address: address})
	}
	if binding.Symbol != "" && g.placer.opts.Linker != nil {
		choices = append(choices, g.placer.opts.Linker.Definitions(file, binding.Symbol)...)
	}
	followed := 0
	for _, choice := range choices {
		to := g.reach(from, choice.File, choice.Address)
		if to == nil || to.site.Func.Address != choice.Address {
			continue
		}
		followed++
		from.next = append(from.next, to)
		if choice.File != file {
			jump.Abroad = append(jump.Abroad, choice.Address)
		}
	}
	if followed > 0 && followed == len(choices) {
		jump.Unbound = binding.Unbound
	}
	if binding.Symbol == "" && binding.Unbound == 0 { // a variable, which may hold any function
		g.guessPointers(from)
	}
	return jump
}

// guessPointers prepares for a file's jumps through pointers, whose targets show only at run time.
// The traced functions are ready at no cost. Those in the file's tables are added only where that at
// most doubles the functions that are probed, as each then traps whenever it returns, to any caller.
func (g *tailGraph) guessPointers(from *body) {
	file := from.site.File
	if g.guessed[file] {
		return
	}
	g.guessed[file] = true
	traced := 0
	for _, b := range g.order {
		if b.site.File == file && len(b.calls) > 0 {
			traced++
			g.reach(b, file, b.site.Func.Address)
		}
	}
	program, err := file.Code()
	if err != nil || traced < minTracedToGuess {
		return
	}
	others := slices.DeleteFunc(program.PointedTo(), func(start elfsym.Address) bool {
		known := g.bodies[bodyKey{file, start}]
		return known != nil && len(known.calls) > 0
	})
	if len(others) > traced {
		return
	}
	for _, start := range others {
		g.reach(from, file, start)
	}
}

// minTracedToGuess spares a run of a few functions the search of a file's data, which would seldom find so few.
const minTracedToGuess = 8
