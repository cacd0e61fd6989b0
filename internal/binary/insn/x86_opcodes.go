package insn

// The names follow the opcode maps in appendix A of Intel's manual, volume 2.
// A name that ends in 8 is the form for bytes, and the next opcode is usually the form for whole words.

// Opcodes of one byte.
const (
	opAddToRM      = 0x01
	opAddToReg     = 0x03
	opPopES        = 0x07
	opEscape       = 0x0f // the first byte of every longer opcode
	opPopSS        = 0x17
	opPopDS        = 0x1f
	opCmpAL        = 0x3c
	opCmpAX        = 0x3d
	opIncFirst     = 0x40 // all opcodes below this one are arithmetic; in 64-bit code these 16 are the REX prefixes
	opDecLast      = 0x4f
	opPush         = 0x50 // plus the register
	opPop          = 0x58 // plus the register
	opMovsxd       = 0x63
	opPushImm      = 0x68
	opImulImm      = 0x69
	opPushImm8     = 0x6a
	opImulImm8     = 0x6b
	opIns8         = 0x6c
	opIns          = 0x6d
	opOuts8        = 0x6e
	opOuts         = 0x6f
	opJccShort     = 0x70 // plus the condition
	opALU8Imm      = 0x80 // the extension says which arithmetic
	opALUImm       = 0x81
	opALUImm8      = 0x83
	opTest8        = 0x84
	opTest         = 0x85
	opXchg8        = 0x86
	opXchg         = 0x87
	opMovToRM8     = 0x88
	opMovToRM      = 0x89
	opMovToReg8    = 0x8a
	opMovToReg     = 0x8b
	opLea          = 0x8d
	opMovToSegment = 0x8e
	opPopRM        = 0x8f
	opNop          = 0x90 // with REX.B it exchanges r8 and rax
	opCdqe         = 0x98
	opCqo          = 0x99
	opCallFar      = 0x9a
	opPushf        = 0x9c
	opPopf         = 0x9d
	opMovs8        = 0xa4
	opMovs         = 0xa5
	opCmps8        = 0xa6
	opCmps         = 0xa7
	opTestAL       = 0xa8
	opTestAX       = 0xa9
	opStos8        = 0xaa
	opStos         = 0xab
	opLods8        = 0xac
	opLods         = 0xad
	opScas8        = 0xae
	opScas         = 0xaf
	opMovImm8      = 0xb0 // plus the register
	opMovImm8Last  = 0xb7
	opMovImm       = 0xb8 // plus the register
	opMovImmLast   = 0xbf
	opShiftByImm8  = 0xc0
	opShiftByImm   = 0xc1
	opRetImm       = 0xc2
	opRet          = 0xc3
	opMovImmToRM8  = 0xc6 // also xabort
	opMovImmToRM   = 0xc7 // also xbegin
	opLeave        = 0xc9
	opRetFarImm    = 0xca
	opRetFar       = 0xcb
	opInt3         = 0xcc
	opInt          = 0xcd
	opInto         = 0xce
	opIret         = 0xcf
	opShiftByOne8  = 0xd0
	opShiftByOne   = 0xd1
	opShiftByCL8   = 0xd2
	opShiftByCL    = 0xd3
	opLoopne       = 0xe0
	opLoope        = 0xe1
	opLoop         = 0xe2
	opJrcxz        = 0xe3
	opInImm8       = 0xe4
	opInImm        = 0xe5
	opOutImm8      = 0xe6
	opOutImm       = 0xe7
	opCall         = 0xe8
	opJmp          = 0xe9
	opJmpFar       = 0xea
	opJmpShort     = 0xeb
	opIn8          = 0xec
	opIn           = 0xed
	opOut8         = 0xee
	opOut          = 0xef
	opInt1         = 0xf1
	opHlt          = 0xf4
	opUnary8       = 0xf6 // test, not, neg, mul or div, as the extension says
	opUnary        = 0xf7
	opCli          = 0xfa
	opSti          = 0xfb
	opCld          = 0xfc
	opIncDec8      = 0xfe
	opGroup5       = 0xff // inc, dec, call, jmp or push, as the extension says
)

