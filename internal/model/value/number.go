package value

// IsPlain reports a value that is one field, and has no Status at any hit.
func (v *Value) IsPlain() bool {
	return len(v.Through)+len(v.Within)+len(v.Asserts)+len(v.More) == 0 && v.At.Stride == 0 && !v.Absolute && !v.Raw
}

// Number returns an Int or Hex of at most 64 bits, with its sign extended, or a Pointer's address.
// It reports false if it was not read.
func (v *Value) Number(s *Slots) (uint64, bool) {
	if v.isBareField(s) {
		return s.number(&v.At)
	}
	r := v.read(s)
	return r.low, r.problem == ""
}

// isBareField reports an Int that needs no check. Most keys and sums are such, and are read at every event.
func (v *Value) isBareField(s *Slots) bool {
	return v.Kind == Int && s.Memory == nil && v.Origin == nil && v.At.Stride == 0 &&
		len(v.Through)+len(v.Within)+len(v.Asserts)+len(v.More) == 0
}
