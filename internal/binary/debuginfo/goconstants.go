package debuginfo

import (
	"debug/dwarf"
	"go/token"
	"strings"

	"github.com/uprobe/uprobe/internal/sorting"
)

// attrGoClosureOffset says where in its closure a captured variable is.
const attrGoClosureOffset dwarf.Attr = 0x2907

// GoConstants returns the constants of a named Go type that its own package declares, without the package's name.
// Those that are exported come first. The result must not be changed.
func (d *Data) GoConstants(typeName string) (constants []Label, err error) {
	generic, _, _ := strings.Cut(typeName, "[")
	dot := strings.LastIndex(generic, ".")
	if dot < 0 {
		return nil, nil
	}
	err = d.ask(func() error {
		pkg := typeName[:dot]
		if d.goConstants[pkg] == nil {
			d.goConstants[pkg] = d.constantsOfPackage(pkg)
		}
		constants = d.goConstants[pkg][typeName]
		return nil
	})
	return constants, err
}

// constantsOfPackage returns them by the names of their types.
func (d *Data) constantsOfPackage(pkg string) map[string][]Label {
	byType := map[string][]Label{}
	// A type's name has the dots in the last part of the path escaped, and a unit's does not.
	unitName := strings.ReplaceAll(pkg, "%2e", ".")
	for _, u := range d.main.units {
		if name := u.root().text(dwarf.AttrName); name != unitName && name != pkg {
			continue
		}
		u.root().walk(func(e entry, _ int) bool {
			number, hasNumber := e.number(dwarf.AttrConstValue)
			if e.Tag == dwarf.TagConstant && hasNumber {
				name, typeName := e.name(), d.typeOf(e, 0).Name
				byType[typeName] = append(byType[typeName], Label{name[strings.LastIndex(name, ".")+1:], uint64(number)})
			}
			return false
		})
	}
	rank := func(constant Label) int {
		if token.IsExported(constant.Name) {
			return 0
		}
		return 1
	}
	for _, constants := range byType {
		sorting.Stable(constants, func(a, b Label) int { return rank(a) - rank(b) })
	}
	return byType
}
