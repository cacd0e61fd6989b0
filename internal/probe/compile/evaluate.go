package compile

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/text/suggest"
)

const commVariable = "$comm"

func (c *compiler) evaluate(e *expr) (object, error) {
	switch e.op {
	case opName:
		return c.variable(e.text)
	case opKernel:
		return c.kernelOperand(e)
	case opNumber:
		return constant(e), nil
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
		if o, err = c.dereference(o, e.operand); err != nil {
			return o, err
		}
	}
	switch e.op {
	case opMember:
		return c.selectMember(o, e)
	case opIndex:
		return c.index(o, e)
	case opDeref:
		return c.dereference(o, e.operand)
	case opLoad:
		return c.load(o, int64(e.number)), nil
	case opLength:
		if seq, ok := asSequence(c.throughPointer(o)); ok {
			return seq.length, nil
		}
		return o, namef("%s is %s, which does not know its length", e.operand.source, o.typ.Name)
	}
	return c.convert(o, e.format, e.operand.source)
}

func constant(e *expr) object {
	t := sized(debuginfo.Int, "u64", 8)
	if t.Signed = e.negative; e.isFloat {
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
		if c.positional(address) && address.Base == c.arch.SP && !fetch.WithinStack(displacement) {
			c.distrust(address)
			target.absolute = true
		}
	}
	if displacement >= firstPage && o.untyped {
		target.through, target.absolute = o.through, true
	}
	target.untyped, target.inPlace, target.extent = true, true, 0
	return target
}

func (c *compiler) kernelOperand(e *expr) (object, error) {
	sp, word := debuginfo.Register(c.arch.SP), int64(c.arch.WordSize)
	slot, isSlot := strings.CutPrefix(e.text, "$stack")
	switch {
	case e.text == "@":
		return c.load(c.untyped(debuginfo.Held(debuginfo.Operand{})), int64(e.number)), nil
	case e.text == "@+":
		offset, err := c.File.Offset(c.Address)
		address, ok := debuginfo.Static(c.File.ELF(), c.arch.IP, e.number, uint64(offset))
		if err != nil || !ok || c.arch.IP == "" {
			return nowhere(c.wordType(), debuginfo.Computed), err
		}
		return c.load(c.untyped(debuginfo.Held(address)), 0), nil
	case e.text == commVariable:
		return object{typ: c.textType(), at: debuginfo.Held(debuginfo.Register(commVariable)), unbounded: true}, nil
	case e.text == "$retval":
		return c.variable("ret")
	case isSlot && isDigits(slot) && len(slot) < 6:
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
			return object{}, namef("tracefs has no register %s on %s; arguments are in %s", e.text, c.arch.Name, cmp.Or(strings.Join(c.convention().Args, " "), "memory"))
		}
		name = r
	}
	o := c.untyped(debuginfo.Held(debuginfo.Register(name)))
	o.typed, o.next = true, c.goRegisterAfter(name)
	return o, nil
}

func (c *compiler) variable(name string) (object, error) {
	for _, n := range c.named {
		if n.name == name {
			return n.object, nil
		}
	}
	if c.atExit {
		return object{}, c.noSuchResult(name)
	}
	if c.scope != nil {
		for _, v := range c.scope.Locals {
			if strings.TrimPrefix(v.Name, "&") == name {
				return c.fromVariable(v).object, nil
			}
		}
	}
	if digits, ok := strings.CutPrefix(name, "arg"); ok && isDigits(digits) {
		return c.numberedArgument(digits)
	}
	if isResultName(name) {
		if c.showsResults {
			return object{}, syntaxf("--arg is read on entry, before there is a %s; leave it out, as results are read anyway, and give their type with --ret", name)
		}
		return object{}, syntaxf("--arg is read on entry, before there is a %s; replace it with --return or --ret TYPE", name)
	}
	if i := slices.IndexFunc(c.named, func(n namedObject) bool { return n.name == "this" }); i >= 0 {
		if member, err := c.selectMember(c.named[i].object, &expr{text: name, operand: &expr{}}); err == nil {
			return member, nil
		}
	}
	if global, ok := c.global(name); ok {
		return global, nil
	}
	if name == "comm" {
		return c.kernelOperand(&expr{text: commVariable})
	}
	return object{}, c.noSuchVariable(name)
}

