//go:build small

package insn

// The disassemblers serve only messages, so the small build shows an instruction's bytes instead.

func (*x86) name([]byte, uint64) string { return "" }

func (a64) name([]byte) string { return "" }
