package compile

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/debuginfo"
)

const goDictionary = ".dict"

// addDictionary restores the hidden parameter of a generic Go function, which optimised DWARF omits.
// It comes first, or after a receiver. A closure inside such a function has none.
func (c *compiler) addDictionary() {
	name, params := c.Func.Name, c.scope.Params
	method := name[strings.LastIndex(name, "]")+1:]
	if !strings.Contains(name, "[go.shape.") || strings.HasPrefix(name, "type:") || slices.ContainsFunc(params, func(v debuginfo.Variable) bool { return v.Name == goDictionary }) {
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
