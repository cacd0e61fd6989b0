package compile

import (
	"reflect"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/binary/gotypes"
)

// typeName reads a type as its language writes it, up to a comma or a closing bracket that is not its own.
func (p *parser) typeName() string {
	rest, depth := p.rest(), 0
	size := strings.IndexFunc(rest, func(r rune) bool {
		switch r {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		}
		return depth < 0 || depth == 0 && r == ','
	})
	if size < 0 {
		size = len(rest)
	}
	if size == 0 {
		p.expected("a type")
	}
	p.at += size
	return strings.TrimSpace(rest[:size])
}

// resultFormat reads one type of --ret: a format, or a type of the Go program's own.
func (p *parser) resultFormat() *format {
	start := p.at
	name := p.typeName()
	isComposite := strings.HasPrefix(name, "*") || strings.HasPrefix(name, "[") || strings.HasPrefix(name, "map[")
	if isComposite || name == "any" || strings.Contains(name, ".") {
		return &format{name: name, isGoType: true}
	}
	p.at = start
	return p.format()
}

// resultType returns the type of the result that a format is to be applied to.
func (c *compiler) resultType(f *format) (*debuginfo.Type, error) {
	if !f.isGoType {
		return c.passedType(f), nil
	}
	t, err := c.goType(f.name)
	return t.Type, err
}

func (c *compiler) goType(name string) (gotypes.Type, error) {
	if !c.isGo {
		return gotypes.Type{}, namef("%s is not a Go function, so the type %s cannot be named there", c.where.Name, name)
	}
	t, err := c.where.GoTypes.Named(name)
	if err != nil {
		return t, namef("cannot find the type in %s: %v", c.where.File.Path(), err)
	}
	return t, nil
}

// selectType evaluates o.(T). Of an interface that is what it holds, if it is a T. A bare word is taken to be one.
func (c *compiler) selectType(o object, e *expr) (object, error) {
	t, err := c.goType(e.text)
	switch {
	case err != nil:
		return o, err
	case o.untyped:
		return c.passedFrom(o, t.Type), nil
	case isNumber(o.typ) && isNumber(t.Type) && t.Size == o.typ.Size:
		return o.part(t.Type, 0), nil
	case o.typ.GoKind != reflect.Interface:
		return o, namef("%s is %s, not an interface or a word of unknown type", e.operand.source, o.typ.Name)
	case t.GoKind == reflect.Interface:
		return o, namef("%s is an interface, so it is never the dynamic type of %s", t.Name, e.operand.source)
	case t.Ambiguous:
		return o, namef("another type has the hash of %s, so an interface does not show which it holds", t.Name)
	}
	checked := o
	checked.through = c.tableOf(o).through // the type is on the way to the value
	selected := c.held(checked, t)
	selected.within = append(slices.Clip(selected.within), bound{holder: &o, index: uint64(t.Hash)})
	return selected, nil
}

// passedFrom returns a t whose first word is o. In registers, the others are those that Go passes next.
func (c *compiler) passedFrom(o object, t *debuginfo.Type) object {
	p, _ := o.piece()
	switch {
	case p.Missing != "":
		return nowhere(t, p.Missing)
	case p.InMemory || len(o.at) > 1 || isNumber(t) && t.Kind != debuginfo.Float && t.Size <= int64(c.arch.WordSize):
		return o.part(t, 0)
	}
	convention := c.convention()
	first := slices.Index(convention.Args, p.At.Base)
	if first < 0 {
		return nowhere(t, unknownConvention)
	}
	convention.Args = convention.Args[first:]
	places, _ := placeGo(newAllocator(c.arch, convention), []*debuginfo.Type{t}, nil)
	if len(places[0]) == 0 || places[0][0].InMemory { // then Go passes all of it on the stack, and not from o on
		return nowhere(t, unknownConvention)
	}
	return object{typ: t, at: places[0]}
}
