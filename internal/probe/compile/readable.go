package compile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// NamedArg is a fetch argument for an event that people read with cat.
type NamedArg struct{ Name, Fetch, Type string }

// The kernel's limits on a name, and what is left of a definition's for the arguments.
const (
	maxArgName  = 32
	maxArgs     = 120
	maxArgsText = 3600
	// maxFilterText is the longest string that the kernel's filters compare.
	maxFilterText = 255
)

// Readable returns the values, and what the filter tests, with readable names and the kernel's nearest types.
// Members are flattened to req_id. Text that ends in a NUL has the kernel's unbounded type, string.
// Call it after any rebasing of Reads.
func (c *Compiled) Readable() []NamedArg { return c.spell().args }

// ReadableFilter returns the filter in the names that Readable gives, or "" if there is none.
// It fails if the kernel alone cannot make the same test.
func (c *Compiled) ReadableFilter() (string, error) {
	s := c.spell()
	return s.filter, s.err
}

// Unreadable says, a sentence each, what Readable has to leave out.
func (c *Compiled) Unreadable() []string { return c.spell().omitted }

// readableWriter turns compiled values into arguments that the kernel prints readably.
type readableWriter struct {
	compiled *Compiled
	args     []NamedArg
	// text is how many bytes of a definition the arguments take.
	text    int
	omitted []string
	filter  string
	err     error
}

func (c *Compiled) spell() *readableWriter {
	s := &readableWriter{compiled: c}
	for i := range c.Values {
		s.value(&c.Values[i], c.Values[i].Name)
	}
	// The kernel prints a number behind a null pointer as any other, so the pointers are shown too.
	for _, v := range c.Values {
		if slices.Contains(c.chains, v.Name) {
			for _, pointer := range v.Through {
				s.pointerName(pointer, v.Name)
			}
		}
	}
	if c.Filter != nil {
		s.filter = s.condition(c.Filter, false)
	}
	return s
}

func (s *readableWriter) value(v *value.Value, name string) {
	if len(v.Asserts) > 0 {
		s.omit(name, "selected by its dynamic type or its variant, which the kernel cannot check")
		return
	}
	switch v.Kind {
	case value.Missing:
		s.omit(name, v.Reason)
	case value.Pointer:
		if target := &v.Members[0]; target.Kind == value.Struct {
			s.number(v.At, "x", name)
		}
		s.value(&v.Members[0], name)
	case value.Struct:
		for _, member := range v.Members {
			member.Asserts = nil // an optional's flag is recorded beside its value
			s.value(&member, name+"_"+member.Name)
		}
	case value.Array, value.String, value.Bytes, value.KernelString:
		s.sequence(v, name)
	case value.Hex, value.Float, value.Interface:
		s.number(v.At, "x", name)
	default:
		if v.Raw {
			s.number(v.At, "x", name)
			return
		}
		s.number(v.At, "", name)
		if len(v.More) > 0 {
			s.number(v.More[0], "", name+"_high")
		}
	}
}

func (s *readableWriter) omit(name, reason string) {
	if reason != value.NeedsBPF { // the one reason that has its own verb
		reason = "is " + reason
	}
	s.omitted = append(s.omitted, fmt.Sprintf("%s is not recorded: it %s.", name, reason))
}

// number adds a field in decimal, or in the base that letter names. It returns the field's name, or "".
func (s *readableWriter) number(f value.Field, letter, name string) string {
	field, exact := s.compiled.kernelField(f)
	_, reachable := s.compiled.source(f)
	container := containerBits(int(f.Shift) + f.Width())
	switch {
	case f.Size == 0:
		field = KernelField{fetch.Expr{Base: fmt.Sprintf(`\%d`, int64(fit(f.Add, f)))}, field.Type[:1] + "64"}
	case !reachable || !exact && f.Signed:
		s.omit(name, "computed in a way that the kernel cannot print")
		return ""
	case !exact:
		field.Type, letter = fmt.Sprintf("b%d@%d/%d", f.Width(), f.Shift, container), ""
	}
	return s.add(name, field.From, cmp.Or(letter, field.Type[:1])+field.Type[1:])
}

// containerBits returns the width of the smallest of the kernel's integers that holds n bits, or of its largest.
func containerBits(n int) int {
	width := 8
	for width < n && width < 64 {
		width *= 2
	}
	return width
}

func (s *readableWriter) sequence(v *value.Value, name string) string {
	const maxShown = 32
	if v.Length != nil && v.Length.Size > 0 {
		s.number(*v.Length, "", name+"_len")
	}
	from, ok := s.compiled.source(v.At)
	switch {
	case v.Kind == value.Array:
		s.elements(v, name)
		return ""
	case !ok || len(from.Loads) == 0 && v.Kind != value.KernelString:
		s.omit(name, "text in registers")
		return ""
	case v.Length != nil:
		return s.add(name, from, fmt.Sprintf("x8[%d]", min(v.At.Size, maxShown)))
	}
	return s.add(name, from, "string")
}

