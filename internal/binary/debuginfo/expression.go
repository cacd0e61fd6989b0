package debuginfo

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"

	"github.com/go-delve/delve/pkg/dwarf/leb128"
	"github.com/go-delve/delve/pkg/dwarf/op"

	"github.com/uprobe/uprobe/internal/binary/cfi"
)

// Operations that delve has no names for.
const (
	opImplicitPointer    op.Opcode = 0xa0
	opAddrx              op.Opcode = 0xa1
	opConstx             op.Opcode = 0xa2
	opEntryValue         op.Opcode = 0xa3
	opGNUPushTLSAddress  op.Opcode = 0xe0
	opGNUUninit          op.Opcode = 0xf0
	opGNUImplicitPointer op.Opcode = 0xf2
	opGNUEntryValue      op.Opcode = 0xf3
	opGNUParameterRef    op.Opcode = 0xfa
	opGNUAddrIndex       op.Opcode = 0xfb
	opGNUConstIndex      op.Opcode = 0xfc
)

// point is the instruction at which locations are wanted.
type point struct {
	data     *Data
	function entry
	pc       uint64
	// view picks among the states that gcc describes at one address; lastView is the state that the instruction sees.
	view    uint64
	atEntry bool
}

// evaluation runs a DWARF expression on operands that are known only at a hit. op.ExecuteStackProgram needs their values.
type evaluation struct {
	*point
	unit  *unit
	code  *bytes.Buffer
	stack []Operand
	// held says that the top of the stack is the value, not its address.
	held    bool
	literal []byte
	missing string
	// nested is set for a frame base, which cannot use itself.
	nested bool
}

func (p *point) evaluate(u *unit, code []byte, nested bool) (location Location) {
	e := evaluation{point: p, unit: u, code: bytes.NewBuffer(code), nested: nested}
	var offset int64
	for e.code.Len() > 0 {
		opcode := op.Opcode(e.code.Next(1)[0])
		if opcode != op.DW_OP_piece {
			if !e.step(opcode) {
				// The length of its operands is unknown, so the remaining pieces are lost too.
				e.lose(Computed)
				return append(location, Piece{Offset: offset, Size: whole, Missing: e.missing})
			}
			continue
		}
		size := min(int64(e.unsigned()&(1<<62-1)), maxTypeSize)
		location = append(location, e.finish(offset, size)...)
		offset += size
	}
	if location == nil {
		return e.finish(0, whole)
	}
	return location
}

func (e *evaluation) finish(offset, size int64) Location {
	defer func() { e.stack, e.held, e.literal, e.missing = nil, false, nil, "" }()
	if e.literal != nil && e.missing == "" {
		return e.data.literal(e.literal, offset)
	}
	piece := Piece{Offset: offset, Size: size, At: e.pop(), InMemory: !e.held}
	if e.missing != "" {
		return Location{{Offset: offset, Size: size, Missing: e.missing}}
	}
	if e.held {
		piece.Size = min(size, 8)
	}
	return Location{piece}
}

// literal is the location of a constant that DWARF spells out.
func (d *Data) literal(b []byte, offset int64) (location Location) {
	for ; len(b) > 0; offset += 8 {
		size := min(len(b), 8)
		location = append(location, Piece{Offset: offset, Size: int64(size), At: Operand{Add: int64(d.decode(b[:size]))}})
		b = b[size:]
	}
	return location
}

func (d *Data) littleEndian() bool { return d.arch.Order == binary.LittleEndian }

func (d *Data) decode(b []byte) (n uint64) {
	for i, c := range b {
		if d.littleEndian() {
			n |= uint64(c) << (8 * i)
		} else {
			n = n<<8 | uint64(c)
		}
	}
	return n
}

func (e *evaluation) lose(reason string) {
	if e.missing == "" {
		e.missing = reason
	}
}

func (e *evaluation) push(o Operand) { e.stack = append(e.stack, o) }

func (e *evaluation) pop() Operand {
	if len(e.stack) == 0 {
		e.lose(OptimisedOut)
		return Operand{}
	}
	top := e.stack[len(e.stack)-1]
	e.stack = e.stack[:len(e.stack)-1]
	return top
}

func (e *evaluation) unsigned() uint64 {
	n, _ := leb128.DecodeUnsigned(e.code)
	return n
}

func (e *evaluation) signed() int64 {
	n, _ := leb128.DecodeSigned(e.code)
	return n
}

func (e *evaluation) register(number uint64) Operand {
	name, ok := e.data.arch.Register(number)
	if !ok {
		e.lose(FloatRegister)
	}
	return Register(name)
}

// step runs one operation and reports whether it knew it.
func (e *evaluation) step(opcode op.Opcode) bool {
	switch {
	case op.DW_OP_lit0 <= opcode && opcode <= op.DW_OP_lit31:
		e.push(Operand{Add: int64(opcode - op.DW_OP_lit0)})
	case op.DW_OP_reg0 <= opcode && opcode <= op.DW_OP_reg31:
		e.push(e.register(uint64(opcode - op.DW_OP_reg0)))
		e.held = true
	case op.DW_OP_breg0 <= opcode && opcode <= op.DW_OP_breg31:
		e.push(e.register(uint64(opcode - op.DW_OP_breg0)).Plus(e.signed()))
	case op.DW_OP_const1u <= opcode && opcode <= op.DW_OP_const8s:
		size := 1 << ((opcode - op.DW_OP_const1u) / 2)
		n := int64(e.data.decode(e.code.Next(size)))
		if spare := 64 - 8*size; (opcode-op.DW_OP_const1u)%2 == 1 {
			n = n << spare >> spare
		}
		e.push(Operand{Add: n})
	default:
		return e.stepOperand(opcode) || e.stepArithmetic(opcode)
	}
	return true
}

