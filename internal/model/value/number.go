package value

// IsPlain reports a value that is one field, and has no Status at any hit.
func (v *Value) IsPlain() bool {
	return len(v.Through)+len(v.Within)+len(v.More) == 0 && !v.Absolute && !v.Raw
}

// Number returns an Int or Hex of at most 64 bits, with its sign extended, or a Pointer's address.
// It reports false if it was not read.
func (v *Value) Number(s *Slots) (uint64, bool) {
	r := v.read(s)
	return r.low, r.problem == ""
}
