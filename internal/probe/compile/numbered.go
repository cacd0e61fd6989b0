package compile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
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
