package insn

// A pattern matches a family of arm64 instructions. Its upper half is a mask, and its lower half is what the
// masked bits must be. The families are those of "A64 instruction set encoding" in the Arm manual.
type pattern uint64

func (w word) is(p pattern) bool { return w&word(p>>32) == word(p) }

// Classes of instruction, by the top level of the decoding tables.
const (
	classImmediate      pattern = 0x1c000000_10000000
	classBranchOrSystem pattern = 0x1c000000_14000000
	classLoadStore      pattern = 0x0a000000_08000000
	classRegister       pattern = 0x0e000000_0a000000
	classVector         pattern = 0x0e000000_0e000000
)

// Branches and exceptions.
const (
	instB                  pattern = 0xfc000000_14000000
	instBL                 pattern = 0xfc000000_94000000
	instBOrBL              pattern = 0x7c000000_14000000
	instBCond              pattern = 0xff000000_54000000 // also bc.cond
	instBCCond             pattern = 0xff000010_54000010
	compareAndBranch       pattern = 0x7e000000_34000000 // cbz, cbnz
	testAndBranch          pattern = 0x7e000000_36000000 // tbz, tbnz
	compareOrTestAndBranch pattern = 0x7c000000_34000000
	branchToRegister       pattern = 0xfe000000_d6000000 // with eret and the like
	jumpCallOrReturn       pattern = 0xfe9f0000_d61f0000 // br, blr, ret, with or without pointer authentication
	plainJumpCallOrReturn  pattern = 0xff9ffc1f_d61f0000
	raiseException         pattern = 0xff000000_d4000000
	instSVC                pattern = 0xffe0001f_d4000001
)

// System instructions.
const (
	systemInstruction pattern = 0xffc00000_d5000000
	instHint          pattern = 0xfffff01f_d503201f
	instMRS           pattern = 0xfff00000_d5300000
	instMRSOfDAIF     pattern = 0xffffffe0_d53b4220 // reads the interrupt mask
	instMSR           pattern = 0xfff00000_d5100000
	instMSRImmediate  pattern = 0xfff8f01f_d500401f
)

// Arithmetic with a constant.
const (
	relativeAddress    pattern = 0x1f000000_10000000 // adr, adrp
	addSubImmediate    pattern = 0x1f800000_11000000
	addSubKeepingFlags pattern = 0x3f000000_11000000
	add64Immediate     pattern = 0xffc00000_91000000 // without a shift
	addSubIntoSP       pattern = 0xbf80001f_9100001f
	logicalImmediate   pattern = 0x1f800000_12000000
	moveWide           pattern = 0x1f800000_12800000
	instMOVZUnshifted  pattern = 0x7fe00000_52800000
	bitfieldOrExtract  pattern = 0x1f000000_13000000 // also shifts and extensions
)

// Arithmetic among registers.
const (
	logicalRegister        pattern = 0x1f000000_0a000000
	instMOV                pattern = 0x7fe0ffe0_2a0003e0
	instMOVFromLink        pattern = 0xffffffe0_aa1e03e0
	instADD                pattern = 0x7f000000_0b000000
	addSubExtended         pattern = 0x1f200000_0b200000
	carryConditionOrDivide pattern = 0x1f000000_1a000000
	conditionalCompare     pattern = 0x1fe00000_1a400000
	instCSEL               pattern = 0x7fe00c00_1a800000
	instCSET               pattern = 0x7fff0fe0_1a9f07e0
	shiftByRegister        pattern = 0x7fe0f000_1ac02000
	instIRG                pattern = 0xffe0fc00_9ac01000
	multiplyAdd            pattern = 0x1f000000_1b000000
)

// Moves between vector and general registers.
const (
	convertInteger    pattern = 0x5f20fc00_1e200000
	convertFixedPoint pattern = 0x5f200000_1e000000
	extractElement    pattern = 0xbfe0ec00_0e002c00 // smov, umov
)

// Loads and stores.
const (
	loadLiteral        pattern = 0x3b000000_18000000
	loadStoreExclusive pattern = 0x3f800000_08000000
	loadStoreOrdered   pattern = 0x3fa00000_08800000 // ldar, stlr
	loadStructures     pattern = 0xbfff0000_0c400000 // ld1 to ld4
	loadStorePair      pattern = 0x3a000000_28000000
	loadStoreSingle    pattern = 0x3a000000_38000000
	loadStoreGeneral   pattern = 0x3e000000_38000000 // one register that is not a vector
	load64Offset       pattern = 0xffc00000_f9400000 // ldr with an unsigned offset
	memoryCopyOrSet    pattern = 0xfb200c00_19000400
)

// Whole instructions.
const (
	wordPACIASP word = 0xd503233f
	wordAUTIASP word = 0xd50323bf
	wordBTIC    word = 0xd503245f
	wordRETAA   word = 0xd65f0bff
	// wordGoUndefined is what Go writes in place of udf.
	wordGoUndefined word = 0xbea71700
)

// Single bits of an instruction.
const (
	bitLoad      = 22 // of a load or store
	bitVector    = 26 // of a load or store
	bitSetsFlags = 29 // of an addition or subtraction
	bitSubtracts = 30
	bitWide      = 31 // the registers have 64 bits
	bitPage      = 31 // adrp rather than adr
)
