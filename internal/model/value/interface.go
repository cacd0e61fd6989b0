package value

// TypeNames names a Go program's types by their hashes. All the values of one file share it.
type TypeNames struct{ ByHash map[uint32]string }

// The reasons that concern Go's interfaces.
const (
	UnknownType  = "not nil, but its dynamic type is unknown"
	OtherType    = "of another dynamic type"
	NilInterface = "nil interface"
)

// typeName finishes the reading of a TypeName.
func (v *Value) typeName(s *Slots, hash uint64) reading {
	name, known := v.Types.ByHash[uint32(hash)]
	if !known {
		return reading{problem: UnknownType}
	}
	room := s.room()
	room.joined = append(room.joined[:0], name...)
	return reading{text: room.joined}
}

// failedAssertion says why an interface on the way to v does not hold the type that was selected, or returns "".
func (v *Value) failedAssertion(s *Slots) string {
	for i := range v.Asserts {
		switch reached, r := v.Asserts[i].target(s, nil); {
		case r.problem != "":
			return r.problem
		case reached.Kind == Interface:
			return NilInterface
		}
	}
	return ""
}

// testInterface compares text with both the name of the dynamic type and the text that the interface holds.
// Where it holds none that can be read, only a type that matches decides the test.
func (f *Filter) testInterface(s *Slots) truth {
	holder := f.Left
	r := holder.read(s)
	for r.problem == "" && holder.Kind == Pointer {
		holder = &r.members[0]
		r = holder.read(s)
	}
	if r.problem != "" {
		return unknown
	}
	test := Filter{Op: f.Op, Text: f.Text}
	if f.Op == NotEqual {
		test.Op = Equal
	}
	verdict := no
	if len(r.members) > 0 {
		name := r.members[0].read(s)
		verdict = test.compareReading(&name)
		switch rich, held := holder.richForm(s); {
		case rich == nil:
			verdict = max(verdict, unknown)
		case rich.Kind == Message || rich.Kind == String || rich.Kind == TypeName:
			verdict = max(verdict, test.compareReading(&held))
		}
	}
	if f.Op == NotEqual {
		return -verdict
	}
	return verdict
}

func (f *Filter) compareReading(r *reading) truth {
	if r.problem != "" {
		return unknown
	}
	return f.compareText(r.text, r.cut)
}

// testsHeldText reports a comparison of text with an interface whose contents are read.
func (f *Filter) testsHeldText() bool {
	if f.Right != nil {
		return false
	}
	v := f.Left
	for v.Kind == Pointer {
		v = &v.Members[0]
	}
	return v.Kind == Interface && v.Rich != nil
}

// Has reports whether text is the name of some type, or with isGlob whether it matches one.
func (n *TypeNames) Has(text string, isGlob bool) bool {
	pattern := []byte(text)
	for _, name := range n.ByHash {
		if name == text || isGlob && glob(pattern, []byte(name), false) == yes {
			return true
		}
	}
	return false
}
