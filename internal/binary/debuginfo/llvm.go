package debuginfo

import (
	"debug/dwarf"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/op"
)

const attrGNUAllCallSites dwarf.Attr = 0x2117

// optimisedByLLVM looks for what only an optimised unit has, as the flags are not recorded: clang's
// promise to describe every call, or a parameter that is a constant or lives in a register.
func (d *Data) optimisedByLLVM(u *unit) (found bool) {
	if !strings.Contains(u.producer(), "clang") { // rustc names it too
		return false
	}
	if u.optimised == nil {
		u.root().walk(func(e entry, _ int) bool {
			found = found || e.flag(dwarf.AttrCallAllCalls) || e.flag(attrGNUAllCallSites) || e.Tag == dwarf.TagFormalParameter && d.isUnstored(e)
			return !found
		})
		u.optimised = &found
	}
	return *u.optimised
}

func (d *Data) isUnstored(variable entry) bool {
	inRegister := func(code []byte) bool {
		return len(code) > 0 && op.DW_OP_reg0 <= op.Opcode(code[0]) && op.Opcode(code[0]) <= op.DW_OP_reg31
	}
	if entries, _ := d.list(variable, dwarf.AttrLocation); entries != nil {
		for item := range entries {
			if inRegister(item.Instr) {
				return true
			}
		}
	}
	code, _ := variable.Val(dwarf.AttrLocation).([]byte)
	return inRegister(code) || variable.AttrField(dwarf.AttrConstValue) != nil
}
