package compile

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

func (c *compiler) compileFilter(conditions []*condition) (*value.Filter, error) {
	if len(conditions) == 0 {
		return nil, nil
	}
	all := &condition{op: value.And, terms: conditions}
	if len(conditions) == 1 {
		all = conditions[0]
	}
	f, err := all.compile(c.test)
	return &f, err
}

// test compiles one comparison.
func (c *compiler) test(cond *condition) (value.Filter, error) {
	switch {
	case cond.isTimed():
		return factTest(cond)
	case !c.isFact(cond.left):
	case cond.right == nil || cond.mask != nil || isLiteral(cond.right) || c.isFact(cond.right):
		return factTest(cond)
	default:
		cond = cond.swapped()
	}
	f := value.Filter{Op: cond.op}
	left, err := c.evaluate(cond.left)
	if err != nil {
		return f, err
	}
	left, _ = c.view(c.compared(left))
	if len(left.typ.Variants) > 0 && isVariantTest(cond, variantNames(left.typ)) {
		left.onlyTag = true
		tag, err := c.forFilter(left, cond.left, 0)
		if err != nil {
			return f, err
		}
		return variantTest(cond, tag)
	}
	left, _ = c.view(heldByOptional(left))
	right := cmp.Or(cond.right, &expr{op: opNumber})
	if right.op == opText && !isSymbolic(left.typ, right.text, cond.op) {
		return c.textTest(cond, left)
	}
	f.Left, err = c.numeric(left, cond.left)
	if err != nil {
		return f, err
	}
	if cond.mask == nil {
		f.Untyped, f.Left.Raw = left.isBareWord(), left.rawResult
		if err := checkBareTest(cond.op, left, cond.left, right); err != nil {
			return f, err
		}
	}
	f.Right, err = c.comparand(right, left.typ, f.Left)
	if err != nil {
		return f, err
	}
	if cond.mask == nil {
		return withMinusOne(f, right), nil
	}
	mask, err := c.comparand(cond.mask, left.typ, f.Left)
	if err != nil {
		return f, err
	}
	return withMask(f, mask, cond)
}

// withMinusOne makes -1, as in C, also the unsigned number that has every bit set.
func withMinusOne(f value.Filter, right *expr) value.Filter {
	isUnsigned := !f.Left.At.Signed && f.Left.Kind != value.Float && f.Left.More == nil
	if right.negative && isUnsigned && !isOrdering(f.Op) {
		f.Right.At = value.Field{Add: fit(f.Right.At.Add, f.Left.At)}
	}
	return f
}

// withMask turns the test x == v into (x & mask) == v.
func withMask(f value.Filter, mask *value.Value, cond *condition) (value.Filter, error) {
	isConstant := func(v *value.Value) bool { return v.At.Size == 0 && v.Kind != value.Fact }
	if !isConstant(mask) || !isConstant(f.Right) || f.Right.At.Add&^mask.At.Add != 0 {
		return f, syntaxf("in (%s & M) %s V, M and V must be constants, and V must have only bits of M",
			cond.left.source, f.Op)
	}
	return maskedEqual(f, mask.At.Add), nil
}

// zeroWords are the names that programs have for 0.
var zeroWords = []string{"NULL", "nil", "null", "nullptr", "false"}

// isSymbolic reports text that stands for a number: a character, or the name of an enum's constant.
func isSymbolic(t *debuginfo.Type, text string, op value.Op) bool {
	isCharacter := (t.Kind == debuginfo.Char || t.Kind == debuginfo.Int) && utf8.RuneCountInString(text) == 1
	return op != value.Glob && (t.Kind == debuginfo.Enum || isCharacter)
}

// maskedEqual spells (x & mask) == v with tests of single bits.
func maskedEqual(f value.Filter, mask uint64) value.Filter {
	anyOf := func(bits uint64) value.Filter {
		return value.Filter{Op: value.AnyBit, Left: f.Left, Right: &value.Value{Kind: value.Int, At: value.Field{Add: bits}}}
	}
	want := f.Right.At.Add
	equal := value.Filter{Op: value.And, Terms: []value.Filter{{Op: value.Not, Terms: []value.Filter{anyOf(mask &^ want)}}}}
	for want != 0 {
		lowestBit := want & -want
		equal.Terms = append(equal.Terms, anyOf(lowestBit))
		want &^= lowestBit
	}
	if f.Op == value.NotEqual {
		return value.Filter{Op: value.Not, Terms: []value.Filter{equal}}
	}
	return equal
}

// numeric describes o as a number: a pointer by its address, and a Go interface or slice by what nil makes zero.
func (c *compiler) numeric(o object, source *expr) (*value.Value, error) {
	if o.isVtable || o.elem != nil || o.otherwise != nil && o.length != nil {
		return nil, namef("%s cannot be compared with a number", source.source)
	}
	if o.typ.GoKind == reflect.Interface || o.typ.GoKind == reflect.Slice || o.typ.Kind == debuginfo.Pointer {
		word := o.part(sized(debuginfo.Pointer, "word", min(o.typ.Size, int64(c.arch.WordSize))), 0)
		word.typed, word.shift, word.bits = o.typed, o.shift, o.bits
		o = word
	}
	if !isNumber(o.typ) {
		return nil, namef("%s is %s, which cannot be compared with a number", source.source, o.typ.Name)
	}
	return c.forFilter(o, source, 0)
}

