package compile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
)

// numberedArgument returns argN: the Nth integer or pointer word that the caller passes.
func (c *compiler) numberedArgument(digits string) (object, error) {
	const maxArgument = 64
	n, err := strconv.Atoi(digits)
	f := newAllocator(c.arch, c.convention())
	switch {
	case err != nil || n < 1 || n > maxArgument:
		return object{}, syntaxf("there is no arg%s; arguments are numbered from 1 to %d", digits, maxArgument)
	case c.where.USDT != nil:
		return object{}, namef("%s:%s has no arg%d", c.where.USDT.Provider, c.where.USDT.Name, n)
	case f.lost:
		return object{}, namef("the calling convention of %s is not known; name a register instead of arg%d",
			c.arch.Name, n)
	case c.where.Inline != nil:
		return c.describedArgument(n, "not passed to an inlined copy"), nil
	case !c.where.AtEntry && c.where.Address != c.where.Func.Address && c.where.Func.Name != "":
		return c.describedArgument(n, "not known past the function's entry"), nil
	case c.isChangedCopy():
		return c.describedArgument(n, "not known in this copy of the function"), nil
	}
	for range n - 1 {
		f.nextWord()
	}
	o := c.untyped(f.nextWord())
	o.next = new(c.untyped(f.nextWord()))
	if c.arch.WordSize == 4 && !o.at[0].InMemory { // a 64-bit number takes two registers
		o.at = append(o.at, debuginfo.Piece{Offset: 4, Size: 4, Missing: unknownConvention})
	}
	return o, nil
}

// isChangedCopy reports a copy of a function to which gcc may pass other arguments than the source does.
func (c *compiler) isChangedCopy() bool {
	return slices.ContainsFunc([]string{".isra", ".constprop", ".part"}, func(mark string) bool {
		return strings.Contains(c.where.Func.Suffix, mark)
	})
}

// describedArgument finds argN among the parameters, where the calling convention does not say where it is.
func (c *compiler) describedArgument(n int, reasonIfAbsent string) object {
	var words []object
	for _, p := range c.named {
		all, ok := leaves(p.typ)
		if !ok || len(all) > 1 && !c.isGo {
			break
		}
		for _, l := range all {
			if !l.isFloat() {
				words = append(words, p.part(l.Type, l.offset))
			}
		}
	}
	if n > len(words) {
		return c.untyped(debuginfo.Nowhere(reasonIfAbsent))
	}
	if n < len(words) {
		words[n-1].next = &words[n]
	}
	return words[n-1]
}

// heldArguments returns each argN and argN:cstring that takes no read besides those of the site's values.
func (c *compiler) heldArguments() (held []value.Value) {
	const mostHeld = 16
	if len(c.reads.list) == 0 {
		return nil
	}
	for n := 1; n <= mostHeld; n++ {
		name := "arg" + strconv.Itoa(n)
		word, isHeld := c.heldValue(name)
		if isHeld && c.where.USDT == nil { // operands have these names already
			held = append(held, word)
		}
		if !isHeld || len(c.reads.texts) == 0 {
			continue
		}
		if text, isHeld := c.heldValue(name + ":cstring"); isHeld {
			held = append(held, text)
		}
	}
	return held
}

// heldValue compiles an expression on a copy of the site's work, and reports whether it needed no new read.
func (c *compiler) heldValue(text string) (value.Value, bool) {
	trial := *c
	trial.notes = nil
	trial.reads.list, trial.reads.texts = slices.Clip(c.reads.list), slices.Clip(c.reads.texts)
	trial.reads.distrusted, trial.reads.refused = slices.Clip(c.reads.distrusted), false
	parsed, err := parseNamed("--arg", text)
	if err != nil {
		return value.Value{}, false
	}
	o, err := trial.evaluate(parsed.expr)
	if err != nil {
		return value.Value{}, false
	}
	v := trial.show(namedObject{name: text, object: o}, everything)
	return v, v.Kind != value.Missing && !trial.reads.refused && len(trial.reads.list) == len(c.reads.list)
}
