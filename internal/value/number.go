package value

// Number returns an Int or Hex of at most 64 bits, with its sign extended. It reports false if it was not read.
func (v *Value) Number(s *Slots) (uint64, bool) {
	r := v.read(s)
	return r.low, r.problem == ""
}
