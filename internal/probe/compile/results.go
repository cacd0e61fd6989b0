package compile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/text/suggest"
)

func isResultName(name string) bool {
	digits, ok := strings.CutPrefix(name, "ret")
	return name == "$retval" || ok && (digits == "" || isDigits(digits))
}

func (c *compiler) noSuchResult(name string) error {
	var names []string
	for _, n := range c.named {
		names = append(names, n.name)
	}
	if len(names) == 0 {
		return namef("%s returns nothing, so there is no %s", c.where.Name, name)
	}
	if c.isGo && c.scope == nil && c.request.rets == nil {
		return namef("no debug information says what %s is; give --ret every result's type, as in --ret ptr,error", name)
	}
	return namef("%s has no result %s%s", c.where.Name, name, suggest.Hint(names))
}

// results returns what a function returns: by --ret, its prototype or its DWARF, or else the result register.
func (c *compiler) results() (named []namedObject, err error) {
	formats := c.request.rets
	if p := c.prototype(); p != nil && formats == nil {
		formats = []*format{p.result}
	}
	if formats == nil || c.isGo {
		c.loadScope()
	}
	var params, types []*debuginfo.Type
	c.atExit = true
	if c.scope != nil {
		params, types = typesOf(c.scope.Params), typesOf(c.scope.Results)
	} else if formats == nil {
		c.noteScopeError()
		return []namedObject{{name: "ret", object: c.untypedResult(), automatic: true}}, nil
	}
	if formats != nil {
		formats = slices.DeleteFunc(slices.Clone(formats), func(f *format) bool { return f.name == "void" })
		types = nil
		for _, f := range formats {
			t, err := c.resultType(f)
			if err != nil {
				return nil, err
			}
			types = append(types, t)
		}
	}
	if len(types) > 1 && !c.isGo {
		return nil, namef("%s is not a Go function, so --ret takes one type", c.where.Name)
	}
	_, locations := c.assignLocations(params, types)
	if c.isGo && c.scope == nil {
		c.afterUnknownArguments(types, locations)
	}
	for i, t := range types {
		n := namedObject{name: "ret", object: object{typ: t, at: locations[i]}, automatic: c.request.rets == nil}
		if len(types) > 1 {
			n.name += strconv.Itoa(i + 1)
		}
		if reason := c.resultProblem(locations[i], formats == nil); reason != "" {
			n.at = debuginfo.Nowhere(reason)
		}
		n.object = c.resultByEntry(n.object)
		if formats != nil && !formats[i].isGoType {
			n.untyped = true
			n.object, err = c.convert(n.object, formats[i], n.name)
			if err != nil {
				return nil, err
			}
			n.untyped = false
		}
		named = append(named, n)
	}
	return named, nil
}

// resultProblem says why a result cannot be trusted to be where the convention puts it, or returns "".
func (c *compiler) resultProblem(at debuginfo.Location, fromDWARF bool) string {
	switch {
	case at == nil || fromDWARF && c.scope.OddConvention && !c.scope.Pruned:
		return unknownConvention
	case fromDWARF && (strings.Contains(c.where.Func.Suffix, ".isra") || strings.Contains(c.where.Func.Suffix, ".part")):
		return "possibly optimised out of this copy of the function"
	case !fromDWARF || !c.llvmMayChangeResult() || c.codeSets(at):
		return ""
	case at[0].InMemory:
		return addressGone
	}
	return possiblyDropped
}

// codeSets reports whether the function's code shows that it sets every register of a result.
// One is not enough: when LLVM drops a part, the others move up. For a result in memory, that is its address.
func (c *compiler) codeSets(at debuginfo.Location) bool {
	result := c.resultInCode()
	set := result.Set
	if c.scope.Pruned { // something was dropped, so only a caller shows that it was not the result
		set = result.Taken
	}
	return !slices.ContainsFunc(at, func(p debuginfo.Piece) bool {
		return p.Missing == "" && !slices.Contains(set, p.At.Base)
	})
}

// llvmMayChangeResult reports a function of which the optimiser saw every call. It stops
// returning the address of a result in memory from those, and drops results that no caller needs.
func (c *compiler) llvmMayChangeResult() bool {
	return c.scope.Pruned || c.scope.OptimisedByLLVM && (c.where.Func.Local || c.where.Func.Suffix != "")
}
