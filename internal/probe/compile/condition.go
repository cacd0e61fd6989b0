package compile

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model/value"
)

// condition is a filter as it was typed. A test has left, and right unless left is only to be nonzero.
type condition struct {
	op          value.Op
	terms       []*condition
	left, right *expr
	// mask is the M of (left & M) == right.
	mask *expr
}

// partedFilter holds the conditions that must all hold, by when they can be tested: on entry, at an exit,
// or once the call has ended in any way.
type partedFilter struct{ onArgs, onRet, onCall []*condition }

// parseConditions returns the conditions that must all hold.
func parseConditions(typed string) (all []*condition, err error) {
	if strings.TrimSpace(typed) == "" {
		return nil, nil
	}
	p := newParser("--filter", typed)
	pending := []*condition{p.joined(value.Or)}
	if err := p.end(); err != nil {
		return nil, err
	}
	for len(pending) > 0 {
		c := pending[0]
		pending = pending[1:]
		if c.op == value.And {
			pending = slices.Concat(c.terms, pending)
		} else {
			all = append(all, c)
		}
	}
	return all, nil
}

func parseFilter(typed string) (parted partedFilter, err error) {
	conditions, err := parseConditions(typed)
	for _, c := range conditions {
		names := c.subjects()
		onResult := slices.ContainsFunc(names, isResultName)
		onArgument := slices.ContainsFunc(names, func(name string) bool { return !isResultName(name) })
		switch timed := c.hasTest((*condition).isTimed); {
		case onResult && onArgument:
			return parted, syntaxf("in --filter '%s', a condition on a result can be joined to one on an argument "+
				"only by &&", typed)
		case onResult:
			parted.onRet = append(parted.onRet, c)
		case timed && c.hasTest((*condition).testsValue):
			return parted, syntaxf("in --filter '%s', a condition on the duration can be joined to one on an argument "+
				"only by &&", typed)
		case timed:
			parted.onCall = append(parted.onCall, c)
		default:
			parted.onArgs = append(parted.onArgs, c)
		}
	}
	return parted, err
}

// subjects returns the values that the tests are about. A name on the right may be a constant of an enum.
func (c *condition) subjects() (names []string) {
	for _, term := range c.terms {
		names = append(names, term.subjects()...)
	}
	if c.left != nil && c.left.fact() == "" {
		names = append(names, c.left.root())
	}
	if c.right != nil && c.right.op != opText && isResultName(c.right.root()) {
		names = append(names, c.right.root())
	}
	return names
}

// joined reads terms that op joins. && binds more tightly than ||.
func (p *parser) joined(op value.Op) *condition {
	c := &condition{op: op}
	for more := true; more; more = p.accept(string(op)) {
		if op == value.Or {
			c.terms = append(c.terms, p.joined(value.And))
		} else {
			c.terms = append(c.terms, p.term())
		}
	}
	if len(c.terms) == 1 {
		return c.terms[0]
	}
	return c
}

func (p *parser) term() *condition {
	start := p.at
	switch {
	case p.accept("!"):
		return &condition{op: value.Not, terms: []*condition{p.term()}}
	case !p.accept("("):
		return p.test(p.operand())
	}
	c := p.joined(value.Or)
	p.require(")")
	switch {
	case c.left != nil && c.right == nil: // the brackets were part of a value, as in (*p).x > 1
		e := p.postfix(c.left, start)
		if p.accept(":") {
			e = p.finish(&expr{op: opFormat, operand: e, format: p.format()}, start)
		}
		return p.test(e)
	case c.op == value.AnyBit:
		return p.maskedTest(c)
	}
	return c
}

// mirrored gives, for each operator that orders its operands, the one that says the same with them swapped.
var mirrored = map[value.Op]value.Op{
	value.Less: value.Greater, value.LessEqual: value.GreaterEqual,
	value.Greater: value.Less, value.GreaterEqual: value.LessEqual,
}

func isOrdering(op value.Op) bool { return mirrored[op] != "" }

// comparisons are in the order in which the parser tries them, so <= comes before <.
var comparisons = []value.Op{
	value.Equal, value.NotEqual, value.LessEqual, value.GreaterEqual, value.Less, value.Greater, value.Glob, value.AnyBit,
}

// test reads what follows a value: a comparison, or nothing, which tests that the value is not zero.
func (p *parser) test(left *expr) *condition {
	c := &condition{op: value.NotEqual, left: left}
	if p.accept("!~") {
		matches := p.checked(&condition{op: value.Glob, left: left, right: p.formatted()})
		return &condition{op: value.Not, terms: []*condition{matches}}
	}
	for _, op := range comparisons {
		if !strings.HasPrefix(p.rest(), "&&") && p.accept(string(op)) {
			c.op, c.right = op, p.operand()
			break
		}
	}
	if c.right == nil && strings.HasPrefix(p.rest(), "=") {
		p.failf("compare with ==, not =")
	}
	if isLiteral(c.left) && c.right != nil && c.op != value.Glob {
		c.left, c.right = c.right, c.left
		if op, ok := mirrored[c.op]; ok {
			c.op = op
		}
	}
	if c.op == value.AnyBit {
		return p.maskedTest(p.checked(c))
	}
	return p.checked(c)
}

func isLiteral(e *expr) bool { return e.op == opNumber || e.op == opText || e.op == opTime }

// checked fails the parser if the test makes no sense whatever the site.
func (p *parser) checked(c *condition) *condition {
	switch {
	case isLiteral(c.left):
		p.failf("%s is compared with no value", c.left.source)
	case c.op == value.Glob && c.right.op != opText:
		p.failf(`~ needs a pattern in quotes, as in path ~ "/api/*"`)
	case c.op == value.AnyBit && (c.right.op == opTime || c.right.op == opText || c.right.isFloat):
		p.failf("& needs a whole number")
	}
	return c
}

// maskedTest reads what may follow flags & 3: == 1 or != 1.
func (p *parser) maskedTest(bits *condition) *condition {
	for _, op := range []value.Op{value.Equal, value.NotEqual} {
		if p.accept(string(op)) {
			return &condition{op: op, left: bits.left, mask: bits.right, right: p.formatted()}
		}
	}
	return bits
}
