package heap

import "github.com/uprobe/uprobe/internal/model"

// MaxStackBytes bounds the stacks that a ledger keeps. Blocks from further ones share the stack [OtherStacks].
const MaxStackBytes = 64 << 20

// OtherStacks is the status of the one stack, without frames, that stands for those which found no room.
const OtherStacks model.StackStatus = "too many different stacks"

// originBytes is what an origin takes besides its frames.
const originBytes = 128

// An origin is a stack from which blocks were allocated.
type origin struct {
	stack *model.Stack
	// users counts the blocks that have it.
	users int
}

func (o *origin) size() int { return originBytes + o.stack.Size() }

// origins keeps the stacks of the blocks that are held, and while there is room those that may come again.
type origins struct {
	byStack map[*model.Stack]*origin
	other   *origin
	// bytes is the size of them all, and unused that of those without a user.
	bytes, unused, maxBytes int
}

func newOrigins() origins {
	return origins{
		byStack: map[*model.Stack]*origin{}, maxBytes: MaxStackBytes,
		other: &origin{stack: model.NewStack(nil, OtherStacks), users: 1},
	}
}

func (all *origins) of(stack *model.Stack) *origin {
	if known := all.byStack[stack]; known != nil {
		return known
	}
	const worthSweeping = 8 // a sweep must free this fraction, or every new stack would cost one
	if all.bytes >= all.maxBytes && all.unused > all.maxBytes/worthSweeping {
		all.sweep()
	}
	if all.bytes >= all.maxBytes {
		return all.other
	}
	made := &origin{stack: stack}
	all.byStack[stack] = made
	all.bytes += made.size()
	all.unused += made.size()
	return made
}

func (all *origins) sweep() {
	for stack, o := range all.byStack {
		if o.users == 0 {
			delete(all.byStack, stack)
		}
	}
	all.bytes -= all.unused
	all.unused = 0
}

func (all *origins) retain(o *origin) {
	if o.users == 0 {
		all.unused -= o.size()
	}
	o.users++
}

// release does nothing for nil.
func (all *origins) release(o *origin) {
	if o == nil {
		return
	}
	o.users--
	if o.users == 0 {
		all.unused += o.size()
	}
}