func (e *evaluation) stepOperand(opcode op.Opcode) bool {
	switch opcode {
	case op.DW_OP_regx:
		e.push(e.register(e.unsigned()))
		e.held = true
	case op.DW_OP_bregx:
		e.push(e.register(e.unsigned()).Plus(e.signed()))
	case op.DW_OP_constu:
		e.push(Operand{Add: int64(e.unsigned())})
	case op.DW_OP_consts:
		e.push(Operand{Add: e.signed()})
	case op.DW_OP_addr:
		e.pushStatic(e.data.decode(e.code.Next(e.data.arch.WordSize)))
	case opConstx, opGNUConstIndex:
		e.push(Operand{Add: int64(e.unit.indexedAddress(e.unsigned()))})
	case opAddrx, opGNUAddrIndex:
		e.pushStatic(e.unit.indexedAddress(e.unsigned()))
	case op.DW_OP_fbreg:
		e.push(e.frameBase().Plus(e.signed()))
	case op.DW_OP_call_frame_cfa:
		e.push(e.cfa())
	case op.DW_OP_implicit_value:
		e.literal = e.code.Next(int(e.unsigned() & 0xffff))
	case opEntryValue, opGNUEntryValue:
		inner := e.code.Next(int(e.unsigned() & 0xffff))
		if !e.atEntry || len(inner) != 1 || op.Opcode(inner[0]) < op.DW_OP_reg0 || op.Opcode(inner[0]) > op.DW_OP_reg31 {
			e.lose(OptimisedOut)
			break
		}
		e.push(e.register(uint64(op.Opcode(inner[0]) - op.DW_OP_reg0)))
	case opGNUUninit:
		e.lose(Uninitialised)
	case op.DW_OP_form_tls_address, opGNUPushTLSAddress:
		e.missing = ThreadLocal
	case opImplicitPointer, opGNUImplicitPointer, opGNUParameterRef:
		e.lose(OptimisedOut)
		return false
	default:
		return false
	}
	return true
}

func (e *evaluation) stepArithmetic(opcode op.Opcode) bool {
	switch opcode {
	case op.DW_OP_nop:
	case op.DW_OP_stack_value:
		e.held = true
	case op.DW_OP_deref:
		e.push(e.pop().Deref())
	case op.DW_OP_plus_uconst:
		e.push(e.pop().Plus(int64(e.unsigned())))
	case op.DW_OP_plus, op.DW_OP_minus:
		right, left := e.pop(), e.pop()
		if opcode == op.DW_OP_plus && left.Base == "" {
			left, right = right, left
		}
		if right.Base != "" {
			e.lose(Computed)
		}
		if opcode == op.DW_OP_minus {
			right.Add = -right.Add
		}
		e.push(left.Plus(right.Add))
	default:
		return false
	}
	return true
}

func (e *evaluation) pushStatic(address uint64) {
	if address == 0 {
		e.lose(OptimisedOut)
	}
	operand, ok := Static(e.data.program.ELF(), e.data.arch.IP, address, e.pc)
	if !ok {
		e.lose(Computed)
	}
	e.push(operand)
}

// Static is the run-time address of something in a file, for a probe at pc. The kernel's own
// @+OFFSET is wrong on some versions, so a file that can move is read relative to the register ip.
func Static(f *elf.File, ip string, address, pc uint64) (_ Operand, ok bool) {
	if ip == "" {
		return Operand{Add: int64(address)}, f.Type == elf.ET_EXEC
	}
	return Register(ip).Plus(int64(address - pc)), true
}

func (u *unit) indexedAddress(index uint64) uint64 {
	base, _ := u.root().number(dwarf.AttrAddrBase)
	table, order := u.file.section("addr")[base:], u.file.elf.ByteOrder
	if u.file.elf.Class == elf.ELFCLASS32 {
		return uint64(order.Uint32(table[index*4:]))
	}
	return order.Uint64(table[index*8:])
}

func (e *evaluation) frameBase() Operand {
	if e.nested || e.function.Entry == nil {
		e.lose(Computed)
		return Operand{}
	}
	code, listed := e.expression(e.function, dwarf.AttrFrameBase)
	base := e.evaluate(e.function.unit, code, true)
	switch {
	case len(base) == 0:
		e.lose(Computed)
		return Operand{}
	case base[0].Missing != "":
		e.lose(base[0].Missing)
	case e.atEntry && !listed && op.Opcode(code[0]) != op.DW_OP_call_frame_cfa:
		e.lose(BeforePrologue)
	}
	return base[0].At
}

func (e *evaluation) cfa() Operand {
	if e.atEntry {
		return Register(e.data.arch.SP).Plus(e.data.arch.EntryCFA)
	}
	for _, table := range e.data.frames() {
		fde, err := table.Find(e.pc)
		if err != nil {
			continue
		}
		if frame, err := fde.FrameAt(e.pc); err == nil && !frame.Computed {
			return e.register(frame.Register).Plus(frame.Offset)
		}
	}
	e.lose("in a stack frame that has no usable unwind information")
	return Operand{}
}

// frameTables returns the program's .eh_frame, and the .debug_frame that comes with its DWARF.
func (d *Data) frameTables() []*cfi.Table {
	program := d.program.ELF()
	return []*cfi.Table{
		cfi.EHFrame(program, cfi.Segments(program)),
		cfi.DebugFrame(cfi.FormatOf(program), d.main.section("frame")),
	}
}