// forFilter describes a value that a filter tests. Unlike one that is shown, it has to fit whole.
func (c *compiler) forFilter(o object, source *expr, stringSize int) (*value.Value, error) {
	s := valueBuilder{compiler: c, reads: &c.reads, detail: everything, scale: 1, parts: maxParts, stringSize: stringSize}
	s.forms = viewOnly
	v := s.value(o, position{})
	if c.reads.refused {
		return nil, syntaxf("the filter needs more values than one kernel event has room for; test fewer strings")
	}
	v.Name = source.source
	if v.Kind == value.Missing {
		c.note("In %s the filter cannot test %s, which is %s; that condition never holds there.",
			c.where.Name, v.Name, v.Reason)
	}
	return &v, nil
}

// comparand describes what a number of type t is compared with.
func (c *compiler) comparand(e *expr, t *debuginfo.Type, left *value.Value) (*value.Value, error) {
	number := func(n uint64) (*value.Value, error) {
		n = fit(n, left.At)
		return &value.Value{Kind: value.Int, At: value.Field{Add: n, Signed: left.At.Signed}}, nil
	}
	if n, ok := c.goConstant(t, e); ok {
		return number(n)
	}
	var names []string
	if e.op == opName {
		for _, constant := range c.goConstants(t) {
			names = append(names, constant.Name)
		}
	}
	if e.op == opName || e.op == opText {
		for _, label := range t.Labels {
			names = append(names, label.Name)
			if e.text == label.Name || strings.HasSuffix(e.text, "::"+label.Name) {
				return number(label.Number)
			}
		}
	}
	switch {
	case e.op == opText && t.Kind != debuginfo.Enum && len(e.text) == 1:
		return number(uint64(e.text[0]))
	case e.op == opText && t.Kind != debuginfo.Enum:
		r, _ := utf8.DecodeRuneInString(e.text)
		return &value.Value{Kind: value.Int, At: value.Field{Add: uint64(r)}}, nil
	case e.op == opName && slices.Contains(zeroWords, e.text):
		return number(0)
	case e.op == opTime && t.Name == goDuration:
		return number(e.number)
	case e.op == opTime:
		return nil, namef("%s is %s, and only duration or a time.Duration can be compared with %s", left.Name, t.Name, e.source)
	case e.op == opName && e.text == "true":
		return number(1)
	case isNumericFact(e.fact()) && c.isFact(e):
		return factOperand(e.fact()), nil
	}
	o, err := c.evaluate(e)
	if err != nil && names != nil {
		return nil, namef("%s has no constant %s%s", t.Name, e.text, nearestOrAll(e.text, names))
	}
	if err != nil {
		return nil, err
	}
	return c.numeric(c.compared(o), e)
}

// textTest reads enough of the string to decide, whatever --string-size is.
func (c *compiler) textTest(cond *condition, left object) (f value.Filter, err error) {
	text := cond.right.text
	if len(text) >= MaxStringSize {
		return f, syntaxf("a filter compares at most %d bytes of a string", MaxStringSize-1)
	}
	if left.untyped {
		asText := &format{name: "cstring"}
		if c.isGo {
			asText.name = "string"
		}
		left, err = c.convert(left, asText, cond.left.source)
		if err != nil {
			return f, err
		}
	}
	size := max(c.request.stringSize, len(text)+1)
	if _, isPrefix := literalPrefix(text); cond.op == value.Glob && !isPrefix {
		size = max(size, fetch.MaxBlock-1)
	}
	if left.typ.GoKind == reflect.Interface && cond.mask == nil {
		return c.interfaceTest(cond, left, size)
	}
	f = value.Filter{Op: cond.op, Text: []byte(text)}
	f.Left, err = c.forFilter(left, cond.left, size)
	if err != nil {
		return f, err
	}
	if cond.mask != nil || !slices.Contains(comparableWithText, innermost(f.Left).Kind) {
		return f, namef("%s is %s, which cannot be compared with text; if it points to some, write %[1]s:cstring",
			cond.left.source, left.typ.Name)
	}
	return f, nil
}

var comparableWithText = []value.Kind{
	value.String, value.Bytes, value.KernelString, value.Enum, value.Interface, value.RustType, value.Missing,
}

// innermost returns what a chain of pointers leads to.
func innermost(v *value.Value) *value.Value {
	for v.Kind == value.Pointer || v.Kind == value.Library {
		v = &v.Members[0]
	}
	return v
}

// literalPrefix returns what every match of a glob starts with, and whether any text that does so matches.
func literalPrefix(pattern string) (prefix string, sufficient bool) {
	end := strings.IndexAny(pattern, `*?[\`)
	if end < 0 {
		return pattern, false
	}
	return pattern[:end], pattern[end:] == "*"
}
