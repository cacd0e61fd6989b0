package elfsym

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/uprobe/uprobe/internal/text/glob"
)

// query is a name or glob, prepared so that few symbols need be looked at, and fewer demangled.
type query struct {
	// words occur in the linkage name of everything that matches.
	words []string
	roles role
	// cold says whether cold parts were asked for.
	cold bool
	// version is nil unless versions were asked for.
	version func(Symbol) bool
	// matches is given a symbol without its Name.
	matches func(Symbol) bool
}

// unspelled is the words that a demangler may print though the mangled name does not spell them.
const unspelled = " std allocator basic_string string basic_istream istream basic_ostream ostream basic_iostream iostream char_traits" +
	" anonymous namespace abi lambda unnamed type operator new delete co_await auto decltype nullptr noexcept sizeof true false" +
	" void bool char wchar_t char8_t char16_t char32_t signed unsigned short int long __int128 float double __float128 _Complex" +
	" const volatile restrict non virtual covariant return thunk to transaction clone for TLS init wrapper function global" +
	" constructors destructors keyed default arg closure shim vtable as impl dyn fn mut unsafe extern str" +
	" i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64 "

// spelledWords returns the identifiers of a name that its mangled form must hold.
// With fragments, each may be only part of an identifier.
func spelledWords(name string, fragments bool) []string {
	var words []string
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r < utf8.RuneSelf && !isWordByte(byte(r)) }) {
		sought := " " + word + " "
		if fragments {
			sought = word
		}
		punycode := strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf })
		if !punycode && (word[0] < '0' || word[0] > '9') && !strings.Contains(unspelled, sought) {
			words = append(words, word)
		}
	}
	return words
}

func exactQuery(text string) query {
	q := query{roles: roleFunctions | roleLabel}
	name, version, hidden := cutVersion(text)
	if strings.ContainsAny(version, "]) ") { // within a Go type argument
		name, version = text, ""
	}
	if version != "" {
		q.version = func(s Symbol) bool { return s.Version == version && (hidden || !s.Hidden) }
	}
	_, q.cold = compilerSuffix(name)
	q.words = spelledWords(name, false)
	plain := !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf || !isWordByte(byte(r)) })
	if plain && name != "" {
		q.words = []string{name}
	}
	compact := withoutSpaces(name)
	pasted := strings.Contains(name, " ") && strings.Contains(name, "<") // from nm -C, perhaps with a return type
	// A lone identifier is the whole of a mangled function's name only with its length before it.
	counted := strconv.Itoa(len(name)) + name
	q.matches = func(s Symbol) bool {
		stem := s.stem()
		switch {
		case s.Linkage == name || stem == name:
			return true
		case isMangled(stem):
			if plain && !strings.Contains(stem, counted) {
				return false
			}
		case !strings.Contains(stem, "["):
			return false
		}
		wanted := strings.TrimSuffix(compact, s.Suffix)
		forms := spellings(stem, sourceName(stem))
		if pasted {
			forms = append(forms, demangled(stem, true))
		}
		return slices.ContainsFunc(forms, func(form string) bool { return withoutSpaces(form) == wanted })
	}
	return q
}

func globQuery(text string) (query, error) {
	pattern, version, hidden := cutVersion(text)
	q := query{roles: roleFunctions, cold: strings.Contains(pattern, ".cold")}
	match, err := glob.Compile(pattern)
	if err != nil {
		return query{}, err
	}
	if version != "" {
		matchVersion, err := glob.Compile(version)
		if err != nil {
			return query{}, err
		}
		q.version = func(s Symbol) bool { return s.Version != "" && matchVersion(s.Version) && (hidden || !s.Hidden) }
	}
	beforeClass, _, _ := strings.Cut(pattern, "[")
	q.words = spelledWords(beforeClass, true)
	// A glob is about names: it reaches into parameter lists and mangled text only when it shows that it means to.
	parameters := strings.Contains(pattern, "(")
	mangled := strings.HasPrefix(pattern, "_Z") || strings.HasPrefix(pattern, "_R")
	q.matches = func(s Symbol) bool {
		stem := s.stem()
		if pattern == "*" || (mangled || !isMangled(stem)) && match(stem) ||
			mentionsSuffix(pattern, s.Suffix) && match(s.Linkage) {
			return true
		}
		if !isMangled(stem) && !strings.Contains(stem, "[") {
			return false
		}
		name := sourceName(stem)
		if !parameters && name != stem && rustHash(stem) == "" && stem[1] == 'Z' {
			name = withoutParameters(name)
		}
		forms := spellings(stem, name)
		if rustHash(stem) != "" && name != stem {
			forms = forms[:len(forms)-1] // else main::* would match main's own hash
		}
		return slices.ContainsFunc(forms, match)
	}
	return q, nil
}

// mentionsSuffix keeps *prop* from matching f.constprop.0, which *.constprop* does.
func mentionsSuffix(pattern, suffix string) bool {
	for tag := range strings.SplitSeq(suffix, ".") {
		if len(tag) > 1 && strings.Contains(pattern, "."+tag) {
			return true
		}
	}
	return false
}
