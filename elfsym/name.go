package elfsym

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// maxDemangledPower bounds a demangled name at 1<<16 bytes: a short mangled name can stand for a vast one.
const maxDemangledPower = 16

// symbol completes an entry, all but its Name, which may be costly.
func (f *File) symbol(t *table, e entry, name string) Symbol {
	s := Symbol{Linkage: name, Address: e.address, Size: e.size, Local: elf.SymBind(e.bind) == elf.STB_LOCAL}
	s.Weak = elf.SymBind(e.bind) == elf.STB_WEAK
	switch e.role {
	case roleIFunc:
		s.Kind = IFunc
	case roleObject:
		s.Kind = Object
	}
	if f.elf.Machine == elf.EM_ARM {
		s.Thumb = e.skipped != 0
	} else {
		s.LocalEntry = e.skipped
	}
	if f.IsGo(e.address) { // where main.cold is an ordinary function
		if strings.HasSuffix(name, ".abi0") {
			s.Suffix = ".abi0"
		}
		fn, ok := f.goTable().funcAt(e.address)
		s.Wrapper = ok && f.goTable().isWrapper(fn)
		return s
	}
	s.Linkage, s.Version, s.Hidden = cutVersion(name)
	if version := t.versions[e.version&^versionHidden]; version != "" {
		s.Version, s.Hidden = version, e.version&versionHidden != 0
	}
	if s.Kind != Object {
		var cold bool
		s.Suffix, cold = compilerSuffix(s.Linkage)
		if cold {
			s.Kind = Cold
		}
	}
	return s
}

// stem is the linkage name of the function that s is a copy or part of.
func (s Symbol) stem() string { return strings.TrimSuffix(s.Linkage, s.Suffix) }

func (s Symbol) named() Symbol {
	s.Name = sourceName(s.stem())
	return s
}

// cutVersion splits name@VERSION or, for the default version, name@@VERSION.
func cutVersion(text string) (name, version string, hidden bool) {
	name, version, found := strings.Cut(text, "@")
	if !found || name == "" || strings.Trim(version, "@") == "" {
		return text, "", false
	}
	version, isDefault := strings.CutPrefix(version, "@")
	return name, version, !isDefault
}

// compilerSuffix returns the ending, such as ".isra.0.cold", that GCC, LLVM or BOLT added to a name.
func compilerSuffix(name string) (suffix string, cold bool) {
	start := len(name)
	for {
		dot := strings.LastIndexByte(name[:start], '.')
		if dot <= 0 {
			return name[start:], cold
		}
		switch tag := name[dot+1 : start]; tag {
		case "cold", "warm", "eh", "__part":
			cold = true
		case "isra", "constprop", "part", "clone", "lto_priv", "localalias",
			"llvm", "__uniq", "specialized", "argprom", "argelim":
		default:
			if tag == "" || strings.Trim(tag, "0123456789") != "" {
				return name[start:], cold
			}
		}
		start = dot
	}
}

func isMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R")
}

// rustHash returns the "h0123456789abcdef" that ends a name in Rust's legacy scheme, or "".
func rustHash(name string) string {
	const ending = len("17h0123456789abcdefE")
	if at := len(name) - ending; at > 0 && strings.HasPrefix(name[at:], "17h") && strings.HasSuffix(name, "E") {
		return name[at+2 : len(name)-1]
	}
	return ""
}

// sourceName demangles a name. It leaves out the return type that C++ templates carry, which nobody would type.
func sourceName(linkage string) string { return demangled(linkage, false) }

func demangled(linkage string, withReturnType bool) (name string) {
	if !isMangled(linkage) {
		return linkage
	}
	defer func() {
		if recover() != nil {
			name = linkage
		}
	}()
	limit := demangle.MaxLength(maxDemangledPower)
	if linkage[1] == 'R' || rustHash(linkage) != "" {
		return demangle.Filter(linkage, limit)
	}
	tree, err := demangle.ToAST(linkage)
	if err != nil {
		return linkage
	}
	if typed, ok := tree.(*demangle.Typed); ok && !withReturnType {
		signature := typed.Type
		if method, ok := signature.(*demangle.MethodWithQualifiers); ok {
			signature = method.Method
		}
		if function, ok := signature.(*demangle.FunctionType); ok {
			function.Return = nil
		}
	}
	return demangle.ASTToString(tree, limit)
}

