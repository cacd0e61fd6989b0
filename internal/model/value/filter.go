package value

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
)

// Op is what a Filter does.
type Op string

// And, Or and Not combine Terms; the others test Left.
const (
	And          Op = "&&"
	Or           Op = "||"
	Not          Op = "!"
	Equal        Op = "=="
	NotEqual     Op = "!="
	Less         Op = "<"
	LessEqual    Op = "<="
	Greater      Op = ">"
	GreaterEqual Op = ">="
	AnyBit       Op = "&"
	Glob         Op = "~"
)

// Filter is a condition on values. A test of a value that was not read is
// neither true nor false, so it passes neither as it stands nor negated.
type Filter struct {
	Op    Op
	Terms []Filter
	Left  *Value
	// Right is a number to compare with. Without it, Left is a string to compare with Text.
	Right *Value
	Text  []byte
	// Untyped says that Left is a word whose width and sign are unknown. A test that hangs on them is undecided.
	Untyped bool
}

// truth is ordered so that min is "and" and max is "or".
type truth int8

const (
	no truth = iota - 1
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// Match reports whether a hit is known to meet the condition,
// and whether it is known either way. A nil Filter passes everything.
func (f *Filter) Match(s *Slots) (matches, decided bool) { return f.MatchWith(s, nil) }

// MatchWith is [Filter.Match] for a filter that also tests facts.
func (f *Filter) MatchWith(s *Slots, facts *Facts) (matches, decided bool) {
	if f == nil {
		return true, true
	}
	verdict := f.evaluate(s, facts)
	return verdict == yes, verdict != unknown
}

func (f *Filter) evaluate(s *Slots, facts *Facts) truth {
	switch f.Op {
	case And, Not:
		all := yes
		for i := 0; i < len(f.Terms) && all != no; i++ {
			all = min(all, f.Terms[i].evaluate(s, facts))
		}
		if f.Op == Not {
			return -all
		}
		return all
	case Or:
		some := no
		for i := 0; i < len(f.Terms) && some != yes; i++ {
			some = max(some, f.Terms[i].evaluate(s, facts))
		}
		return some
	}
	if f.Left == nil {
		return unknown
	}
	if f.testsHeldText() {
		return f.testInterface(s)
	}
	left, l := f.Left.target(s, facts)
	if l.problem != "" {
		return unknown
	}
	if f.Right == nil {
		if left.Kind == Interface {
			return truthOf(f.Op == NotEqual)
		}
		if left.Kind == Enum {
			var name []byte
			if i := left.label(l.low); i < len(left.Labels) {
				room := s.room()
				room.joined = append(room.joined[:0], left.Labels[i].Name...)
				name = room.joined
			}
			return f.compareText(name, name == nil)
		}
		return f.compareText(l.text, l.cut)
	}
	right, r := f.Right.target(s, facts)
	if r.problem != "" {
		return unknown
	}
	if f.Op == AnyBit {
		return truthOf(l.low&r.low != 0)
	}
	if left.Kind == Fact && left.Name == Duration && !facts.Returned {
		return f.Op.holdsFrom(cmp.Compare(l.low, r.low))
	}
	if f.Untyped && f.hangsOnType(left, l.low, r.low) {
		return unknown
	}
	if left.Kind != Float && right.Kind != Float {
		sign := int(truthOf(right.widen(&r)) - truthOf(left.widen(&l)))
		return f.Op.holds(cmp.Or(sign, cmp.Compare(l.high, r.high), cmp.Compare(l.low, r.low)))
	}
	a, b := left.real(&l), right.real(&r)
	if math.IsNaN(a) || math.IsNaN(b) {
		return truthOf(f.Op == NotEqual)
	}
	return f.Op.holds(cmp.Compare(a, b))
}

// hangsOnType reports a word that would compare otherwise as a signed number, or as a narrower one.
// Callers widen an argument to 32 bits, whereas a result may have junk above its first byte.
func (f *Filter) hangsOnType(left *Value, word, other uint64) bool {
	if f.Op == Equal || f.Op == NotEqual {
		equalIfShort := left.Raw && (word&math.MaxUint8 == other || word&math.MaxUint16 == other)
		return word != other && (word&math.MaxUint32 == other || equalIfShort)
	}
	return word>>(left.At.Width()-1) == 1 || word>>31 == 1
}

// target reads v, or what it leads to.
func (v *Value) target(s *Slots, facts *Facts) (*Value, reading) {
	if v.Kind == Fact {
		return v, facts.read(v.Name)
	}
	r := v.read(s)
	for r.problem == "" && len(r.members) == 1 && v.Kind != Struct && v.Kind != Array {
		v = &r.members[0]
		r = v.read(s)
	}
	return v, r
}

// widen fills in the upper 64 bits of an integer and reports whether it is negative.
func (v *Value) widen(r *reading) (negative bool) {
	if len(v.More) > 0 {
		return v.More[0].Signed && int64(r.high) < 0
	}
	negative = v.At.Signed && int64(r.low) < 0
	if negative {
		r.high = math.MaxUint64
	}
	return negative
}

func (v *Value) real(r *reading) float64 {
	if v.Kind == Float {
		return v.float(r)
	}
	if v.widen(r) {
		return -(float64(^r.high)*(1<<64) + float64(^r.low) + 1)
	}
	return float64(r.high)*(1<<64) + float64(r.low)
}

func (op Op) holds(order int) truth {
	switch op {
	case Equal:
		return truthOf(order == 0)
	case NotEqual:
		return truthOf(order != 0)
	case Less:
		return truthOf(order < 0)
	case LessEqual:
		return truthOf(order <= 0)
	case Greater:
		return truthOf(order > 0)
	case GreaterEqual:
		return truthOf(order >= 0)
	}
	return unknown
}

// compareText decides from the start of a string that was cut only what its rest cannot change.
func (f *Filter) compareText(b []byte, cut bool) truth {
	if f.Op == Glob {
		return glob(f.Text, b, cut)
	}
	order := bytes.Compare(b, f.Text)
	if cut && bytes.HasPrefix(f.Text, b) {
		if order != 0 {
			return unknown
		}
		order = 1
	}
	return f.Op.holds(order)
}

// Validate checks a filter from a file, whose probe has the given number of reads.
func (f *Filter) Validate(reads int) error {
	if f == nil {
		return nil
	}
	if err := f.validate(reads, 0); err != nil {
		return fmt.Errorf("the filter is damaged: %w", err)
	}
	return nil
}

func (f *Filter) validate(reads, depth int) error {
	if depth > 4*maxDepth {
		return errors.New("it is nested too deeply")
	}
	switch f.Op {
	case And, Or, Not:
		for i := range f.Terms {
			if err := f.Terms[i].validate(reads, depth+1); err != nil {
				return err
			}
		}
		return nil
	case Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, AnyBit, Glob:
		if f.Left == nil {
			return errors.New("a comparison has no value")
		}
		if f.Right == nil {
			return validateOperand(f.Left, reads)
		}
		return errors.Join(validateOperand(f.Left, reads), validateOperand(f.Right, reads))
	}
	return fmt.Errorf("operator %q is unknown to this version", f.Op)
}
