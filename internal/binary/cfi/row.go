package cfi

// Frame says where the CFA is: at a register, by its DWARF number, plus an offset.
type Frame struct {
	Register uint64
	Offset   int64
	// Computed means that an expression takes the place of both.
	Computed bool
	// Outermost means that there is no return address: this is the first frame of its thread.
	Outermost bool
}

// Columns is the number of registers that a [Row] has rules for. It covers the general registers and the return
// address of x86 and arm64. Rules for vector registers never lead to a caller, and are dropped.
const Columns = 33

// Row holds every rule for one instruction.
type Row struct {
	Frame
	// Expression computes the CFA, if it is Computed.
	Expression []byte
	// Rules says how to find the value that each register has in the caller, by DWARF number.
	Rules [Columns]Rule
	// ReturnColumn is the register whose rule gives the return address.
	ReturnColumn uint64
	// Signed means that the return address carries an arm64 pointer authentication code.
	Signed bool
}

// Rule says how to find the value that a register has in the caller.
type Rule struct {
	Kind RuleKind
	// Operand is an offset from the CFA, or the number of another register.
	Operand int64
	// Expression is to be evaluated with the CFA on its stack.
	Expression []byte
}

// RuleKind is one of DWARF's register rules.
type RuleKind uint8

// The kinds of rule.
const (
	Unspecified   RuleKind = iota // the table is silent, so the calling convention decides
	Undefined                     // the value is lost
	SameValue                     // the register has not been changed
	Offset                        // it is saved at the CFA plus Operand
	ValOffset                     // it is the CFA plus Operand
	Register                      // it is in the register Operand
	Expression                    // it is saved at the address that Expression computes
	ValExpression                 // it is what Expression computes
)

// FrameAt returns where the CFA is just before the instruction at address runs. It is quicker than [FDE.RowAt].
func (f FDE) FrameAt(address uint64) (Frame, error) {
	var m machine
	err := m.run(f, address)
	return m.frame, err
}

// RowAt returns the rules that hold just before the instruction at address runs.
func (f FDE) RowAt(address uint64) (Row, error) {
	m := machine{state: state{rules: make([]Rule, Columns)}}
	if err := m.run(f, address); err != nil {
		return Row{}, err
	}
	if !m.hasCFA {
		return Row{}, ErrMalformed
	}
	return Row{
		Frame:        m.frame,
		Expression:   m.expression,
		Rules:        [Columns]Rule(m.rules),
		ReturnColumn: f.cie.returnColumn,
		Signed:       m.signed,
	}, nil
}
