package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"math"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// nameScope is a namespace or class, and the offsets of the entries in it.
type nameScope struct {
	start, end dwarf.Offset
	name       string
}

func isNameScope(tag dwarf.Tag) bool {
	return tag == dwarf.TagNamespace || tag == dwarf.TagClassType || tag == dwarf.TagStructType || tag == dwarf.TagUnionType
}

// qualifiedName is e's name after those of the namespaces and classes that it is declared in.
func (e entry) qualifiedName() string {
	name := e.name()
	if language := e.unit.language(); language == C || language == Go {
		return name
	}
	for e = range e.lineage() {
	}
	var prefix strings.Builder
	for _, scope := range e.unit.nameScopes() {
		if scope.start < e.Offset && e.Offset < scope.end {
			prefix.WriteString(scope.name + "::")
		}
	}
	return prefix.String() + name
}

func (u *unit) nameScopes() []nameScope {
	if u.scopes != nil {
		return u.scopes
	}
	scopes := []nameScope{}
	var open []int
	u.root().walk(func(e entry, depth int) bool {
		for ; len(open) >= depth; open = open[:len(open)-1] {
			scopes[open[len(open)-1]].end = e.Offset
		}
		if !isNameScope(e.Tag) || !e.Children {
			return false
		}
		open = append(open, len(scopes))
		scopes = append(scopes, nameScope{e.Offset, math.MaxUint32, cmp.Or(e.text(dwarf.AttrName), "(anonymous namespace)")})
		return true
	})
	u.scopes = scopes
	return scopes
}

func (e entry) linkageName() string {
	for e := range e.lineage() {
		if name := cmp.Or(e.text(dwarf.AttrLinkageName), e.text(attrMIPSLinkageName)); name != "" {
			return name
		}
	}
	return ""
}

// spellings returns the names that a function goes by, starting with the one that its symbol would have.
func (e entry) spellings() []string {
	linkage := e.linkageName()
	bare, err := demangle.ToString(linkage, demangle.NoParams, demangle.MaxLength(16))
	if err != nil {
		name := e.qualifiedName()
		return []string{name, withoutTypeArguments(name), strings.ReplaceAll(name, "(anonymous namespace)::", "")}
	}
	return []string{demangle.Filter(linkage, demangle.MaxLength(16)), bare, withoutTypeArguments(bare), linkage}
}

// withoutTypeArguments turns ns::box<int>::get[abi:x] into ns::box::get, and main.F[int] into main.F.
func withoutTypeArguments(name string) string {
	if strings.Contains(name, "operator") || !strings.ContainsAny(name, "<[") {
		return name
	}
	var plain strings.Builder
	depth := 0
	for _, c := range []byte(name) {
		switch {
		case c == '<' || c == '[':
			depth++
		case depth > 0 && (c == '>' || c == ']'):
			depth--
		case depth == 0:
			plain.WriteByte(c)
		}
	}
	return plain.String()
}

// searchKey is the part of a typed name that the entry's own name, or its linkage name, starts with.
func searchKey(name string) string {
	if i := strings.LastIndex(name, "operator"); i >= 0 && (i == 0 || name[i-1] == ':') {
		if end := strings.LastIndex(name, "("); end > i+len("operator") {
			return name[i:end]
		}
		return name[i:]
	}
	if strings.Contains(name, ".") { // Go's names are stored whole
		key, _, _ := strings.Cut(name, "[")
		return key
	}
	name, _, _ = strings.Cut(withoutTypeArguments(strings.ReplaceAll(name, "(anonymous namespace)", "")), "(")
	return name[strings.LastIndexAny(name, ": ")+1:]
}
