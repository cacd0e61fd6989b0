package compile

import (
	"debug/elf"
	_ "embed"
	"path"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
)

//go:embed libc.txt
var libcPrototypes string

type prototype struct {
	result *format
	params []namedExpr
}

// prototype returns that of a C library function, its replacement or a TLS function, or nil. It is preferred to DWARF,
// which in libc has no parameters for assembly, gives internal names, and would show the insides of FILE and DIR.
func (c *compiler) prototype() *prototype {
	if !c.where.AtEntry {
		return nil
	}
	for rest := range linesFor(libcPrototypes, c.where.Name) {
		if c.inLibc() || c.replacesLibc() {
			if c.inMusl() { // its file offsets have 64 bits on every machine
				rest = strings.ReplaceAll(rest, "off_t", "s64")
			}
			return parsePrototype(rest)
		}
	}
	return c.tlsPrototype()
}

// inMusl goes by what only musl's libc does: it is the dynamic linker too, whose second stage it exports.
// Some builds have no soname.
func (c *compiler) inMusl() bool {
	if needed, _ := c.where.File.ELF().ImportedLibraries(); len(needed) > 0 || c.where.File.ELF().Type != elf.ET_DYN {
		return false
	}
	found, _ := c.where.File.Lookup("__dls2b")
	return len(found) > 0
}

func (c *compiler) inLibc() bool {
	names, _ := c.where.File.ELF().DynString(elf.DT_SONAME)
	for _, name := range append(names, path.Base(c.where.File.Path())) {
		for _, prefix := range []string{"libc.so", "libc.musl", "ld-musl-", "libpthread.so", "libdl.so"} {
			if strings.HasPrefix(name, prefix) {
				return true
			}
		}
	}
	return len(names) == 0 && c.inMusl()
}

// parsePrototype ignores mistakes, as a test shows that the table has none.
func parsePrototype(text string) *prototype {
	words := strings.Fields(text)
	p := &prototype{result: newParser("", words[0]).format()}
	for _, word := range words[1:] {
		param, _ := parseArg(word)
		p.params = append(p.params, param)
	}
	return p
}

func (c *compiler) prototypeParameters(p *prototype) []namedObject {
	var types []*debuginfo.Type
	for _, param := range p.params {
		types = append(types, c.passedType(param.expr.format))
	}
	locations, _ := c.assignLocations(types, nil)
	for i, param := range p.params {
		o := object{typ: types[i], at: locations[i]}
		if o.at == nil {
			o = nowhere(o.typ, unknownConvention)
		}
		c.named = append(c.named, namedObject{name: param.name, object: o, automatic: true})
	}
	for i, param := range p.params {
		if converted, err := c.convert(c.named[i].object, param.expr.format, param.name); err == nil {
			c.named[i].object = converted
		}
	}
	return c.named
}
