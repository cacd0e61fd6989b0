package compile

import (
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model/value"
)

const (
	noIntegerResult = "void or floating-point"
	stackResult     = "on the stack, and of unknown type"
)

// resultInCode returns what the function's instructions show of its result.
func (c *compiler) resultInCode() flow.Result {
	if c.Code == nil {
		return flow.Result{}
	}
	return c.Code.Result(c.Func, c.convention())
}

// untypedResult is the result of a function that nothing describes. It is a number if the code shows
// how wide it is, and otherwise the register as it stands. No code shows a sign, so that is assumed.
func (c *compiler) untypedResult() object {
	_, locations := c.place(nil, []*debuginfo.Type{c.wordType()})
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
	case result.Untouched:
		o.at = debuginfo.Nowhere(noIntegerResult)
	case result.Bits == 8:
		o.typ = sized(debuginfo.Int, "u8", 1)
	case result.Bits == 32:
		o.typ = sized(debuginfo.Int, "s32", 4)
	case result.Bits == 64:
		o.typ = sized(debuginfo.Int, "s64", 8)
	default:
		o.rawResult, o.mayBeByte = true, result.MayBeByte
	}
	return o
}

// isBareWord reports a value whose width and sign are unknown.
func (o object) isBareWord() bool { return o.untyped && o.typ.Kind == debuginfo.Pointer }

// checkBareTest refuses a test of a bare word whose outcome would hang on its width or sign.
func checkBareTest(op value.Op, left object, source, right *expr) error {
	if p, _ := left.piece(); !left.isBareWord() || p.Missing != "" || op == value.AnyBit {
		return nil
	}
	orders := mirrored[op] != ""
	testsSign := right.op == opNumber && right.number == 0 && orders && op != value.Greater
	switch {
	case left.rawResult && (orders || right.negative || left.mayBeByte):
		return namef("the type of its result is not known, and the filter's test depends on it; give the type with --ret, as in --ret int, --ret long or --ret bool")
	case testsSign || right.negative:
		return namef("the type of %s is not known, and the filter's test depends on it; write %[1]s:int or %[1]s:long there", source.source)
	}
	return nil
}
