package cfi

import "slices"

// The DW_CFA_ instructions. The first three keep an operand in their low six bits.
const (
	cfaAdvanceLoc  = 0x40
	cfaOffset      = 0x80
	cfaRestore     = 0xc0
	cfaOperandMask = 0x3f

	cfaNop                        = 0x00
	cfaSetLoc                     = 0x01
	cfaAdvanceLoc1                = 0x02
	cfaAdvanceLoc2                = 0x03
	cfaAdvanceLoc4                = 0x04
	cfaOffsetExtended             = 0x05
	cfaRestoreExtended            = 0x06
	cfaUndefined                  = 0x07
	cfaSameValue                  = 0x08
	cfaRegister                   = 0x09
	cfaRememberState              = 0x0a
	cfaRestoreState               = 0x0b
	cfaDefCFA                     = 0x0c
	cfaDefCFARegister             = 0x0d
	cfaDefCFAOffset               = 0x0e
	cfaDefCFAExpression           = 0x0f
	cfaExpression                 = 0x10
	cfaOffsetExtendedSF           = 0x11
	cfaDefCFASF                   = 0x12
	cfaDefCFAOffsetSF             = 0x13
	cfaValOffset                  = 0x14
	cfaValOffsetSF                = 0x15
	cfaValExpression              = 0x16
	cfaAArch64NegateRAStateWithPC = 0x2c
	cfaAArch64NegateRAState       = 0x2d
	cfaGNUArgsSize                = 0x2e
	cfaGNUNegativeOffsetExtended  = 0x2f
)

// maxRemembered bounds the nesting of DW_CFA_remember_state. Compilers use one level.
const maxRemembered = 256

// state is the row being built, and what DW_CFA_remember_state saves.
type state struct {
	frame      Frame
	hasCFA     bool
	signed     bool
	expression []byte
	// rules is empty if only the frame is wanted.
	rules []Rule
}

func (s state) clone() state {
	s.rules = slices.Clone(s.rules)
	return s
}

// machine runs call frame instructions.
type machine struct {
	state
	cie      *cie
	location uint64
	// initial is the state that the CIE leaves, to which DW_CFA_restore returns a register.
	initial    state
	remembered []state
}

// run brings the state to that of the instruction at address.
func (m *machine) run(f FDE, address uint64) error {
	if address < f.Start || address >= f.End {
		return ErrNotCovered
	}
	m.cie, m.location = f.cie, f.Start
	if !m.runUntil(f.cie.instructions, address) {
		return ErrMalformed
	}
	m.initial = m.clone()
	if !m.runUntil(f.instructions, address) {
		return ErrMalformed
	}
	return nil
}

func (m *machine) runUntil(c cursor, address uint64) (ok bool) {
	for len(c.data) > 0 && m.location <= address {
		opcode := c.byte()
		operand := uint64(opcode & cfaOperandMask)
		switch opcode &^ cfaOperandMask {
		case cfaAdvanceLoc:
			m.advance(operand)
		case cfaOffset:
			m.setRule(operand, Rule{Kind: Offset, Operand: m.factored(&c)})
		case cfaRestore:
			m.restore(operand)
		default:
			m.step(opcode, &c)
		}
	}
	return !c.failed
}

// step runs an instruction whose operands follow it.
func (m *machine) step(opcode byte, c *cursor) {
	switch opcode {
	case cfaNop:
	case cfaGNUArgsSize: // matters only when an exception is caught
		c.uleb128()
	case cfaAArch64NegateRAState, cfaAArch64NegateRAStateWithPC:
		m.signed = !m.signed

	case cfaSetLoc:
		m.location = c.pointer(m.cie.addressEncoding)
	case cfaAdvanceLoc1:
		m.advance(c.fixed(1))
	case cfaAdvanceLoc2:
		m.advance(c.fixed(2))
	case cfaAdvanceLoc4:
		m.advance(c.fixed(4))

	case cfaDefCFA:
		m.setCFARegister(c.uleb128())
		m.frame.Offset = int64(c.uleb128())
	case cfaDefCFASF:
		m.setCFARegister(c.uleb128())
		m.frame.Offset = m.signedFactored(c)
	case cfaDefCFARegister:
		m.setCFARegister(c.uleb128())
	case cfaDefCFAOffset:
		m.frame.Offset = int64(c.uleb128())
	case cfaDefCFAOffsetSF:
		m.frame.Offset = m.signedFactored(c)
	case cfaDefCFAExpression:
		m.expression = c.block().data
		m.frame.Computed, m.hasCFA = true, true

	case cfaRememberState:
		if len(m.remembered) == maxRemembered {
			c.fail()
			return
		}
		m.remembered = append(m.remembered, m.clone())
	case cfaRestoreState:
		last := len(m.remembered) - 1
		if last < 0 {
			c.fail()
			return
		}
		m.state = m.remembered[last]
		m.remembered = m.remembered[:last]

	case cfaRestoreExtended:
		m.restore(c.uleb128())
	default:
		register := c.uleb128()
		m.setRule(register, m.readRule(opcode, c))
	}
}

// readRule reads the rest of an instruction that gives one register a rule.
func (m *machine) readRule(opcode byte, c *cursor) Rule {
	switch opcode {
	case cfaUndefined:
		return Rule{Kind: Undefined}
	case cfaSameValue:
		return Rule{Kind: SameValue}
	case cfaOffsetExtended:
		return Rule{Kind: Offset, Operand: m.factored(c)}
	case cfaOffsetExtendedSF:
		return Rule{Kind: Offset, Operand: m.signedFactored(c)}
	case cfaGNUNegativeOffsetExtended:
		return Rule{Kind: Offset, Operand: -m.factored(c)}
	case cfaValOffset:
		return Rule{Kind: ValOffset, Operand: m.factored(c)}
	case cfaValOffsetSF:
		return Rule{Kind: ValOffset, Operand: m.signedFactored(c)}
	case cfaRegister:
		return Rule{Kind: Register, Operand: int64(c.uleb128())}
	case cfaExpression:
		return Rule{Kind: Expression, Expression: c.block().data}
	case cfaValExpression:
		return Rule{Kind: ValExpression, Expression: c.block().data}
	}
	c.fail()
	return Rule{}
}

func (m *machine) advance(delta uint64) { m.location += delta * m.cie.codeAlignment }

// factored reads an offset that is stored divided by the data alignment.
func (m *machine) factored(c *cursor) int64 { return int64(c.uleb128()) * m.cie.dataAlignment }

func (m *machine) signedFactored(c *cursor) int64 { return c.sleb128() * m.cie.dataAlignment }

func (m *machine) setCFARegister(register uint64) {
	m.frame.Register = register
	m.frame.Computed, m.hasCFA = false, true
}

func (m *machine) setRule(register uint64, rule Rule) {
	if register == m.cie.returnColumn {
		m.frame.Outermost = rule.Kind == Undefined
	}
	if register < uint64(len(m.rules)) {
		m.rules[register] = rule
	}
}

func (m *machine) restore(register uint64) {
	if register == m.cie.returnColumn {
		m.frame.Outermost = m.initial.frame.Outermost
	}
	if register < uint64(len(m.initial.rules)) {
		m.rules[register] = m.initial.rules[register]
	}
}
