package compile

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// KernelFilter spares the reader most of the hits that a filter rejects.
type KernelFilter struct {
	Fields []KernelField
	// Expr names the fields f0, f1 and so on.
	Expr string
}

// KernelField is one number that the kernel's filter tests.
type KernelField struct {
	From fetch.Expr
	Type string
}

const (
	maxKernelFields = 6
	// maxKernelText is how many bytes of a string the kernel compares, as integers.
	maxKernelText = 16
	// maxKernelExpr is well under the page that the kernel takes.
	maxKernelExpr = 2000
)

// opposite gives the operator that results from negating a condition.
var opposite = map[value.Op]value.Op{
	value.Equal: value.NotEqual, value.NotEqual: value.Equal, value.And: value.Or, value.Or: value.And,
	value.Less: value.GreaterEqual, value.GreaterEqual: value.Less,
	value.Greater: value.LessEqual, value.LessEqual: value.Greater,
}

// source returns the fetch that yields just the bytes of f, or false if the kernel cannot pick them out.
func (c *Compiled) source(f value.Field) (from fetch.Expr, ok bool) {
	if f.Size == 0 || f.Add != 0 || f.Stride != 0 {
		return from, false
	}
	from = c.Reads[f.Read].From
	if len(from.Loads) == 0 {
		return from, f.Offset == 0
	}
	from.Loads = slices.Clone(from.Loads)
	from.Loads[len(from.Loads)-1] += int64(f.Offset)
	return from, true
}

// kernelField returns a field that has exactly f's number.
func (c *Compiled) kernelField(f value.Field) (KernelField, bool) {
	from, ok := c.source(f)
	width, letter := f.Width(), "u"
	if f.Signed {
		letter = "s"
	}
	wholeBytes := f.Shift == 0 && slices.Contains([]int{8, 16, 32, 64}, width)
	return KernelField{From: from, Type: fmt.Sprint(letter, width)}, ok && wholeBytes
}

// numberTest returns a test in the kernel's syntax, with %s for the field. The kernel would wrap a constant that the
// field cannot hold.
func numberTest(f *value.Filter, negated bool) (test string, ok bool) {
	left, right := f.Left, f.Right
	isInteger := left.Kind != value.Missing && left.Kind != value.Float && len(left.More) == 0 && !left.ZeroIfNull
	isConstant := right.Kind == value.Int && right.At.Size == 0
	if !isInteger || !isConstant || left.Otherwise != nil {
		return "", false
	}
	n, negative := right.At.Add, right.At.Signed && int64(right.At.Add) < 0
	if fit(n, left.At) != n || negative != (left.At.Signed && int64(n) < 0) {
		return "", false
	}
	op, constant := f.Op, fmt.Sprint(n)
	if negative {
		constant = fmt.Sprint(int64(n))
	}
	if negated && op == value.AnyBit {
		return "!(%s & " + constant + ")", true
	}
	if negated {
		op = opposite[op]
	}
	return "%s " + string(op) + " " + constant, true
}

// kernelFilterWriter writes a filter for the kernel, taking for true each test that the kernel cannot make.
type kernelFilterWriter struct {
	compiled *Compiled
	order    binary.ByteOrder
	fields   []KernelField
}

func (c *Compiled) kernelFilter(order binary.ByteOrder) *KernelFilter {
	if c.Filter == nil {
		return nil
	}
	r := kernelFilterWriter{compiled: c, order: order}
	expr := r.relax(c.Filter, false)
	if expr != "" && len(expr) <= maxKernelExpr {
		return &KernelFilter{Fields: r.fields, Expr: expr}
	}
	return nil
}

// relax returns "" for a condition that passes everything.
func (r *kernelFilterWriter) relax(f *value.Filter, negated bool) string {
	switch {
	case f.Op == value.Not:
		return r.relax(&f.Terms[0], !negated)
	case f.Left == nil:
		op, before := f.Op, len(r.fields)
		if negated {
			op = opposite[op]
		}
		var terms []string
		for i := range f.Terms {
			terms = append(terms, r.relax(&f.Terms[i], negated))
		}
		return r.join(op, terms, before)
	case f.Right == nil:
		return r.relaxText(f, negated)
	}
	if test, ok := numberTest(f, negated); ok {
		return r.test(f.Left.At, test)
	}
	return ""
}

// join drops the fields after the first few if it drops the terms that use them.
func (r *kernelFilterWriter) join(op value.Op, terms []string, keepFields int) string {
	if op == value.Or && slices.Contains(terms, "") {
		r.fields = r.fields[:keepFields]
		return ""
	}
	return joinTerms(op, slices.DeleteFunc(terms, func(term string) bool { return term == "" }))
}

func joinTerms(op value.Op, terms []string) string {
	if len(terms) < 2 {
		return strings.Join(terms, "")
	}
	return "(" + strings.Join(terms, " "+string(op)+" ") + ")"
}

func (r *kernelFilterWriter) test(f value.Field, test string) string {
	field, ok := r.compiled.kernelField(f)
	i := slices.IndexFunc(r.fields, func(have KernelField) bool {
		return have.Type == field.Type && sameExpr(have.From, field.From)
	})
	if !ok || i < 0 && len(r.fields) == maxKernelFields {
		return ""
	}
	if i < 0 {
		i = len(r.fields)
		r.fields = append(r.fields, field)
	}
	return fmt.Sprintf(test, fmt.Sprint("f", i))
}

// relaxText compares the start of a string as integers, which needs none of the kernel's unbounded strings.
func (r *kernelFilterWriter) relaxText(f *value.Filter, negated bool) string {
	v := innermost(f.Left)
	// whole says that the text must end after want, and decisive that comparing want settles the test.
	want, whole, decisive := string(f.Text), true, true
	if f.Op == value.Glob {
		want, decisive = literalPrefix(want)
		whole = want == string(f.Text)
		decisive = decisive || whole
	}
	negated = negated != (f.Op == value.NotEqual)
	isText := v.Kind == value.String || v.Kind == value.Bytes
	fillsArray := v.Count > 0 && len(want) >= v.Count // and so has no NUL after it
	if !isText || v.Otherwise != nil || isOrdering(f.Op) || strings.Contains(want, "\x00") || fillsArray {
		return ""
	}
	if whole && v.Length == nil {
		want += "\x00"
	}
	compared := min(len(want), maxKernelText, v.At.Size)
	if negated && (!decisive || compared < len(want)) {
		return ""
	}
	join, equal, atLeast, before := value.And, value.Equal, value.GreaterEqual, len(r.fields)
	if negated {
		join, equal, atLeast = value.Or, value.NotEqual, value.Less
	}
	var terms []string
	if v.Length != nil {
		if whole {
			atLeast = equal
		}
		terms = append(terms, r.test(*v.Length, fmt.Sprintf("%%s %s %d", atLeast, len(want))))
	}
	for done, size := 0, 8; done < compared; done += size {
		for size > compared-done {
			size /= 2
		}
		chunk := value.Field{Read: v.At.Read, Offset: v.At.Offset + done, Size: size}
		terms = append(terms, r.test(chunk, fmt.Sprintf("%%s %s %d", equal, r.decode(want[done:done+size]))))
	}
	return r.join(join, terms, before)
}

func (r *kernelFilterWriter) decode(chunk string) uint64 {
	var word [8]byte
	if r.order == binary.BigEndian {
		copy(word[8-len(chunk):], chunk)
	} else {
		copy(word[:], chunk)
	}
	return r.order.Uint64(word[:])
}
