package view

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model"
)

// In text, a C++ function has no parameter list unless that tells it from another, and likewise a span of USDT
// probes has no provider. JSON and exports keep the whole name.

// shortFuncs returns functions with the names that text shows.
func shortFuncs(funcs []model.Func) []model.Func {
	var names []string
	for _, fn := range funcs {
		names = append(names, fn.Name)
	}
	abbreviate := func(name string) string { return withoutParameters(withoutProvider(name)) }
	shorten, short := shortener(names, abbreviate), slices.Clone(funcs)
	for i := range short {
		short[i].Name = shorten(short[i].Name)
	}
	return short
}

// shortener returns a function that abbreviates one of the names, unless that would make it look like another.
func shortener(names []string, abbreviate func(string) string) func(string) string {
	wholeOf, ambiguous := map[string]string{}, map[string]bool{}
	for _, name := range names {
		short := abbreviate(name)
		if other, seen := wholeOf[short]; seen && other != name {
			ambiguous[short] = true
		}
		wholeOf[short] = name
	}
	return func(name string) string {
		if short := abbreviate(name); !ambiguous[short] {
			return short
		}
		return name
	}
}

// withoutProvider turns the span usdt:PROVIDER:a..usdt:PROVIDER:b into a..b.
func withoutProvider(name string) string {
	start, end, isSpan := strings.Cut(name, "..")
	if !isSpan || !strings.HasPrefix(start, "usdt:") {
		return name
	}
	prefix := start[:strings.LastIndexByte(start, ':')+1]
	return strings.TrimPrefix(start, prefix) + ".." + strings.TrimPrefix(end, prefix)
}

// withoutParameters drops a C++ parameter list with the qualifiers after it. It keeps what uprobe or a compiler has
// added, such as +0x10 or .isra.0, and leaves any other language's names alone.
func withoutParameters(name string) string {
	// The dots that join the ends of a span are not those of a variadic function.
	if start, end, isSpan := strings.Cut(strings.ReplaceAll(name, "...", "…"), ".."); isSpan && strings.Contains(name, "(") {
		restore := func(half string) string { return withoutParameters(strings.ReplaceAll(half, "…", "...")) }
		return restore(start) + ".." + restore(end)
	}
	end := strings.LastIndexByte(name, ')')
	open := openingOf(name, end)
	if open <= 0 {
		return name
	}
	bare, added := name[:open], name[end+1:]
	for _, qualifier := range []string{" const", " volatile", " &&", " &"} {
		added = strings.TrimPrefix(added, qualifier)
	}
	// These would be Go's main.(*T).f, a remark such as "f (inlined)", operator() itself, and a function's own lambda.
	isOther := strings.HasSuffix(bare, ".") || strings.HasSuffix(bare, " ") || strings.HasSuffix(bare, "::operator")
	if isOther || strings.ContainsAny(added, ":>]}") {
		return name
	}
	return bare + added
}

// openingOf returns the index of the parenthesis that the one at end closes, or -1.
func openingOf(name string, end int) int {
	depth := 0
	for i := end; i >= 0; i-- {
		switch name[i] {
		case ')':
			depth++
		case '(':
			depth--
		}
		if depth == 0 {
			return i
		}
	}
	return -1
}
