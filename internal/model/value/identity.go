package value

// Identity is a number or a string, in a form that compares equal however wide its variable was.
type Identity struct {
	low, high uint64
	text      string
}

// HasIdentity reports whether the value is of a kind that [Value.Identity] can compare.
func (v *Value) HasIdentity() bool {
	switch v.Kind {
	case Int, Hex, Bool, Char, Enum, Pointer, String, Bytes, KernelString:
		return true
	default:
		return false
	}
}

// Identity returns what tells this value from others: of a pointer, its address.
// It reports false if the value was not read whole.
func (v *Value) Identity(s *Slots) (Identity, bool) {
	if v.Kind == Pointer {
		address := *v
		address.Kind = Hex
		return address.Identity(s)
	}
	r := v.read(s)
	if r.problem != "" || r.cut || !v.HasIdentity() {
		return Identity{}, false
	}
	if v.Kind == KernelString { // its number only says where it lies in the record
		r.low = 0
	}
	if v.At.Width()*(1+len(v.More)) <= 64 { // the high word only repeats the sign
		r.high = 0
	}
	return Identity{low: r.low, high: r.high, text: string(r.text)}, true
}
