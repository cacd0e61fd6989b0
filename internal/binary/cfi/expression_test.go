package cfi

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/go-delve/delve/pkg/dwarf/op"
)

var (
	little64      = Format{Order: binary.LittleEndian, WordSize: 8}
	errUnreadable = errors.New("unreadable")
)

// fakeThread has 1000+n in register n, and twice its address in each word below 0x10000.
type fakeThread struct{}

func (fakeThread) Register(number uint64) (uint64, error) { return 1000 + number, nil }

func (fakeThread) Load(address uint64, _ int) (uint64, error) {
	if address >= 0x10000 {
		return 0, errUnreadable
	}
	return 2 * address, nil
}

func assemble(code []op.Opcode) []byte {
	var bytes []byte
	for _, b := range code {
		bytes = append(bytes, byte(b))
	}
	return bytes
}

func TestEvaluate(t *testing.T) {
	type code = []op.Opcode
	// The linker's rule for a PLT stub: SP+8, and 8 more from the eleventh byte of the stub, after its push.
	plt := func(pcOffset op.Opcode) code {
		return code{
			op.DW_OP_breg7, 8, op.DW_OP_breg16, pcOffset, op.DW_OP_lit15, op.DW_OP_and,
			op.DW_OP_lit11, op.DW_OP_ge, op.DW_OP_lit3, op.DW_OP_shl, op.DW_OP_plus,
		}
	}
	const cfa = 500
	for name, c := range map[string]struct {
		code code
		want uint64
		err  error
	}{
		"PLT before the push": {code: plt(2), want: 1015},
		"PLT after the push":  {code: plt(3), want: 1023},
		"realigned stack":     {code: code{op.DW_OP_breg6, 0x78, op.DW_OP_deref}, want: 2 * (1006 - 8)},
		"from the CFA":        {code: code{op.DW_OP_const2s, 0xf0, 0xff, op.DW_OP_plus}, want: cfa - 16},
		"order of operands":   {code: code{op.DW_OP_lit7, op.DW_OP_minus}, want: cfa - 7},
		"signed comparison":   {code: code{op.DW_OP_neg, op.DW_OP_lit0, op.DW_OP_lt}, want: 1},
		"rot":                 {code: code{op.DW_OP_lit1, op.DW_OP_lit2, op.DW_OP_rot, op.DW_OP_drop}, want: cfa},
		"branch taken":        {code: code{op.DW_OP_lit1, op.DW_OP_bra, 1, 0, op.DW_OP_lit9}, want: cfa},
		"branch not taken":    {code: code{op.DW_OP_lit0, op.DW_OP_bra, 1, 0, op.DW_OP_lit9}, want: 9},
		"endless loop":        {code: code{op.DW_OP_skip, 0xfd, 0xff}, err: ErrMalformed},
		"endless pushes":      {code: code{op.DW_OP_dup, op.DW_OP_skip, 0xfc, 0xff}, err: ErrMalformed},
		"jump outside":        {code: code{op.DW_OP_skip, 9, 0}, err: ErrMalformed},
		"empty stack":         {code: code{op.DW_OP_drop}, err: ErrMalformed},
		"division by zero":    {code: code{op.DW_OP_lit0, op.DW_OP_div}, err: ErrMalformed},
		"missing operand":     {code: code{op.DW_OP_const4u, 1}, err: ErrMalformed},
		"not for a frame":     {code: code{op.DW_OP_dup, op.DW_OP_call_frame_cfa}, err: ErrMalformed},
		"unreadable memory":   {code: code{op.DW_OP_not, op.DW_OP_deref}, err: errUnreadable},
	} {
		got, err := little64.Evaluate(assemble(c.code), fakeThread{}, cfa)
		if !errors.Is(err, c.err) {
			t.Errorf("%s: got error %v, want %v", name, err, c.err)
		}
		if got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
