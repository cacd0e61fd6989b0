package compile

import (
	"debug/buildinfo"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
)

const goDictionary = ".dict"

// addDictionary restores the hidden parameter of a generic Go function, which optimised DWARF omits.
// It comes first, or after a receiver. A closure inside such a function has none.
func (c *compiler) addDictionary() {
	name, params := c.where.Func.Name, c.scope.Params
	method := name[strings.LastIndex(name, "]")+1:]
	isGeneric := strings.Contains(name, "[go.shape.") && !strings.HasPrefix(name, "type:")
	isListed := slices.ContainsFunc(params, func(v debuginfo.Variable) bool { return v.Name == goDictionary })
	if !isGeneric || isListed {
		return
	}
	dictionary := debuginfo.Variable{Name: goDictionary, Type: c.wordType()}
	switch {
	case method == "":
		c.scope.Params = slices.Insert(params, 0, dictionary)
	case len(params) > 0 && strings.Count(method, ".") == 1 && !isClosure(method):
		c.scope.Params = slices.Insert(params, 1, dictionary)
	}
}

// isClosure recognises the names that Go gives to function literals and loop bodies.
func isClosure(name string) bool {
	last := name[strings.LastIndex(name, ".")+1:]
	stem := strings.TrimRight(last, "0123456789")
	return strings.Contains(last, "-") || stem != last && slices.Contains([]string{"", "func", "gowrap", "deferwrap"}, stem)
}

// minorVersion returns the number that follows prefix in the name of a compiler, or 0.
func minorVersion(producer, prefix string) int {
	_, rest, _ := strings.Cut(producer, prefix)
	n, _ := strconv.Atoi(rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))])
	return n
}

// goParameter locates a parameter at a function's entry. Older Go leaves blank parameters
// out of its DWARF, which displaces byRule, so there it counts only if DWARF bears it out.
func (c *compiler) goParameter(v *debuginfo.Variable, byRule debuginfo.Location) debuginfo.Location {
	const listsEveryParameter = 23
	recorded, _ := object{at: v.Location}.piece()
	rule, _ := object{at: byRule}.piece()
	agrees := recorded.Missing == rule.Missing && recorded.InMemory == rule.InMemory && recorded.At.String() == rule.At.String()
	switch kind := v.Type.GoKind; {
	case byRule != nil && (agrees || minorVersion(c.scope.Producer, "go1.") >= listsEveryParameter):
		return byRule
	case len(v.Location) <= 1 || kind == reflect.String || kind == reflect.Slice || kind == reflect.Interface:
		return v.Location
	}
	return debuginfo.Nowhere(unknownConvention) // its pieces leave out padding
}

// goRegistersSince is the release of Go 1 that began to pass arguments in registers on each machine.
var goRegistersSince = map[string]int{"amd64": 17, "arm64": 18, "ppc64le": 18, "riscv64": 19, "s390x": 26}

// assemblyWithRegisters lists the only packages whose assembly may take its arguments in registers.
var assemblyWithRegisters = []string{"runtime.", "runtime/", "reflect.", "syscall.", "internal/"}

// isAssembly goes by the runtime's table. Go before 1.18 does not mark assembly there, but gives
// it away by DWARF that lists nothing for a function that has arguments. scope may be nil.
func (c *compiler) isAssembly(scope *debuginfo.Scope) bool {
	const marksAssembly = 18
	fn, isGo := c.where.File.GoFunctionAt(c.where.Address)
	if !isGo || fn.Assembly || scope == nil || minorVersion(scope.Producer, "go1.") >= marksAssembly {
		return fn.Assembly
	}
	return fn.ArgsSize != 0 && len(scope.Params)+len(scope.Results)+len(scope.Locals) == 0
}

// goUsesStack reports a Go function that takes all its arguments on the stack, and leaves its results there.
func (c *compiler) goUsesStack() bool {
	switch {
	case len(c.arch.Go.Args) == 0 || c.where.Func.Suffix == ".abi0":
		return true
	case c.goAssembly:
		privileged := slices.ContainsFunc(assemblyWithRegisters, func(prefix string) bool {
			return strings.HasPrefix(c.where.Func.Name, prefix)
		})
		return !privileged || c.where.Code == nil || !c.where.Code.TakesRegister(c.where.Func, c.arch.Go.Args[0])
	case c.scope != nil:
		return !strings.Contains(c.scope.Producer, "regabi")
	}
	if info, err := buildinfo.Read(c.where.File.Contents()); err == nil && minorVersion(info.GoVersion, "go1.") > 0 {
		return minorVersion(info.GoVersion, "go1.") < goRegistersSince[c.arch.Name]
	}
	_, hasRecentTable := c.where.File.GoFunctionAt(c.where.Address)
	return !hasRecentTable
}

// goRegisterAfter returns the word that Go passes after the one in a register, such as a string's length, or nil.
func (c *compiler) goRegisterAfter(register string) *object {
	if !c.isGo {
		return nil
	}
	registers := c.convention().Args
	if i := slices.Index(registers, register); i >= 0 && i+1 < len(registers) {
		return new(c.untyped(debuginfo.Held(debuginfo.Register(registers[i+1]))))
	}
	return nil
}

// afterUnknownArguments moves results, which were placed as if the function had no parameters, to the end of
// the room that the runtime's table gives it. That holds only where everything is on the stack.
func (c *compiler) afterUnknownArguments(types []*debuginfo.Type, locations []debuginfo.Location) {
	const unknownSize = "on the stack, after arguments of unknown size"
	word, convention, skipped := int64(c.arch.WordSize), c.convention(), int64(-1)
	fn, ok := c.where.File.GoFunctionAt(c.where.Address)
	if last := len(types) - 1; ok && last >= 0 && len(convention.Args) == 0 && locations[last] != nil {
		size := locations[last][0].At.Add + types[last].Size - convention.StackArgs
		skipped = roundUp(int64(fn.ArgsSize), word) - roundUp(size, word)
	}
	for i, at := range locations {
		switch {
		case len(at) == 0 || !at[0].InMemory:
		case skipped < 0:
			locations[i] = debuginfo.Nowhere(unknownSize)
		default:
			locations[i] = debuginfo.InMemory(at[0].At.Plus(skipped))
		}
	}
}
