package compile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/text/suggest"
)

const commVariable = "$comm"

// evaluate finds the type and the place of what an expression names.
func (c *compiler) evaluate(e *expr) (object, error) {
	switch e.op {
	case opName:
		return c.variable(e.text)
	case opKernel:
		return c.kernelOperand(e)
	case opNumber:
		return constant(e), nil
	case opTime:
		return object{}, syntaxf("%s is a time, which only duration or a time.Duration can be compared with", e.source)
	case opText:
		return object{}, syntaxf("%s is text, which only a filter can compare a value with", e.source)
	}
	o, err := c.evaluate(e.operand)
	if err != nil {
		// A Go global has its package before a dot.
		if e.op == opMember && c.isGo {
			if global, ok := c.global(e.source); ok {
				return global, nil
			}
		}
		return o, err
	}
	if o.typ.Reference {
		o, err = c.dereference(o, e.operand)
		if err != nil {
			return o, err
		}
	}
	switch e.op {
	case opMember:
		return c.selectMember(o, e)
	case opIndex:
		view, _ := c.view(o)
		return inEachLayout(view, func(o object) (object, error) { return c.index(o, e) })
	case opDeref:
		view, _ := c.view(o)
		if isOptional(view.typ) {
			return heldByOptional(view), nil
		}
		if view.length != nil || view.isVtable || view.typ.Kind != debuginfo.Pointer {
			view = o
		}
		return c.dereference(view, e.operand)
	case opLoad:
		return c.load(o, int64(e.number)), nil
	case opSelect:
		return c.selectType(o, e)
	case opLength:
		if length, ok := c.goLength(o); ok {
			return length, nil
		}
		return inEachLayout(c.contents(o), func(o object) (object, error) { return c.length(o, e) })
	}
	if view, ok := c.view(o); ok && (view.length != nil || view.owns) {
		o = view
	}
	return inEachLayout(o, func(o object) (object, error) { return c.convert(o, e.format, e.operand.source) })
}

func (c *compiler) length(o object, e *expr) (object, error) {
	seq, ok := asSequence(o)
	if !ok {
		return o, namef("%s is %s, which does not know its length", e.operand.source, o.typ.Name)
	}
	return seq.length, nil
}

func constant(e *expr) object {
	t := sized(debuginfo.Int, "u64", 8)
	t.Signed = e.negative
	if e.isFloat {
		t = sized(debuginfo.Float, "f64", 8)
	}
	return object{typ: t, at: debuginfo.Held(debuginfo.Operand{Add: int64(e.number)})}
}

func (c *compiler) untyped(at debuginfo.Location) object {
	return object{typ: c.wordType(), at: at, untyped: true}
}

// load is the kernel's +N(operand). A large N is taken for an address, to which operand adds an index that may be 0.
func (c *compiler) load(o object, displacement int64) object {
	const firstPage = 4096
	target := c.pointee(o, c.wordType())
	if address, ok := target.address(); ok {
		target.at = debuginfo.InMemory(address.Plus(displacement))
		if c.isStackOrFile(address) && address.Base == c.arch.SP && !fetch.WithinStack(displacement) {
			c.reads.distrust(address)
			target.absolute = true
		}
	}
	if displacement >= firstPage && o.untyped {
		target.through, target.absolute = o.through, true
	}
	target.untyped, target.inPlace, target.extent = true, true, 0
	return target
}

// kernelOperand evaluates a word of the kernel's own syntax: a register, $stack, $comm or an address.
func (c *compiler) kernelOperand(e *expr) (object, error) {
	const maxSlotDigits = 5
	sp, word := debuginfo.Register(c.arch.SP), int64(c.arch.WordSize)
	slot, isSlot := strings.CutPrefix(e.text, "$stack")
	switch {
	case e.text == "@":
		return c.load(c.untyped(debuginfo.Held(debuginfo.Operand{})), int64(e.number)), nil
	case e.text == "@+":
		offset, err := c.where.File.Offset(c.where.Address)
		address, ok := debuginfo.Static(c.where.File.ELF(), c.arch.IP, e.number, uint64(offset))
		if err != nil || !ok || c.arch.IP == "" {
			return nowhere(c.wordType(), debuginfo.Computed), err
		}
		return c.load(c.untyped(debuginfo.Held(address)), 0), nil
	case e.text == commVariable:
		return object{typ: c.textType(), at: debuginfo.Held(debuginfo.Register(commVariable)), unbounded: true}, nil
	case e.text == "$retval":
		return c.variable("ret")
	case isSlot && isDigits(slot) && len(slot) <= maxSlotDigits:
		n, _ := strconv.ParseInt(slot, 10, 64)
		o := c.load(c.untyped(debuginfo.Held(sp)), n*word)
		o.inPlace = false // a string in the slot is a pointer to one
		return o, nil
	case strings.HasPrefix(e.text, "$arg"):
		return c.variable(e.text[1:])
	case e.text[0] == '$' && e.text != "$stack":
		return object{}, syntaxf("there is no %s; the kernel's variables are $stack, $stackN and $comm", e.text)
	}
	name := c.arch.SP
	if e.text != "$stack" {
		r, ok := c.register(e.text[1:])
		if !ok {
			return object{}, namef("tracefs has no register %s on %s; arguments are in %s",
				e.text, c.arch.Name, cmp.Or(strings.Join(c.convention().Args, " "), "memory"))
		}
		name = r
	}
	o := c.untyped(debuginfo.Held(debuginfo.Register(name)))
	o.typed, o.next = true, c.goRegisterAfter(name)
	return o, nil
}