// fromVariable undoes Go's way of naming &x the pointer to an x that moved to the heap.
func (c *compiler) fromVariable(v debuginfo.Variable) namedObject {
	o := object{typ: v.Type, at: v.Location}
	if name, moved := strings.CutPrefix(v.Name, "&"); moved {
		if target, err := v.Type.Target(); err == nil {
			return namedObject{name: name, object: c.pointee(o, target), automatic: true}
		}
	}
	return namedObject{name: v.Name, object: o, automatic: true}
}

func (c *compiler) global(name string) (object, bool) {
	if c.isGo && !strings.Contains(name, ".") {
		folder := strings.LastIndex(c.Func.Name, "/") + 1
		pkg, _, _ := strings.Cut(c.Func.Name[folder:], ".")
		name = c.Func.Name[:folder] + pkg + "." + name
	}
	if c.Debug != nil {
		v, err := c.Debug.Global(name, c.Address)
		if v != nil {
			return object{typ: v.Type, at: v.Location}, true
		}
		c.scopeErr = cmp.Or(c.scopeErr, err)
	}
	if symbol, ok := c.File.Variable(name); ok {
		return c.symbolObject(uint64(symbol.Address), int64(symbol.Size)), true
	}
	return object{}, false
}

// symbolObject is a global of which only the size is known. One that is larger than a word is an array or struct.
func (c *compiler) symbolObject(address uint64, size int64) object {
	at, ok := debuginfo.Static(c.File.ELF(), c.arch.IP, address, uint64(c.Address))
	if !ok {
		return nowhere(c.wordType(), debuginfo.Computed)
	}
	o := c.untyped(debuginfo.InMemory(at))
	if o.inPlace = size != o.typ.Size; 0 < size && size < o.typ.Size {
		o.typ.Size = size
	}
	return o
}

func (c *compiler) noSuchVariable(name string) error {
	site := cmp.Or(c.Name, c.Func.Name, c.Address.String())
	var names []string
	for _, n := range c.named {
		names = append(names, n.name)
	}
	if c.scope != nil {
		for _, v := range c.scope.Locals {
			names = append(names, v.Name)
		}
	}
	hint := suggest.Hint(suggest.Nearest(name, slices.Values(names)))
	switch {
	case c.scopeErr != nil:
		return namef("cannot find %s in %s: %v", name, site, c.scopeErr)
	case c.scope == nil && names == nil:
		return namef("cannot find %s, as %s has no debug information; %suse --arg %s=arg1:TYPE", name, site, c.debugInfoAdvice(), name)
	case hint == "":
		hint = "; `uprobe vars` lists what it has"
	}
	return namef("%s has no variable %s%s", site, name, hint)
}

// debugInfoAdvice says how the site's language gets debug information, as the start of a list of remedies.
func (c *compiler) debugInfoAdvice() string {
	switch {
	case c.goAssembly:
		return "it is assembly, so "
	case c.isGo:
		return "build without -s and -w in -ldflags, or "
	case IsRust(c.Func):
		return "build with debuginfo=2 (debug = true for cargo), or "
	}
	return "build with -g, install its debug package, or "
}

var rustName = regexp.MustCompile(`^(_R|_ZN.*17h[0-9a-f]{16}E)`)

// IsRust reports a function whose name rustc mangled.
func IsRust(fn elfsym.Symbol) bool { return rustName.MatchString(fn.Linkage) }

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
		if names = append(names, m.name); m.name == e.text {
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
	if len(names) == 0 {
		return o, namef("%s is %s, which has no members", e.operand.source, o.typ.Name)
	}
	hint := suggest.Hint(suggest.Nearest(e.text, slices.Values(names)))
	return o, namef("%s has no member %s%s", o.typ.Name, e.text, cmp.Or(hint, "; it has "+strings.Join(names[:min(len(names), maxMembers)], ", ")))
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
	if seq, ok := asSequence(o); ok && i >= 0 {
		t := cmp.Or(seq.elem, sized(debuginfo.Char, "char", 1))
		element := c.pointee(seq.data, t).part(t, i*t.Size)
		element.within = append(element.within, bound{seq.length, uint64(i)})
		return element, nil
	}
	first, err := c.dereference(o, e.operand)
	if address, ok := first.address(); ok && err == nil {
		first.at = debuginfo.InMemory(address.Plus(i * first.typ.Size))
	}
	return first, err
}
