//go:build !small

package insn

import (
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
	"golang.org/x/arch/x86/x86asm"
)

// name asks x86asm for the instruction that fills code, and returns "" if it sees anything else.
func (x *x86) name(code []byte, at uint64) (text string) {
	// Its vector decoder indexes past the end of some malformed instructions.
	defer func() {
		if recover() != nil {
			text = ""
		}
	}()
	inst, err := x86asm.Decode(code, int(8*x.wordSize()))
	if err != nil || inst.Len != len(code) || inst.Op == 0 {
		return ""
	}
	return x86asm.GNUSyntax(inst, at, nil)
}

// name returns "" for an instruction that arm64asm does not know.
func (a64) name(code []byte) string {
	inst, err := arm64asm.Decode(code)
	if err != nil {
		return ""
	}
	return strings.TrimSpace(arm64asm.GNUSyntax(inst))
}
