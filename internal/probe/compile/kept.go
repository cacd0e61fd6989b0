package compile

import (
	"cmp"
	"slices"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// When a call returns, a parameter has the value that it had at the entry, and memory has its present contents.
// A register that the function leaves alone still holds its parameter. Any other is kept by a BPF program.

// MaxKeptWords is how many words of its entry a call's exit can use.
const MaxKeptWords = 16

// Capturing says what a BPF program may do at a site. In the zero value, that is nothing.
type Capturing struct {
	Allowed bool
	// WhyNot is the reason that a value shows if it needs a program and none is allowed.
	WhyNot string
	// OwnExits says that each call ends at a probe on one of the function's own instructions,
	// from which a global is at a known distance.
	OwnExits bool
}

func (c *compiler) whyUnkept() string { return cmp.Or(c.where.Capturing.WhyNot, value.NeedsBPF) }

// atStart returns the compiler that knows the names at the function's entry.
func (c *compiler) atStart() *compiler {
	if c.entry == nil {
		c.entry = &compiler{where: c.where, request: c.request, arch: c.arch, reads: reads{arch: c.arch}, isGo: c.isGo}
		c.entry.parameters()
		if scope := c.entry.scope; scope != nil { // its locals are gone by the time that it returns
			c.entry.scope = new(*scope)
			c.entry.scope.Locals = nil
		}
	}
	return c.entry
}

func (c *compiler) hadParameter(name string) bool {
	return slices.ContainsFunc(c.atStart().named, func(n namedObject) bool { return n.name == name })
}

// pastVariable looks up, at a call's exit, a name that the function had at its entry.
func (c *compiler) pastVariable(name string) (object, error) {
	if isResultName(name) {
		return object{}, c.noSuchResult(name)
	}
	if name == errnoName && !c.hadParameter(name) {
		if errno, ok := c.errno(); ok {
			return errno, nil
		}
	}
	o, err := c.atStart().variable(name)
	if err != nil {
		return o, err
	}
	return c.fromEntry(o), nil
}

// fromEntry describes for the exit an object that was located at the entry.
func (c *compiler) fromEntry(o object) object {
	var at debuginfo.Location
	for _, piece := range o.at {
		onStack := piece.InMemory && piece.At.Base == c.arch.SP && len(piece.At.Loads) == 0
		if !onStack {
			at = append(at, c.keptPiece(piece))
			continue
		}
		// The function may reuse the slots of its arguments.
		end := min(piece.Offset+piece.Size, o.offset+o.typ.Size)
		for offset := piece.Offset; offset < end; offset += wordBytes {
			word := piece.At.Plus(offset - piece.Offset).Deref()
			at = append(at, c.keptPiece(debuginfo.Piece{Offset: offset, Size: wordBytes, At: word}))
		}
	}
	o.at, o.through = at, slices.Clone(o.through)
	for i := range o.through {
		kept, ok := c.keptOperand(o.through[i])
		if !ok {
			return nowhere(o.typ, c.whyUnkept())
		}
		o.through[i] = kept
		c.reads.distrust(kept)
	}
	if o.next != nil {
		o.next = new(c.fromEntry(*o.next))
	}
	if o.length != nil {
		o.length = new(c.fromEntry(*o.length))
	}
	if address, ok := o.address(); ok && !c.isStackOrFile(address) {
		c.reads.distrust(address)
	}
	return o
}

func (c *compiler) keptPiece(piece debuginfo.Piece) debuginfo.Piece {
	kept, ok := c.keptOperand(piece.At)
	switch {
	case piece.Missing != "":
	case ok:
		piece.At = kept
	default:
		piece = debuginfo.Piece{Offset: piece.Offset, Size: piece.Size, Missing: c.whyUnkept()}
	}
	return piece
}

// keptOperand returns how the exit gets a word of the entry. It fails if that takes a program, and none is allowed.
func (c *compiler) keptOperand(word debuginfo.Operand) (debuginfo.Operand, bool) {
	isRegister := len(word.Loads) == 0
	switch {
	case word.Base == "" || word.Base == commVariable:
		return word, true
	case isRegister && word.Base == c.arch.IP:
		if c.where.Capturing.OwnExits {
			return word, true
		}
	case isRegister && c.where.Code != nil && c.where.Code.LeavesAlone(c.where.Func, word.Base):
		return word, true
	}
	return debuginfo.Operand{Expr: fetch.Kept(word.Expr), Add: word.Add}, c.where.Capturing.Allowed
}

func isCapturedObject(o object) bool {
	piece, _ := o.piece()
	return piece.At.IsKept()
}

func (c *compiler) checkKept() error {
	if len(fetch.KeptWords(c.reads.list)) > MaxKeptWords {
		return namef("the values need more than %d words of %s's arguments; name their parts", MaxKeptWords, c.where.Name)
	}
	return nil
}

// resultByEntry finds a result in the caller's memory, whose address the function does not return, by the address
// that it was given. It returns any other result as it is.
func (c *compiler) resultByEntry(result object) object {
	if piece, _ := result.piece(); piece.Missing != addressGone {
		return result
	}
	register := c.resultAddressRegister()
	if register == "" {
		return result
	}
	address, ok := c.keptOperand(debuginfo.Register(register))
	if !ok {
		return result
	}
	return c.pointee(object{typ: c.wordType(), at: debuginfo.Held(address)}, result.typ)
}

// resultAddressRegister returns the register in which the function is told where to put its result, or "".
// Where LLVM sees every call, it may make that an ordinary first argument, so the code has to show which it is.
func (c *compiler) resultAddressRegister() string {
	convention := c.arch.C
	if c.scope == nil || !c.llvmMayChangeResult() {
		return convention.IndirectResult
	}
	if c.where.Code == nil || len(convention.Args) == 0 {
		return ""
	}
	if convention.IndirectResult != "" && c.where.Code.TakesRegister(c.where.Func, convention.IndirectResult) {
		return convention.IndirectResult
	}
	first := convention.Args[0]
	mayHoldParameter := slices.ContainsFunc(c.scope.Params, func(v debuginfo.Variable) bool {
		isPlaced := v.Type.Size == 0 || len(v.Location) > 0 && !v.Fixed && !slices.ContainsFunc(v.Location, isMissing)
		isThere := slices.ContainsFunc(v.Location, func(p debuginfo.Piece) bool { return p.At.Base == first })
		return isThere || !isPlaced && convention.IndirectResult != ""
	})
	if mayHoldParameter || !c.where.Code.TakesRegister(c.where.Func, first) {
		return ""
	}
	return first
}

// markCaptured adds to the description of a probe's memory, which may be nil, the reads that a program makes.
func (r *reads) markCaptured(memory *value.Memory) *value.Memory {
	for i, read := range r.list {
		if !read.IsCaptured() {
			continue
		}
		if memory == nil {
			memory = &value.Memory{Sources: make([]value.Origin, len(r.list)), Mark: -1, Canary: -1, PointerSize: r.arch.WordSize}
		}
		memory.Sources[i] = value.Origin{Captured: max(read.Size, wordBytes)}
	}
	return memory
}