// Opcodes that follow 0F.
const (
	opGroup6      = 0x00 // descriptor tables
	opGroup7      = 0x01 // system instructions
	opSyscall     = 0x05
	opClts        = 0x06
	opSysret      = 0x07
	opInvd        = 0x08
	opWbinvd      = 0x09
	opUd2         = 0x0b
	opPrefetchw   = 0x0d
	opPrefetch    = 0x18
	opEndbr       = 0x1e
	opLongNop     = 0x1f
	opCvtsi2s     = 0x2a
	opWrmsr       = 0x30
	opSysenter    = 0x34
	opSysexit     = 0x35
	opGetsec      = 0x37
	opEscape38    = 0x38
	opEscape3A    = 0x3a
	opCmov        = 0x40 // plus the condition
	opCmovLast    = 0x4f
	opMovdToXMM   = 0x6e
	opVzeroupper  = 0x77
	opVmwrite     = 0x79
	opMovdFromXMM = 0x7e // with F3 it is movq, a load
	opJcc         = 0x80 // plus the condition
	opSet         = 0x90 // plus the condition
	opKmovFromReg = 0x92 // after a VEX prefix
	opKmovToReg   = 0x93 // after a VEX prefix
	opSetLast     = 0x9f
	opBt          = 0xa3
	opShldByImm   = 0xa4
	opShldByCL    = 0xa5
	opPadlockHash = 0xa6
	opPadlock     = 0xa7
	opShrdByImm   = 0xac
	opShrdByCL    = 0xad
	opGroup15     = 0xae // fences, and the saving of processor state
	opImul        = 0xaf
	opCmpxchg8    = 0xb0
	opCmpxchg     = 0xb1
	opLss         = 0xb2
	opMovzx8      = 0xb6
	opMovzx16     = 0xb7
	opPopcnt      = 0xb8
	opUd1         = 0xb9
	opBitTestImm  = 0xba // bt, bts, btr or btc, as the extension says
	opBsf         = 0xbc
	opBsr         = 0xbd
	opMovsx8      = 0xbe
	opMovsx16     = 0xbf
	opXadd8       = 0xc0
	opXadd        = 0xc1
	opPinsrw      = 0xc4
	opBswap       = 0xc8 // plus the register
	opBswapLast   = 0xcf
	opMaskmov     = 0xf7
	opUd0         = 0xff
)

// The arithmetic operations, as both the opcodes below 0x40 and the extensions of 0x80 to 0x83 number them.
const (
	aluAdd           = 0
	aluOr            = 1
	aluAddWithCarry  = 2
	aluSubWithBorrow = 3
	aluAnd           = 4
	aluSub           = 5
	aluXor           = 6
	aluCompare       = 7
)

// The extensions of opGroup5.
const (
	group5Dec     = 1
	group5Call    = 2
	group5CallFar = 3
	group5Jmp     = 4
	group5JmpFar  = 5
	group5Push    = 6
)

// extensionBt is the one member of opBitTestImm that writes nothing.
const extensionBt = 4

// Whole ModRM bytes that complete an opcode.
const (
	modRMTransaction = 0xf8 // xbegin and xabort
	modRMEndbr64     = 0xfa
	modRMEndbr32     = 0xfb
)

// The values of ModRM's top two bits, which say what kind of operand its low three are.
const (
	modNoDisplacement = 0
	modDisplacement8  = 1
	modDisplacement32 = 2
	modRegister       = 3
)

// Values of ModRM's low three bits, or of SIB's, that name no register.
const (
	rmHasSIB = 4
	// rmNoBase, without a displacement, means an absolute address. In 64-bit code without SIB it is relative to rip.
	rmNoBase = 5
)

// withoutRegister clears the register that some opcodes have in their low bits.
func withoutRegister(opcode uint8) uint8 { return opcode &^ 7 }

// withoutCondition clears the condition that jumps, sets and conditional moves have in their low bits.
func withoutCondition(opcode uint8) uint8 { return opcode &^ 15 }

// extendsOperand reports whether an opcode that follows 0F is a movzx or movsx.
func extendsOperand(opcode uint8) bool {
	return opcode == opMovzx8 || opcode == opMovzx16 || opcode == opMovsx8 || opcode == opMovsx16
}