func (s *readableWriter) elements(v *value.Value, name string) {
	if len(v.Members) > 0 {
		first := &v.Members[0]
		field, ok := s.compiled.kernelField(first.At)
		if first.Kind == value.Hex || first.Kind == value.Float {
			field.Type = "x" + field.Type[1:]
		}
		if ok && len(field.From.Loads) > 0 && first.Members == nil && first.More == nil && first.Kind != value.String {
			s.add(name, field.From, fmt.Sprintf("%s[%d]", field.Type, len(v.Members)))
			return
		}
	}
	for i := range v.Members {
		s.value(&v.Members[i], fmt.Sprint(name, "_", i))
	}
}

// add returns the name that the argument gets, or "" if there is no room for it.
func (s *readableWriter) add(wanted string, from fetch.Expr, typ string) string {
	arg := NamedArg{Name: identifier(wanted), Fetch: from.String(), Type: typ}
	for n := 2; ; n++ {
		i := slices.IndexFunc(s.args, func(have NamedArg) bool { return have.Name == arg.Name })
		if i < 0 {
			break
		}
		if s.args[i] == arg {
			return arg.Name
		}
		suffix, base := fmt.Sprint("_", n), identifier(wanted)
		arg.Name = base[:min(len(base), maxArgName-len(suffix))] + suffix
	}
	size := len(arg.Name) + len(arg.Fetch) + len(arg.Type) + len(" =:")
	if len(s.args) == maxArgs || s.text+size > maxArgsText {
		s.omit(wanted, noRoom)
		return ""
	}
	s.args = append(s.args, arg)
	s.text += size
	return arg.Name
}

// identifier turns req->hdr.len into req_hdr_len, avoiding the names that the kernel keeps.
func identifier(source string) string {
	name := strings.Join(strings.FieldsFunc(source, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}), "_")
	if name == "" || isDigits(name[:1]) || strings.HasPrefix(name, "common_") || strings.HasPrefix(name, "__probe_") {
		name = "v_" + name
	}
	return name[:min(len(name), maxArgName)]
}

// condition is exact: each test also requires that the pointers on its way are not null.
func (s *readableWriter) condition(f *value.Filter, negated bool) string {
	if f.Op == value.Not {
		return s.condition(&f.Terms[0], !negated)
	}
	var terms []string
	op := value.And
	if f.Left == nil {
		op = f.Op
		if negated {
			op = opposite[op]
		}
		for i := range f.Terms {
			terms = append(terms, s.condition(&f.Terms[i], negated))
		}
		return joinTerms(op, terms)
	}
	test := s.test(f, negated)
	lacksPointer := false
	for v := f.Left; ; v = &v.Members[0] {
		pointers := v.Through
		if v.Kind == value.Pointer {
			pointers = append(slices.Clip(pointers), v.At)
		}
		for _, pointer := range pointers {
			name := s.pointerName(pointer, f.Left.Name)
			lacksPointer = lacksPointer || name == ""
			terms = append(terms, name+" != 0")
		}
		if len(v.Within)+len(v.Asserts) > 0 {
			test = ""
		}
		if v.Kind != value.Pointer {
			break
		}
	}
	if f.Left.Raw && f.Left.At.Width() > 8 && f.Op != value.AnyBit {
		s.err = errUntypedResult // the kernel cannot leave a test undecided
	}
	if test == "" || lacksPointer {
		s.err = diag.Failf("the kernel cannot make the test of %s by itself", f.Left.Name).
			Hintf("use this filter with `uprobe trace`")
	}
	return joinTerms(op, append(terms, test))
}

func (s *readableWriter) pointerName(pointer value.Field, subject string) string {
	field, _ := s.compiled.kernelField(pointer)
	for _, have := range s.args {
		if have.Fetch == field.From.String() && have.Type == "x"+field.Type[1:] {
			return have.Name
		}
	}
	return s.number(pointer, "x", subject+"_via")
}

func (s *readableWriter) test(f *value.Filter, negated bool) string {
	if f.Tests(value.FactNames...) {
		return ""
	}
	v := innermost(f.Left)
	if f.Right != nil {
		letter := ""
		if v.Kind == value.Hex {
			letter = "x"
		}
		if test, ok := numberTest(f, negated); ok {
			if name := s.number(v.At, letter, f.Left.Name); name != "" {
				return fmt.Sprintf(test, name)
			}
		}
		return ""
	}
	// The kernel has no escapes in quotes, and takes a leading ! in a pattern to negate it.
	text := string(f.Text)
	canQuote := len(text) <= maxFilterText && !strings.ContainsAny(text, "\"\n\x00") && !strings.HasPrefix(text, "!")
	endsInNUL := v.Kind == value.KernelString || v.Kind == value.String && v.Length == nil
	if !endsInNUL || isOrdering(f.Op) || !canQuote {
		return ""
	}
	name := s.sequence(v, f.Left.Name)
	if name == "" {
		return ""
	}
	test := fmt.Sprintf(`%s %s "%s"`, name, f.Op, text)
	if negated {
		return "!(" + test + ")"
	}
	return test
}
