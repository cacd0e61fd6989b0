package ehframe

// Frame says where the caller's frame lies: at a register, by its DWARF number, plus an offset.
type Frame struct {
	Register uint64
	Offset   int64
	// Computed means that an expression takes the place of both.
	Computed bool
	// Outermost means that there is no return address.
	Outermost bool
}

// FrameAt returns the frame just before the instruction at address runs.
func (f Function) FrameAt(address uint64) (Frame, bool) {
	m := machine{common: f.common, location: f.Start}
	ok := m.run(f.common.program, address) && m.run(f.program, address)
	return m.frame, ok
}

// machine runs call frame instructions, and ignores those that say where registers are saved.
type machine struct {
	*common
	location   uint64
	frame      Frame
	remembered []Frame
}

func (m *machine) run(c cursor, until uint64) bool {
	for len(c.data) > 0 && m.location <= until {
		switch op := c.byte(); op >> 6 {
		case 0:
			m.step(op, &c)
		case 1: // advance_loc
			m.location += uint64(op&0x3f) * m.codeAlignment
		case 2: // offset
			c.unsigned()
		}
	}
	return !c.failed
}

func (m *machine) step(op byte, c *cursor) {
	switch op {
	case 0x00, 0x2d: // nop, negate_ra_state
	case 0x01: // set_loc
		m.location = c.pointer(m.addressEncoding)
	case 0x02: // advance_loc1
		m.location += uint64(c.byte()) * m.codeAlignment
	case 0x03, 0x04: // advance_loc2, advance_loc4
		m.location += c.fixed(2<<(op-0x03)) * m.codeAlignment
	case 0x05, 0x09, 0x11, 0x14, 0x15, 0x2f: // a register and a number
		c.unsigned()
		c.unsigned()
	case 0x06, 0x08, 0x2e: // restore_extended, same_value, args_size
		c.unsigned()
	case 0x07: // undefined
		if c.unsigned() == m.returnColumn {
			m.frame.Outermost = true
		}
	case 0x0a: // remember_state
		m.remembered = append(m.remembered, m.frame)
	case 0x0b: // restore_state
		last := len(m.remembered) - 1
		if last < 0 {
			c.fail()
			return
		}
		m.frame, m.remembered = m.remembered[last], m.remembered[:last]
	case 0x0c: // def_cfa
		m.frame.Register, m.frame.Offset, m.frame.Computed = c.unsigned(), int64(c.unsigned()), false
	case 0x12: // def_cfa_sf
		m.frame.Register, m.frame.Offset, m.frame.Computed = c.unsigned(), c.signed()*m.dataAlignment, false
	case 0x0d: // def_cfa_register
		m.frame.Register, m.frame.Computed = c.unsigned(), false
	case 0x0e: // def_cfa_offset
		m.frame.Offset = int64(c.unsigned())
	case 0x13: // def_cfa_offset_sf
		m.frame.Offset = c.signed() * m.dataAlignment
	case 0x0f: // def_cfa_expression
		c.take(c.unsigned())
		m.frame.Computed = true
	case 0x10, 0x16: // expression, val_expression
		c.unsigned()
		c.take(c.unsigned())
	default:
		c.fail()
	}
}
