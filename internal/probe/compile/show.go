package compile

import (
	"cmp"
	"reflect"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// detail is how much of a value is read. Every value gets one level before any gets the next.
type detail int

const (
	numbersOnly detail = iota
	withStrings
	everything
)

// How much of an aggregate is shown unasked. Naming a value doubles the first three.
const (
	maxMembers       = 24
	maxElements      = 16
	maxParts         = 128
	maxLargeElements = 4
	maxNesting       = 5
)

// valueBuilder builds the recipe that shows one named value, and adds the reads that this needs.
type valueBuilder struct {
	compiler *compiler
	// reads are the compiler's.
	reads  *reads
	detail detail
	// scale multiplies the limits on members, elements and parts.
	scale int
	// parts is how many more members and elements may be described.
	parts      int
	stringSize int
	// isPlain keeps values from getting rich forms.
	isPlain bool
	// isSummarised is set inside a struct that text does not show in full. One element of a slice is enough there.
	isSummarised bool
	forms        libraryForms
}

// position is where in a value an object is.
type position struct {
	depth int
	// followed is set behind a pointer. uncertain is set in a union, whose pointers may be something else.
	followed, uncertain bool
	// checked counts the pointers that enclosing values have checked.
	checked int
}

// show returns the recipe for a value, at one level of detail.
func (c *compiler) show(n namedObject, level detail) value.Value {
	s := valueBuilder{compiler: c, reads: &c.reads, detail: level, scale: 2, stringSize: c.request.stringSize}
	if n.automatic {
		s.scale = 1
	}
	s.parts = maxParts * s.scale
	v := s.value(n.object, position{followed: n.receiver})
	if n.rawResult && v.Kind == value.Hex {
		v.Kind, v.Raw, v.Integer = value.Int, true, n.integerResult
		v.At.Signed = n.typ.Size > 1
	}
	v.Untyped = v.Kind == value.Hex && n.isBareWord()
	v.Name = n.name
	return v
}

func missing(reason string) value.Value { return value.Value{Kind: value.Missing, Reason: reason} }

// value describes o, behind the checks of the pointers that lead to it.
func (s *valueBuilder) value(o object, at position) value.Value {
	var through []value.Field
	for _, address := range o.through[min(at.checked, len(o.through)):] {
		f, reason := s.reads.pointer(address)
		if reason != "" {
			return missing(reason)
		}
		through = append(through, f)
	}
	var within []value.Bound
	var asserts []value.Value
	for _, b := range o.within {
		if b.holder != nil {
			asserts = append(asserts, s.assertion(b))
			continue
		}
		if b.variantOf != nil {
			asserts = append(asserts, s.variantAssertion(b))
			continue
		}
		f, reason := s.compiler.number(b.length, b.length.typ.Size)
		if reason != "" {
			return missing(reason)
		}
		within = append(within, value.Bound{Length: f, Index: b.index})
	}
	outside := at
	at.checked, o.within = len(o.through), nil
	s.parts--
	v := s.unchecked(o, at)
	if v.Kind != value.Missing {
		v.Through, v.Within = append(through, v.Through...), within
		v.Absolute, v.Asserts, v.ZeroIfNull = o.absolute, asserts, o.zeroIfNull
		if o.otherwise != nil {
			s.parts++
			v.Otherwise = new(s.value(*o.otherwise, outside))
		}
	}
	return v
}

// unchecked describes o by its type, taking for granted that the way to it is sound.
func (s *valueBuilder) unchecked(o object, at position) value.Value {
	t := o.typ
	if len(o.at) == 1 && o.at[0].Missing != "" && o.at[0].Size >= t.Size && t.Size > 0 {
		return missing(o.at[0].Missing)
	}
	if seq, ok := asSequence(o); ok && !at.uncertain {
		return s.sequence(seq, at)
	}
	if v, ok := s.goValue(o, at); ok {
		return v
	}
	switch {
	case o.onlyTag:
		return s.compiler.tag(o)
	case o.isVtable:
		return s.concreteType(o)
	}
	if v, ok := s.libraryValue(o, at); ok {
		return v
	}
	switch t.Kind {
	case debuginfo.Pointer:
		return s.follow(o, at)
	case debuginfo.Array:
		return s.array(o, at)
	case debuginfo.Struct, debuginfo.Union:
		return s.aggregate(o, at)
	case debuginfo.Opaque, debuginfo.Void:
		return missing("of a type that cannot be shown: " + t.Name)
	}
	return s.compiler.scalar(o)
}

// scalar describes a number, a character, an enum or an address.
func (c *compiler) scalar(o object) value.Value {
	t := o.typ
	v := value.Value{Kind: value.Int}
	if isReference(t) {
		v.Indirection = indirectionOf(t)
	}
	switch {
	case t.Kind == debuginfo.Pointer || t.GoKind == reflect.Uintptr:
		v.Kind = value.Hex
	case t.Kind == debuginfo.Bool:
		v.Kind = value.Bool
	case t.Kind == debuginfo.Char && o.bits == 0:
		v.Kind = value.Char
	case t.Kind == debuginfo.Enum:
		v.Kind = value.Enum
	case t.Kind == debuginfo.Float:
		v.Kind = value.Float
		if t.Size != 4 && t.Size != 8 {
			return c.wideFloat(o)
		}
	}
	size, reason := t.Size, ""
	p, into := o.piece()
	low := min(p.Size-into, wordBytes)
	if t.Kind == debuginfo.Int && o.bits == 0 && p.Missing == "" && low < size { // it takes two words
		size = low
		v.More = make([]value.Field, 1)
		if !c.littleEndian() {
			return missing(debuginfo.Computed)
		}
		v.More[0], reason = c.number(o.part(t, low), t.Size-low)
	}
	var lowReason string
	v.At, lowReason = c.number(o, size)
	if cmp.Or(lowReason, reason) != "" {
		return missing(cmp.Or(lowReason, reason))
	}
	v.At.Signed = v.At.Signed && v.More == nil
	if p.InMemory && readsPastObject(o, v.At) {
		v.Origin = c.origin(p.At.Plus(into), v.At)
	}
	for _, label := range t.Labels {
		if v.Kind == value.Enum && (o.bits == 0 || fit(label.Number, v.At) == label.Number) {
			v.Labels = append(v.Labels, value.Label{Number: fit(label.Number, v.At), Name: label.Name})
		}
	}
	return v
}

// readsPastObject reports whether the word that holds a field may reach beyond what is known to be readable.
// A single byte at the start of its word is copied whatever follows it.
func readsPastObject(o object, f value.Field) bool {
	lastByte := (f.Offset + f.Size - 1) % wordBytes
	spare := int64(wordBytes - 1 - lastByte)
	isFirstByte := f.Size <= 1 && f.Offset%wordBytes == 0
	return spare > 0 && o.offset+int64(f.Size)+spare > o.extent && !isFirstByte
}

// origin returns what tells whether the word that holds f, at an address, may have run into an unmapped page.
// x86 copies every byte up to the fault, and words in the stack or the file are aligned.
func (c *compiler) origin(address debuginfo.Operand, f value.Field) *value.Field {
	if c.arch.Name != "arm64" || c.isStackOrFile(address) {
		return nil
	}
	if origin, reason := c.reads.word(address.Plus(-int64(f.Offset))); reason == "" {
		return &origin
	}
	return nil
}

// fit returns n as reading it through f would give it.
func fit(n uint64, f value.Field) uint64 {
	spare := 64 - f.Width()
	if f.Signed {
		return uint64(int64(n<<spare) >> spare)
	}
	return n << spare >> spare
}

func isText(t *debuginfo.Type) bool { return t.Kind == debuginfo.Char && t.Size == 1 }

// follow shows text, and one level of what else is worth following. Other pointers are addresses.
func (s *valueBuilder) follow(o object, at position) value.Value {
	t, err := o.typ.Target()
	if err != nil {
		s.compiler.note("Some pointers are not followed: %v.", err)
		return s.compiler.scalar(o)
	}
	_, isSequence := asSequence(object{typ: t})
	// The insides of a FILE, a Go map and a channel mean nothing to the program's author.
	isHandle := t.Tag == "_IO_FILE" || o.typ.GoKind == reflect.Map || o.typ.GoKind == reflect.Chan
	isRecord := t.Kind == debuginfo.Struct && len(t.Members)+len(t.Variants) > 0 && !isHandle
	standsForTarget := isReference(o.typ) || o.owns && t.Kind != debuginfo.Void && !isHandle
	isString := isText(t) && !standsForTarget
	switch {
	case at.uncertain || s.detail == numbersOnly || at.depth > maxNesting:
		return s.compiler.scalar(o)
	case isString || standsForTarget && isSequence:
	case at.followed || !isRecord && (!standsForTarget || t.Kind == debuginfo.Opaque):
		return s.compiler.scalar(o)
	}
	address, reason := o.operand()
	if reason != "" {
		return missing(reason)
	}
	v := value.Value{Kind: value.Pointer, Null: o.null, Indirection: indirectionOf(o.typ)}
	if s.compiler.isGo {
		v.Null = "nil"
	}
	neverNull := s.compiler.isStackOrFile(address) || address.Base == commVariable
	if !neverNull {
		v.At, reason = s.reads.pointer(address)
		if reason != "" {
			return missing(reason)
		}
	}
	var target value.Value
	pointee := s.compiler.pointee(o, t)
	switch {
	case o.unbounded:
		target = s.kernelString(address)
	case isString:
		target = s.text(address, s.stringSize+1)
	default:
		target = s.value(pointee, position{depth: at.depth, followed: true, checked: len(pointee.through)})
	}
	if neverNull {
		return target
	}
	v.Members = []value.Value{target}
	return v
}

// kernelString describes text that the kernel measures and copies itself.
func (s *valueBuilder) kernelString(address debuginfo.Operand) value.Value {
	from := address.Expr
	if address.Base != commVariable {
		from = address.Deref().Expr
	}
	i, reason := s.reads.add(fetch.Read{Kind: fetch.String, From: from})
	if reason != "" {
		return missing(reason)
	}
	return value.Value{Kind: value.KernelString, At: value.Field{Read: i, Size: 4}}
}

// text describes at most size bytes of text at an address.
func (s *valueBuilder) text(address debuginfo.Operand, size int) value.Value {
	fields, reason := s.reads.span(address, size)
	if reason != "" {
		return missing(reason)
	}
	for _, f := range fields {
		s.reads.texts = append(s.reads.texts, f.Read)
	}
	return value.Value{Kind: value.String, At: fields[0], More: fields[1:], Origin: s.compiler.origin(address, fields[0])}
}
