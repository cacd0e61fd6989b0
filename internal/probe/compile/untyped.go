package compile

import (
	"bytes"
	"io"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model/value"
)

const (
	noIntegerResult = "void or floating-point"
	stackResult     = "on the stack, and of unknown type"
	possiblyDropped = "possibly optimised out"
	voidOrDropped   = "void, floating-point or possibly optimised out"
)

var errUntypedResult = namef("the type of its result is not known, and the filter's test depends on it; " +
	"give the type with --ret, as in --ret int, --ret long or --ret bool")

// resultInCode returns what the function's instructions show of its result.
func (c *compiler) resultInCode() flow.Result {
	if c.where.Code == nil {
		return flow.Result{}
	}
	return c.where.Code.Result(c.where.Func, c.convention())
}

// untypedResult is the result of a function that nothing describes. It is the register as it stands,
// or its low byte if no more is set: the same code returns the int -1 and the long 4294967295.
func (c *compiler) untypedResult() object {
	_, locations := c.assignLocations(nil, []*debuginfo.Type{c.wordType()})
	o := c.untyped(locations[0])
	switch {
	case o.at == nil:
		return c.untyped(debuginfo.Nowhere(unknownConvention))
	case o.at[0].InMemory:
		return c.untyped(debuginfo.Nowhere(stackResult))
	}
	o.next = c.goRegisterAfter(o.at[0].At.Base)
	result := c.resultInCode()
	switch {
	case len(result.Set) == 0 && c.mayHaveLostResult():
		o.at = debuginfo.Nowhere(voidOrDropped)
	case result.Untouched:
		o.at = debuginfo.Nowhere(noIntegerResult)
	case result.Bits == 8:
		o.typ = sized(debuginfo.Pointer, "x8", 1)
	default:
		o.mayBeByte = result.MayBeByte
	}
	o.rawResult, o.integerResult = true, result.Bits != 0
	return o
}

// mayHaveLostResult reports a function without debug information whose result an optimiser was free to drop.
// gcc renames such a function. LLVM does not, but it leaves its name in the file.
func (c *compiler) mayHaveLostResult() bool {
	if c.isChangedCopy() {
		return true
	}
	section := c.where.File.ELF().Section(".comment")
	if c.isGo || section == nil || !c.where.Func.Local && c.where.Func.Suffix == "" {
		return false
	}
	const longestComment = 1 << 16
	producers, err := io.ReadAll(io.LimitReader(section.Open(), longestComment))
	return err != nil || bytes.Contains(producers, []byte("clang")) || bytes.Contains(producers, []byte("rustc"))
}

// isBareWord reports a value whose width and sign are unknown.
func (o object) isBareWord() bool { return o.untyped && o.typ.Kind == debuginfo.Pointer }

// checkBareTest refuses a test of a bare word whose outcome would hang on its width or sign.
func checkBareTest(op value.Op, left object, source, right *expr) error {
	if p, _ := left.piece(); !left.isBareWord() || p.Missing != "" || op == value.AnyBit {
		return nil
	}
	orders := isOrdering(op)
	testsSign := right.op == opNumber && right.number == 0 && orders && op != value.Greater
	switch {
	case left.rawResult && (orders || right.negative || left.mayBeByte):
		return errUntypedResult
	case testsSign || right.negative:
		return namef("the type of %s is not known, and the filter's test depends on it; "+
			"write %[1]s:int or %[1]s:long there", source.source)
	}
	return nil
}
