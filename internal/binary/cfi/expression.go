package cfi

import "github.com/go-delve/delve/pkg/dwarf/op"

// Bounds on an expression, which may loop. Real ones take about ten steps and three slots.
const (
	maxSteps = 1000
	maxDepth = 64
)

// Thread is what an expression can ask about a stopped thread.
type Thread interface {
	// Register returns the value of a register, by its DWARF number.
	Register(number uint64) (uint64, error)
	// Load returns the unsigned number of 1, 2, 4 or 8 bytes at an address.
	Load(address uint64, size int) (uint64, error)
}

// Evaluate runs a DWARF expression of a [Row] or [Rule], with the initial values on its stack. Such expressions
// describe PLT stubs, signal frames and realigned stacks. The error is the thread's own, or [ErrMalformed].
// It allocates nothing.
func (f Format) Evaluate(expression []byte, thread Thread, initial ...uint64) (uint64, error) {
	e := evaluation{code: cursor{Format: f, data: expression}, whole: expression}
	for _, value := range initial {
		e.push(value)
	}
	for steps := 0; len(e.code.data) > 0; steps++ {
		if steps == maxSteps {
			return 0, ErrMalformed
		}
		if err := e.step(op.Opcode(e.code.byte()), thread); err != nil {
			return 0, err
		}
	}
	result := e.pop()
	if e.code.failed {
		return 0, ErrMalformed
	}
	return result, nil
}

// evaluation is DWARF's stack machine. Any fault of the expression makes its cursor fail.
type evaluation struct {
	code  cursor
	whole []byte
	stack [maxDepth]uint64
	depth int
}

func (e *evaluation) push(value uint64) {
	if e.depth == maxDepth {
		e.code.fail()
		return
	}
	e.stack[e.depth] = e.code.wrap(value)
	e.depth++
}

// peek returns the value that lies below the given number of others.
func (e *evaluation) peek(below int) uint64 {
	if below >= e.depth {
		e.code.fail()
		return 0
	}
	return e.stack[e.depth-1-below]
}

func (e *evaluation) pop() uint64 {
	value := e.peek(0)
	e.depth = max(e.depth-1, 0)
	return value
}

func (e *evaluation) signed(value uint64) int64 { return signExtend(value, uint(8*e.code.WordSize)) }

func (e *evaluation) step(opcode op.Opcode, thread Thread) error {
	switch {
	case opcode >= op.DW_OP_lit0 && opcode <= op.DW_OP_lit31:
		e.push(uint64(opcode - op.DW_OP_lit0))
	case opcode >= op.DW_OP_breg0 && opcode <= op.DW_OP_breg31:
		return e.pushRegister(thread, uint64(opcode-op.DW_OP_breg0))
	case opcode == op.DW_OP_bregx:
		return e.pushRegister(thread, e.code.uleb128())
	case opcode == op.DW_OP_deref:
		return e.load(thread, e.code.WordSize)
	case opcode == op.DW_OP_deref_size:
		return e.load(thread, int(e.code.byte()))
	default:
		e.compute(opcode)
	}
	return nil
}

func (e *evaluation) pushRegister(thread Thread, number uint64) error {
	value, err := thread.Register(number)
	e.push(value + uint64(e.code.sleb128()))
	return err
}

func (e *evaluation) load(thread Thread, size int) error {
	address := e.pop()
	if e.code.failed || size != 1 && size != 2 && size != 4 && size != 8 {
		return ErrMalformed
	}
	value, err := thread.Load(address, size)
	e.push(value)
	return err
}

// compute runs an operation that needs nothing of the thread.
func (e *evaluation) compute(opcode op.Opcode) {
	switch opcode {
	case op.DW_OP_nop:
	case op.DW_OP_const1u, op.DW_OP_const2u, op.DW_OP_const4u, op.DW_OP_const8u:
		e.push(e.code.fixed(constantSize(opcode)))
	case op.DW_OP_const1s, op.DW_OP_const2s, op.DW_OP_const4s, op.DW_OP_const8s:
		e.push(uint64(e.code.signedFixed(constantSize(opcode))))
	case op.DW_OP_constu:
		e.push(e.code.uleb128())
	case op.DW_OP_consts:
		e.push(uint64(e.code.sleb128()))

	case op.DW_OP_dup:
		e.push(e.peek(0))
	case op.DW_OP_over:
		e.push(e.peek(1))
	case op.DW_OP_pick:
		e.push(e.peek(int(e.code.byte())))
	case op.DW_OP_drop:
		e.pop()
	case op.DW_OP_swap:
		top, second := e.pop(), e.pop()
		e.push(top)
		e.push(second)
	case op.DW_OP_rot:
		top, second, third := e.pop(), e.pop(), e.pop()
		e.push(top)
		e.push(third)
		e.push(second)

	case op.DW_OP_abs:
		value := e.signed(e.pop())
		e.push(uint64(max(value, -value)))
	case op.DW_OP_neg:
		e.push(-e.pop())
	case op.DW_OP_not:
		e.push(^e.pop())
	case op.DW_OP_plus_uconst:
		e.push(e.pop() + e.code.uleb128())

	case op.DW_OP_skip:
		e.jump(e.code.signedFixed(2))
	case op.DW_OP_bra:
		distance := e.code.signedFixed(2)
		if e.pop() != 0 {
			e.jump(distance)
		}

	default:
		right, left := e.pop(), e.pop()
		e.push(e.binary(opcode, left, right))
	}
}

// constantSize relies on the order of the operations: an unsigned and a signed one for each of 1, 2, 4 and 8 bytes.
func constantSize(opcode op.Opcode) int { return 1 << ((opcode - op.DW_OP_const1u) / 2) }

func (e *evaluation) jump(distance int64) {
	target := int64(len(e.whole)-len(e.code.data)) + distance
	if e.code.failed || target < 0 || target > int64(len(e.whole)) {
		e.code.fail()
		return
	}
	e.code.data = e.whole[target:]
}

func (e *evaluation) binary(opcode op.Opcode, left, right uint64) uint64 {
	switch opcode {
	case op.DW_OP_plus:
		return left + right
	case op.DW_OP_minus:
		return left - right
	case op.DW_OP_mul:
		return left * right
	case op.DW_OP_div:
		if right != 0 {
			return uint64(e.signed(left) / e.signed(right))
		}
	case op.DW_OP_mod:
		if right != 0 {
			return left % right
		}
	case op.DW_OP_and:
		return left & right
	case op.DW_OP_or:
		return left | right
	case op.DW_OP_xor:
		return left ^ right
	case op.DW_OP_shl:
		return left << right
	case op.DW_OP_shr:
		return left >> right
	case op.DW_OP_shra:
		return uint64(e.signed(left) >> right)
	case op.DW_OP_eq:
		return truth(left == right)
	case op.DW_OP_ne:
		return truth(left != right)
	case op.DW_OP_lt:
		return truth(e.signed(left) < e.signed(right))
	case op.DW_OP_le:
		return truth(e.signed(left) <= e.signed(right))
	case op.DW_OP_gt:
		return truth(e.signed(left) > e.signed(right))
	case op.DW_OP_ge:
		return truth(e.signed(left) >= e.signed(right))
	}
	e.code.fail()
	return 0
}

func truth(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}
