package compile

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/text/suggest"
)

// variable looks a name up: among the named values, the locals, argN, the members of this, and the globals.
func (c *compiler) variable(name string) (object, error) {
	for _, n := range c.named {
		if n.name == name {
			return n.object, nil
		}
	}
	if c.atExit {
		return c.pastVariable(name)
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
			return object{}, syntaxf("--arg is read on entry, before there is a %s; leave it out, "+
				"as results are read anyway, and give their type with --ret", name)
		}
		return object{}, syntaxf("--arg is read on entry, before there is a %s; "+
			"replace it with --return or --ret TYPE", name)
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

// global looks in the debug information and then among the symbols. A bare Go name is in the site's package.
func (c *compiler) global(name string) (object, bool) {
	if c.isGo && !strings.Contains(name, ".") {
		folder := strings.LastIndex(c.where.Func.Name, "/") + 1
		pkg, _, _ := strings.Cut(c.where.Func.Name[folder:], ".")
		name = c.where.Func.Name[:folder] + pkg + "." + name
	}
	if c.where.Debug != nil {
		v, err := c.where.Debug.Global(name, c.where.Address)
		if v != nil {
			return object{typ: v.Type, at: v.Location}, true
		}
		c.scopeErr = cmp.Or(c.scopeErr, err)
	}
	if symbol, ok := c.where.File.Variable(name); ok {
		return c.symbolObject(uint64(symbol.Address), int64(symbol.Size)), true
	}
	return object{}, false
}

// symbolObject is a global of which only the size is known. One that is larger than a word is an array or struct.
func (c *compiler) symbolObject(address uint64, size int64) object {
	at, ok := debuginfo.Static(c.where.File.ELF(), c.arch.IP, address, uint64(c.where.Address))
	if !ok {
		return nowhere(c.wordType(), debuginfo.Computed)
	}
	o := c.untyped(debuginfo.InMemory(at))
	o.inPlace = size != o.typ.Size
	if 0 < size && size < o.typ.Size {
		o.typ.Size = size
	}
	return o
}

func (c *compiler) noSuchVariable(name string) error {
	site := cmp.Or(c.where.Name, c.where.Func.Name, c.where.Address.String())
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
	case name == errnoName && c.errnoSlot() == 0:
		return namef("cannot find errno in %s: it is read only in glibc's shared library for x86-64", site)
	case c.scopeErr != nil:
		return namef("cannot find %s in %s: %v", name, site, c.scopeErr)
	case c.scope == nil && names == nil:
		return namef("cannot find %s, as %s has no debug information; %suse --arg %s=arg1:TYPE",
			name, site, c.debugInfoAdvice(), name)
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
	case IsRust(c.where.Func):
		return "build with debuginfo=2 (debug = true for cargo), or "
	}
	return "build with -g, install its debug package, or "
}

var rustName = regexp.MustCompile(`^(_R|_ZN.*17h[0-9a-f]{16}E)`)

// IsRust reports a function whose name rustc mangled.
func IsRust(fn elfsym.Symbol) bool { return rustName.MatchString(fn.Linkage) }
