package compile

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/model/value"
)

// Besides the program's values, a filter can test the [value.Facts] of a hit or a call.
//
// A variable of the same name comes first, so pid is the parameter of kill, and $pid is always the process.
// Beside a time such as 10ms, duration is always the call's, which is how it is known before any site is.

// fact returns the name of the fact that an expression may stand for, or "".
func (e *expr) fact() string {
	if e == nil || e.op != opName && e.op != opKernel {
		return ""
	}
	if name := strings.TrimPrefix(e.text, "$"); slices.Contains(value.FactNames, name) {
		return name
	}
	return ""
}

var timeLiteral = regexp.MustCompile(`^-?([0-9.]+(ns|us|µs|ms|s|m|h))+`)

// operand reads a side of a comparison: a time with its unit, or an expression.
func (p *parser) operand() *expr {
	typed := timeLiteral.FindString(p.rest())
	length, err := time.ParseDuration(typed)
	if err != nil {
		return p.formatted()
	}
	p.accept(typed)
	return &expr{op: opTime, number: uint64(length), negative: length < 0, source: typed}
}

// tests visits the comparisons in a condition.
func (c *condition) tests(yield func(*condition) bool) {
	for pending := []*condition{c}; len(pending) > 0; pending = pending[1:] {
		if pending[0].left != nil && !yield(pending[0]) {
			return
		}
		pending = append(pending, pending[0].terms...)
	}
}

// hasTest reports whether any comparison in the condition fits.
func (c *condition) hasTest(fits func(*condition) bool) bool {
	return slices.ContainsFunc(slices.Collect(c.tests), fits)
}

// isTimed reports a comparison of the call's duration.
func (c *condition) isTimed() bool {
	return c.right != nil && c.right.op == opTime && c.left.fact() == value.Duration
}

// testsValue reports a comparison that needs more than facts.
func (c *condition) testsValue() bool {
	return c.left.fact() == "" || c.right != nil && !isLiteral(c.right) && c.right.fact() == ""
}

// Mentions reports whether the filter may test a fact, which then has to be fetched.
func (r Request) Mentions(fact string) bool {
	conditions, _ := parseConditions(r.Filter)
	all := &condition{terms: conditions}
	return all.hasTest(func(c *condition) bool { return c.left.fact() == fact || c.right.fact() == fact })
}

// FiltersDurations reports whether the filter tests how long calls take, so that they must be followed.
func (r Request) FiltersDurations() bool {
	conditions, _ := parseConditions(r.Filter)
	return (&condition{terms: conditions}).hasTest((*condition).isTimed)
}

// CallFilter returns the conditions on a call's duration that need none of its values, or nil.
func (r Request) CallFilter() (*value.Filter, error) {
	parted, err := parseFilter(r.Filter)
	if err != nil || len(parted.onCall) == 0 {
		return nil, err
	}
	f, err := (&condition{op: value.And, terms: parted.onCall}).compile(factTest)
	return &f, err
}

// compile turns a condition into a filter, given a way to do that for each comparison.
func (c *condition) compile(test func(*condition) (value.Filter, error)) (value.Filter, error) {
	if c.left != nil {
		return test(c)
	}
	f := value.Filter{Op: c.op}
	for _, term := range c.terms {
		compiled, err := term.compile(test)
		if err != nil {
			return f, err
		}
		f.Terms = append(f.Terms, compiled)
	}
	return f, nil
}

func factOperand(name string) *value.Value { return &value.Value{Kind: value.Fact, Name: name} }

func isNumericFact(name string) bool { return name == value.Pid || name == value.Tid }

// factTest compiles a comparison of a fact with a constant, or of one id with the other.
func factTest(test *condition) (value.Filter, error) {
	name, right := test.left.fact(), test.right
	f := value.Filter{Op: test.op, Left: factOperand(name)}
	isPlain := right != nil && test.mask == nil && test.op != value.AnyBit
	switch {
	case name == value.Duration && !test.isTimed():
		return f, syntaxf("in --filter, compare duration with a time and its unit, as in duration > 10ms")
	case name == value.Duration, isPlain && isNumericFact(name) && right.op == opNumber && !right.isFloat:
		f.Right = &value.Value{Kind: value.Int, At: value.Field{Add: right.number, Signed: right.negative}}
	case isPlain && isNumericFact(name) && isNumericFact(right.fact()):
		f.Right = factOperand(right.fact())
	case isNumericFact(name):
		return f, syntaxf("in --filter, compare %s with a whole number, as in %[1]s == 1234", name)
	case isPlain && right.op == opText:
		f.Text = []byte(right.text)
	default:
		return f, syntaxf(`in --filter, compare %s with a name in quotes, as in %[1]s == "main" or %[1]s ~ "work*"`, name)
	}
	return f, nil
}

// swapped returns the comparison that says the same with its sides exchanged.
func (c *condition) swapped() *condition {
	op, orders := mirrored[c.op]
	if !orders {
		op = c.op
	}
	return &condition{op: op, left: c.right, right: c.left}
}

// hides reports an expression that is named like a fact, and is one of the program's variables here.
func (c *compiler) hides(e *expr) bool {
	if e.fact() == "" || e.op != opName || c.atExit {
		return false
	}
	if e.text == value.Comm && !slices.ContainsFunc(c.named, func(n namedObject) bool { return n.name == e.text }) {
		return false
	}
	_, err := c.variable(e.text)
	return err == nil
}

// isFact reports an expression that stands for a fact at this site.
func (c *compiler) isFact(e *expr) bool {
	if e.fact() == value.Comm && !c.atExit { // the kernel can fetch and test that one
		return false
	}
	if c.hides(e) {
		c.note("Where the program has a variable called %s, the filter tests that; $%[1]s is uprobe's own.", e.text)
		return false
	}
	return e.fact() != ""
}

// checkHiddenFacts looks at the conditions that are tested when a call ends, where its variables are out of reach.
func (c *compiler) checkHiddenFacts() error {
	for test := range c.request.atEnd().tests {
		for _, e := range []*expr{test.left, test.right} {
			switch {
			case !c.hides(e):
			case test.isTimed():
				c.note("With a unit, duration is how long the call took; compare the variable with a plain number.")
			default:
				return namef("%s is a variable of %s, so it can be joined to a result or the duration only by &&; "+
					"$%[1]s is uprobe's own", e.text, c.where.Name)
			}
		}
	}
	return nil
}

// atEnd returns the conditions that are tested when a call ends.
func (p partedFilter) atEnd() *condition { return &condition{terms: slices.Concat(p.onRet, p.onCall)} }

// endMentionsFacts reports whether [compiler.checkHiddenFacts] has anything to look up.
func (p partedFilter) endMentionsFacts() bool {
	return p.atEnd().hasTest(func(c *condition) bool { return c.left.fact() != "" || c.right.fact() != "" })
}