func (c *compiler) dereference(o object, source *expr) (object, error) {
	if o.untyped {
		return c.load(o, 0), nil
	}
	if o.typ.Kind == debuginfo.Array {
		return o.part(o.typ.Elem, 0), nil
	}
	if o.typ.Kind != debuginfo.Pointer {
		return o, namef("%s is %s, not a pointer", source.source, o.typ.Name)
	}
	t, err := o.typ.Target()
	if err == nil {
		t, err = t.Defined()
	}
	if err != nil {
		return o, err
	}
	if t.Kind == debuginfo.Void {
		return c.load(o, 0), nil
	}
	return c.pointee(o, t), nil
}

// throughPointer returns what o points to, or o if that is unknown.
func (c *compiler) throughPointer(o object) object {
	if target, err := c.dereference(o, &expr{}); err == nil && o.typ.Kind == debuginfo.Pointer && !target.untyped {
		return target
	}
	return o
}

// selectMember takes . and -> alike, as gdb does.
func (c *compiler) selectMember(o object, e *expr) (object, error) {
	return c.selectWithin(o, e, maxNesting)
}

// selectWithin also looks in what a smart pointer or an optional holds, through so many of them.
func (c *compiler) selectWithin(o object, e *expr, holders int) (object, error) {
	const maxPointers = 2
	for range maxPointers {
		o = c.throughPointer(o)
	}
	if o.typ.Kind == debuginfo.Opaque {
		return o, namef("the debug information does not describe %s, the type of %s", o.typ.Name, e.operand.source)
	}
	var names []string
	all := members(o)
	for _, m := range all {
		names = append(names, m.name)
		if m.name == e.text {
			return m.object, nil
		}
	}
	for _, m := range all { // Go promotes the fields of an embedded struct
		if embedded := c.throughPointer(m.object); c.isGo && strings.HasSuffix(embedded.typ.Name, "."+m.name) {
			if i := slices.IndexFunc(members(embedded), func(n namedObject) bool { return n.name == e.text }); i >= 0 {
				return members(embedded)[i].object, nil
			}
		}
	}
	view, hasView := c.view(o)
	if i := variantCalled(e.text, variantNames(view.typ)); i >= 0 {
		return selectVariant(view, i), nil
	}
	switch {
	case holders > 0 && (isOptional(view.typ) || hasView && view.owns):
		return c.selectWithin(heldByOptional(view), e, holders-1)
	case len(view.typ.Variants) > 0:
		names = variantNames(view.typ)
	}
	if len(names) == 0 {
		return o, namef("%s is %s, which has no members", e.operand.source, o.typ.Name)
	}
	return o, namef("%s has no member %s%s", o.typ.Name, e.text, nearestOrAll(e.text, names))
}

// nearestOrAll ends an error about a name with the names that are like it, or else with those that there are.
func nearestOrAll(name string, names []string) string {
	if hint := suggest.Hint(suggest.Nearest(name, slices.Values(names))); hint != "" {
		return hint
	}
	return "; it has " + strings.Join(names[:min(len(names), maxMembers)], ", ")
}

func (c *compiler) index(o object, e *expr) (object, error) {
	const maxIndex = 1 << 20
	i := int64(e.number)
	if i < -maxIndex || i > maxIndex {
		return o, syntaxf("the index in %s is over the limit of %d", e.source, maxIndex)
	}
	if o.typ.Kind == debuginfo.Array {
		if i < 0 || o.typ.Count > 1 && i >= o.typ.Count { // older C ends a struct with [0] or [1] for any length
			return o, namef("%s has %d elements, so %s is outside it", e.operand.source, o.typ.Count, e.source)
		}
		return o.part(o.typ.Elem, i*o.typ.Elem.Size), nil
	}
	if seq, ok := asSequence(o); ok {
		if i < 0 {
			return o, namef("the elements of %s count from 0, so %s is outside it", e.operand.source, e.source)
		}
		t := cmp.Or(seq.elem, sized(debuginfo.Char, "char", 1))
		element := c.pointee(seq.data, t).part(t, i*t.Size)
		element.within = append(element.within, bound{length: seq.length, index: uint64(i)})
		return element, nil
	}
	first, err := c.dereference(o, e.operand)
	if address, ok := first.address(); ok && err == nil {
		first.at = debuginfo.InMemory(address.Plus(i * first.typ.Size))
	}
	return first, err
}