// spellings returns the ways to write a function's name that do not involve its
// compiler suffix: in full, and without each part that a person may leave out.
func spellings(stem, name string) []string {
	forms := []string{name}
	also := func(shorten func(string) string) {
		for _, form := range forms {
			if short := shorten(form); !slices.Contains(forms, short) {
				forms = append(forms, short)
			}
		}
	}
	switch hash := rustHash(stem); {
	case name == stem:
		also(func(s string) string { return withoutGroups(s, '[', ']') }) // Go's type arguments
	case hash != "" || stem[1] == 'R':
		also(withoutRustQualifier)
		also(withoutTypeArguments)
		if hash != "" {
			forms = append(forms, name+"::"+hash)
		}
	default:
		also(func(s string) string { return strings.ReplaceAll(s, "(anonymous namespace)::", "") })
		also(withoutABITags)
		also(func(s string) string { return strings.TrimSuffix(s, " const") })
		also(withoutParameters)
		also(func(s string) string {
			bare := withoutParameters(s)
			return withoutTypeArguments(bare) + s[len(bare):]
		})
	}
	return forms
}

// withoutParameters drops a C++ function's parameter list and the qualifiers after it.
func withoutParameters(name string) string {
	end := strings.LastIndexByte(name, ')')
	if end < 0 || strings.ContainsAny(name[end:], ":>}") {
		return name
	}
	for i, depth := end, 0; i > 0; i-- {
		switch name[i] {
		case ')':
			depth++
		case '(':
			depth--
			if depth > 0 {
				continue
			}
			if i+1 == end && operatorAt(name[:i]) == i-len("operator") {
				return name // these are the name of operator()
			}
			return name[:i]
		}
	}
	return name
}

// operatorAt returns the index of the last keyword "operator" in name, or len(name).
func operatorAt(name string) int {
	i := strings.LastIndex(name, "operator")
	if end := i + len("operator"); i < 0 || i > 0 && isWordByte(name[i-1]) || end < len(name) && isWordByte(name[end]) {
		return len(name)
	}
	return i
}

// withoutTypeArguments turns a<int>::b<T> and Rust's a::b::<T> into a::b.
func withoutTypeArguments(name string) string {
	if strings.HasPrefix(name, "<") || strings.Contains(name, "<impl ") {
		// These brackets are Rust's way to name a type, and say which function this is.
		if i := strings.LastIndex(name, "::<"); i > 0 && strings.HasSuffix(name, ">") {
			return name[:i]
		}
		return name
	}
	split := operatorAt(name)
	scope := withoutGroups(strings.ReplaceAll(strings.ReplaceAll(name[:split], "::<", "<"), "->", ""), '<', '>')
	operator := name[split:]
	// The demangler sets an operator's own brackets apart from its arguments: "operator<< <int>".
	if at := len("operator") + 1; len(operator) > at && strings.HasSuffix(operator, ">") && operator != "operator<=>" {
		if i := strings.IndexByte(strings.TrimLeft(operator[at:], "<"), '<'); i >= 0 && operator[at-1] == '<' {
			operator = strings.TrimSpace(operator[:len(operator)-len(strings.TrimLeft(operator[at:], "<"))+i])
		} else if i := strings.IndexByte(operator[at:], '<'); i >= 0 {
			operator = operator[:at+i]
		}
	}
	return scope + operator
}

// withoutRustQualifier turns <a::T>::f and <a::T as b::Trait>::f into a::T::f.
func withoutRustQualifier(name string) string {
	if !strings.HasPrefix(name, "<") {
		return name
	}
	typeEnd := 0
	for i, depth := 0, 0; i < len(name); i++ {
		switch {
		case name[i] == '<':
			depth++
		case depth == 1 && typeEnd == 0 && strings.HasPrefix(name[i:], " as "):
			typeEnd = i
		case name[i] == '>' && name[i-1] != '-':
			depth--
			if depth > 0 {
				continue
			}
			if typeEnd == 0 {
				typeEnd = i
			}
			return name[1:typeEnd] + name[i+1:]
		}
	}
	return name
}

func withoutABITags(name string) string {
	for {
		before, tagged, found := strings.Cut(name, "[abi:")
		_, after, closed := strings.Cut(tagged, "]")
		if !found || !closed {
			return name
		}
		name = before + after
	}
}

// withoutGroups drops every bracketed group. It leaves a name with unbalanced brackets as it is.
func withoutGroups(name string, opener, closer byte) string {
	if strings.IndexByte(name, opener) < 0 {
		return name
	}
	kept, depth := make([]byte, 0, len(name)), 0
	for i := range len(name) {
		switch c := name[i]; {
		case c == opener:
			depth++
		case c == closer && depth > 0:
			depth--
		case depth == 0:
			kept = append(kept, c)
		}
	}
	if depth != 0 {
		return name
	}
	return string(kept)
}

func isWordByte(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// withoutSpaces drops the spaces that do not part two words, so that f(int,char *) equals f(int, char*).
func withoutSpaces(name string) string {
	if !strings.Contains(name, " ") {
		return name
	}
	kept := make([]byte, 0, len(name))
	for i := range len(name) {
		if name[i] != ' ' || len(kept) > 0 && isWordByte(kept[len(kept)-1]) && i+1 < len(name) && isWordByte(name[i+1]) {
			kept = append(kept, name[i])
		}
	}
	return string(kept)
}
