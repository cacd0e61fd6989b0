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
	"github.com/uprobe/uprobe/internal/text/suggest"
)

func (c *compiler) compileFilter(conditions []*condition) (*value.Filter, error) {
	if len(conditions) == 0 {
		return nil, nil
	}
	all := &condition{op: value.And, terms: conditions}
	if len(conditions) == 1 {
		all = conditions[0]
	}
	f, err := c.condition(all)
	return &f, err
}

func (c *compiler) condition(cond *condition) (value.Filter, error) {
	f := value.Filter{Op: cond.op}
	for _, term := range cond.terms {
		compiled, err := c.condition(term)
		if err != nil {
			return f, err
		}
		f.Terms = append(f.Terms, compiled)
	}
	if cond.left == nil {
		return f, nil
	}
	left, err := c.evaluate(cond.left)
	if err != nil {
		return f, err
	}
	if left.typ.Reference || strings.HasPrefix(left.typ.Tag, "&") {
		left = c.throughPointer(left)
	}
	right := cmp.Or(cond.right, &expr{op: opNumber})
	if right.op == opText && !isSymbolic(left.typ, right.text, cond.op) {
		return c.textTest(cond, left)
	}
	if f.Left, err = c.numeric(left, cond.left); err != nil {
		return f, err
	}
	if cond.mask == nil {
		f.Untyped, f.Left.Raw = left.isBareWord(), left.rawResult
		if err := checkBareTest(cond.op, left, cond.left, right); err != nil {
			return f, err
		}
	}
	if f.Right, err = c.comparand(right, left.typ, f.Left); err != nil || cond.mask == nil {
		// As in C, -1 is also the unsigned number that has every bit set.
		if err == nil && right.negative && !f.Left.At.Signed && f.Left.Kind != value.Float && f.Left.More == nil && mirrored[f.Op] == "" {
			f.Right.At = value.Field{Add: fit(f.Right.At.Add, f.Left.At)}
		}
		return f, err
	}
	mask, err := c.comparand(cond.mask, left.typ, f.Left)
	if err != nil {
		return f, err
	}
	if mask.At.Size != 0 || f.Right.At.Size != 0 || f.Right.At.Add&^mask.At.Add != 0 {
		return f, syntaxf("in (%s & M) %s V, M and V must be constants, and V must have only bits of M", cond.left.source, f.Op)
	}
	return maskedEqual(f, mask.At.Add), nil
}

// isSymbolic reports text that stands for a number: a character, or the name of an enum's constant.
func isSymbolic(t *debuginfo.Type, text string, op value.Op) bool {
	return op != value.Glob && (t.Kind == debuginfo.Enum || (t.Kind == debuginfo.Char || t.Kind == debuginfo.Int) && utf8.RuneCountInString(text) == 1)
}

// maskedEqual spells (x & mask) == v with tests of single bits.
func maskedEqual(f value.Filter, mask uint64) value.Filter {
	anyOf := func(bits uint64) value.Filter {
		return value.Filter{Op: value.AnyBit, Left: f.Left, Right: &value.Value{Kind: value.Int, At: value.Field{Add: bits}}}
	}
	want := f.Right.At.Add
	equal := value.Filter{Op: value.And, Terms: []value.Filter{{Op: value.Not, Terms: []value.Filter{anyOf(mask &^ want)}}}}
	for ; want != 0; want &= want - 1 {
		equal.Terms = append(equal.Terms, anyOf(want&-want))
	}
	if f.Op == value.NotEqual {
		return value.Filter{Op: value.Not, Terms: []value.Filter{equal}}
	}
	return equal
}

// numeric describes o as a number: a pointer by its address, and a Go interface or slice by what nil makes zero.
func (c *compiler) numeric(o object, source *expr) (*value.Value, error) {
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

func (c *compiler) forFilter(o object, source *expr, stringSize int) (*value.Value, error) {
	s := shower{compiler: c, detail: everything, scale: 1, parts: maxParts, stringSize: stringSize}
	v := s.value(o, position{})
	if c.refused {
		return nil, syntaxf("the filter needs more values than one kernel event has room for; test fewer strings")
	}
	if v.Name = source.source; v.Kind == value.Missing {
		c.note("In %s the filter cannot test %s, which is %s; that condition never holds there.", c.Name, v.Name, v.Reason)
	}
	return &v, nil
}

// comparand describes what a number of type t is compared with.
func (c *compiler) comparand(e *expr, t *debuginfo.Type, left *value.Value) (*value.Value, error) {
	number := func(n uint64) (*value.Value, error) {
		n = fit(n, left.At)
		return &value.Value{Kind: value.Int, At: value.Field{Add: n, Signed: left.At.Signed}}, nil
	}
	var names []string
	if e.op == opName || e.op == opText {
		for _, label := range t.Labels {
			if names = append(names, label.Name); e.text == label.Name || strings.HasSuffix(e.text, "::"+label.Name) {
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
	case e.op == opName && slices.Contains([]string{"NULL", "nil", "null", "nullptr", "false"}, e.text):
		return number(0)
	case e.op == opName && e.text == "true":
		return number(1)
	}
	o, err := c.evaluate(e)
	if err != nil && names != nil {
		hint := cmp.Or(suggest.Hint(suggest.Nearest(e.text, slices.Values(names))), "; it has "+strings.Join(names[:min(len(names), maxMembers)], ", "))
		return nil, namef("%s has no constant %s%s", t.Name, e.text, hint)
	} else if err != nil {
		return nil, err
	}
	return c.numeric(o, e)
}

// textTest reads enough of the string to decide, whatever --string-size is.
func (c *compiler) textTest(cond *condition, left object) (f value.Filter, err error) {
	text := cond.right.text
	if len(text) >= MaxStringSize {
		return f, syntaxf("a filter compares at most %d bytes of a string", MaxStringSize-1)
	}
	if left.untyped {
		if left, err = c.convert(left, &format{name: map[bool]string{false: "cstring", true: "string"}[c.isGo]}, cond.left.source); err != nil {
			return f, err
		}
	}
	size := max(c.stringSize, len(text)+1)
	if _, isPrefix := literalPrefix(text); cond.op == value.Glob && !isPrefix {
		size = max(size, fetch.MaxBlock-1)
	}
	f = value.Filter{Op: cond.op, Text: []byte(text)}
	if f.Left, err = c.forFilter(left, cond.left, size); err != nil {
		return f, err
	}
	switch kind := innermost(f.Left).Kind; {
	case cond.mask == nil && slices.Contains([]value.Kind{value.String, value.Bytes, value.KernelString, value.Enum, value.Interface, value.Missing}, kind):
		return f, nil
	default:
		return f, namef("%s is %s, which cannot be compared with text; if it points to some, write %[1]s:cstring", cond.left.source, left.typ.Name)
	}
}

func innermost(v *value.Value) *value.Value {
	for v.Kind == value.Pointer {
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
