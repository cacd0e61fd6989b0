package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/uprobe/uprobe/elfsym"
)

const (
	// fewFunctions is how many are sought one by one, which decodes only the units that mention each.
	fewFunctions = 8
	// wholeScanSize bounds the entries that are all decoded for more functions, which takes about half a second.
	wholeScanSize = 8 << 20
)

// InlinedAmong returns those of the functions that have inlined copies.
// For many functions in a large file, it looks only in the units that hold one of them.
func (d *Data) InlinedAmong(functions []elfsym.Symbol) (inlined []elfsym.Symbol, err error) {
	if len(functions) <= fewFunctions {
		for _, fn := range functions {
			copies, err := d.InlinesNamed(withoutParameters(fn.Name))
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(copies, func(c Inline) bool { return isCopyOf(c.Name, fn) }) {
				inlined = append(inlined, fn)
			}
		}
		return inlined, nil
	}
	err = d.ask(func() error {
		if !d.hasInlines() {
			return nil
		}
		origins, names := map[reference]bool{}, map[string]bool{}
		for _, u := range d.unitsToScan(functions) {
			d.addInlinedOrigins(u, origins)
		}
		for origin := range origins {
			names[origin.read().symbolName()] = true
		}
		for _, fn := range functions {
			if names[strings.TrimSuffix(fn.Linkage, fn.Suffix)] || names[fn.Name] || names[withoutParameters(fn.Name)] {
				inlined = append(inlined, fn)
			}
		}
		return nil
	})
	return inlined, err
}

// withoutParameters cuts a C++ name at its parameter list. Go's names, such as main.(*T).M, have none.
func withoutParameters(name string) string {
	end := strings.LastIndexByte(name, ')')
	if end < 0 || strings.ContainsAny(name[end:], ".:") {
		return name
	}
	depth := 0
	for i := end; i > 0; i-- {
		switch name[i] {
		case ')':
			depth++
		case '(':
			depth--
		}
		if depth == 0 {
			return name[:i]
		}
	}
	return name
}

// isCopyOf tells overloads apart. A copy's name may have a return type or a Rust hash, or lack the parameters.
func isCopyOf(name string, fn elfsym.Symbol) bool {
	return strings.Contains(name, fn.Name) || name == withoutParameters(fn.Name)
}

// symbolName returns the function's linkage name or, if no symbol would have that, its name in the source.
func (e entry) symbolName() string {
	linkage := e.linkageName()
	switch {
	case linkage == "":
		return e.qualifiedName()
	case strings.Contains(linkage, "C4") || strings.Contains(linkage, "D4"):
		// gcc describes all variants of a constructor or destructor under this digit.
		return demangle.Filter(linkage, demangle.MaxLength(16))
	}
	return linkage
}

// splitSize is the size of the entries that are outside the program.
func (d *Data) splitSize() (size int) {
	for _, u := range d.wholeUnits() {
		if u.file.split != nil {
			size += int(u.end - u.start)
		}
	}
	return size
}

func (d *Data) unitsToScan(functions []elfsym.Symbol) []*unit {
	if len(d.main.section("info")) <= wholeScanSize && d.splitSize() <= wholeScanSize {
		return d.wholeUnits()
	}
	var units []*unit
	seen := map[*unit]bool{}
	for _, fn := range functions {
		u, ok := d.unitAt(uint64(fn.Address))
		if ok && !seen[u] {
			seen[u] = true
			units = append(units, u)
		}
	}
	return units
}

// addInlinedOrigins adds each function of which the unit has a copy in code that the linker kept.
func (d *Data) addInlinedOrigins(u *unit, origins map[reference]bool) {
	var path []entry
	u.root().walk(func(e entry, depth int) bool {
		path = append(path[:depth-1], e)
		if e.Tag != dwarf.TagInlinedSubroutine {
			return e.Tag != dwarf.TagEnumerationType && !e.flag(dwarf.AttrDeclaration)
		}
		origin, ok := e.origin()
		if ok && !origins[origin] {
			if _, isCall := d.callerOf(e, path[:depth-1]); isCall {
				origins[origin] = true
			}
		}
		return true
	})
}

// CountDefined returns how many of the C names have a definition of their own, which an alias lacks.
// Known is false if the function at the address has no debug information.
func (d *Data) CountDefined(names []string, at elfsym.Address) (count int, known bool) {
	isDefinition := func(e entry) bool { return e.Tag == dwarf.TagSubprogram && !e.flag(dwarf.AttrDeclaration) }
	err := d.ask(func() error {
		near, ok := d.unitAt(uint64(at))
		if !ok {
			return nil
		}
		for _, name := range names {
			if _, defined := d.findNamed(name, near, isDefinition); defined {
				count++
			}
		}
		known = near.splitError == nil
		return nil
	})
	return count, known && err == nil
}
