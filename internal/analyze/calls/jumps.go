package calls

import "github.com/uprobe/uprobe/internal/model"

// A function that ends in a tail jump hands its frame to another, which returns to the first one's caller.
// The calls that share a frame in this way form a chain: they have one position, and one ret ends them all.

// Decoder knows more of a hit at a ret or jump than the hit says. It is asked while the hit is being handled.
type Decoder interface {
	// Landing works out where the thread goes from a jump.
	Landing(*model.Hit) model.Landing
	// ReadAs turns the hit into the end of one call, which the probe with the index result describes.
	ReadAs(hit *model.Hit, result int)
}

// sameReturn reports whether a hit may be in the frame of a call, going by their return addresses.
// If it is not, the call was unwound and the hit is in a later one that happens to have its position.
func sameReturn(c *Call, hit *model.Hit) bool {
	atEntry, now := c.Entry.ReturnAddress&model.AddressMask, hit.ReturnAddress&model.AddressMask
	unknown := atEntry == 0 || now == 0
	// A kernel return probe further along the chain, or further back, swaps the address for its trampoline.
	return unknown || atEntry == now || mayBeTrampoline(atEntry) || mayBeTrampoline(now)
}

func mayBeTrampoline(address uint64) bool { return model.StartsPage(address) }

// runs reports whether the call is known to be running the code that a hit is in.
func (c *Call) runs(hit *model.Hit) bool {
	if !c.landing.Followed {
		return c.Entry.Body == hit.Body && c.Entry.Probe.Result != 0
	}
	return (c.landing.Body == hit.Body || c.landing.Body == 0) && sameReturn(c, hit)
}

// continues reports whether an entry at the position of an open call is that call's tail call,
// rather than a new call after it was unwound.
func (p *Pairer) continues(open *Call, entry *model.Hit) bool {
	switch {
	case entry.Probe.Role == model.RoleStart && open.Entry.Probe.Role == model.RoleEntry && open.Entry.Body == entry.Body:
		return true // one function, traced both whole and by its return alone
	case entry.Probe.Role == model.RoleStart && open.Entry.Time == entry.Time && open.Entry.Body == entry.Body:
		return true // one return, at the ends of several spans
	case open.kernelReturn:
		return p.jumpedFrom(open, entry)
	case !open.landing.Followed:
		return false
	case open.landing.AtEntry && open.runs(entry):
		return true
	}
	// The call went on through a function whose return probe is pending, and whose jumps are not probed.
	return mayBeTrampoline(entry.ReturnAddress) && entry.ReturnAddress != open.Entry.ReturnAddress
}

// chainEnd returns the innermost call of the chain whose frame a ret or jump leaves, or nil.
// It leaves that call on top of the thread's stack.
func (p *Pairer) chainEnd(t *thread, hit *model.Hit) (*Call, error) {
	found, err := p.surface(t, hit, func(c *Call) bool { return c.runs(hit) })
	if !found || err != nil || t.top().kernelReturn { // its return probe has yet to fire
		return nil, err
	}
	return t.top(), nil
}

// endChain takes each call of a chain off the stack, innermost first, and has end deal with it.
// It stops at a call that a kernel return probe will end.
func (p *Pairer) endChain(t *thread, end func(*Call) error) error {
	position := t.top().Entry.Position
	for c := t.top(); c != nil && c.Entry.Position == position && c.Entry.Probe.Result != 0; c = t.top() {
		if err := end(t.pop()); err != nil {
			return err
		}
	}
	return nil
}

// ret ends the chain that returns at a [model.RoleRet] probe.
// Other callers reach such an instruction too, and then there is nothing to report.
func (p *Pairer) ret(t *thread, hit *model.Hit) error {
	own := hit.Probe.Result
	last, err := p.chainEnd(t, hit)
	switch {
	case err != nil:
		return err
	case last == nil && own != 0:
		p.readAs(hit, own)
		return p.unentered(t, hit)
	case last == nil:
		p.trapped(hit)
		return nil
	}
	return p.endChain(t, func(c *Call) error {
		p.readAs(hit, c.Entry.Probe.Result)
		return p.finish(t, c, hit)
	})
}

// jump notes where a chain goes on, or ends it as untimed if no probe will see it return from there.
func (p *Pairer) jump(t *thread, hit *model.Hit) error {
	last, err := p.chainEnd(t, hit)
	if last == nil || err != nil {
		return err
	}
	if landing := p.decoder.Landing(hit); landing.Followed {
		last.landing = landing
		return nil
	}
	return p.endChain(t, func(c *Call) error {
		if c.Entry.Probe.Role != model.RoleStart {
			c.lastedUntil(hit.Time)
			return p.end(c, Untimed)
		}
		p.readAs(hit, c.Entry.Probe.NoResult)
		return p.finish(t, c, hit)
	})
}

// readAs turns a hit into the end of one call of its chain, whose function then heads the hit's stack.
func (p *Pairer) readAs(hit *model.Hit, result int) {
	p.decoder.ReadAs(hit, result)
	frames := hit.Stack.Frames()
	function := &p.table.Funcs[hit.Probe.Func]
	if len(frames) == 0 || frames[0].Func == function.Name {
		return
	}
	p.frames = append(p.frames[:0], frames...)
	p.frames[0] = model.Frame{Address: frames[0].Address, Func: function.Name, Path: function.Path}
	hit.Stack = p.stacks.Intern(p.frames, hit.Stack.Status())
}
