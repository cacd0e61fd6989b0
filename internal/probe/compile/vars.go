package compile

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model/value"
)

// Variable is something that can be named at a site.
type Variable struct {
	// Role is parameter, local or result.
	Name, Role, Type, Location string
	// Args are the fetch arguments that it becomes. Without any, Problem says why.
	Args    []NamedArg
	Problem string
}

// Variables lists what can be named at a site, or says why nothing is known.
func Variables(w Where) ([]Variable, error) {
	c, err := newCompiler(w, Request{})
	if err != nil {
		return nil, err
	}
	var all []Variable
	list := func(role string, n namedObject) {
		if role == "result" || !slices.ContainsFunc(all, func(v Variable) bool { return v.Name == n.name }) {
			all = append(all, c.describe(role, n))
		}
	}
	for _, n := range c.parameters() {
		list("parameter", n)
	}
	if c.scopeErr != nil {
		return nil, c.scopeErr
	}
	if c.scope != nil && !c.scope.AtEntry {
		for _, v := range c.scope.Locals {
			if !strings.ContainsAny(v.Name[:1], ".~") {
				list("local", c.fromVariable(v))
			}
		}
	}
	if c.where.AtEntry && (c.scope != nil || c.prototype() != nil) {
		results, err := c.results()
		if err != nil {
			return nil, err
		}
		for _, n := range results {
			list("result", n)
		}
	} else if c.scope == nil && c.where.USDT == nil {
		return nil, namef("%s has no debug information for %s; %suse --arg NAME=arg1:TYPE",
			c.where.File.Path(), c.where.Name, c.debugInfoAdvice())
	}
	return all, nil
}

// describe gives each variable a whole event's room.
func (c *compiler) describe(role string, n namedObject) Variable {
	c.reads = reads{arch: c.arch, pc: c.reads.pc}
	shown := c.show(n, everything)
	compiled := Compiled{Reads: c.reads.list, Values: []value.Value{shown}}
	v := Variable{
		Name: n.name, Role: role, Type: n.typ.Name, Location: n.at.String(),
		Args: compiled.Readable(), Problem: shown.Reason,
	}
	if omitted := compiled.Unreadable(); v.Args == nil && v.Problem == "" && omitted != nil {
		v.Problem = omitted[0]
	}
	return v
}
