package target

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/uprobe/uprobe/elfsym"
)

const maxCompletions = 2000

// List returns the functions that the patterns stand for, or all if there are none, by address.
func (f *File) List(patterns []string) ([]elfsym.Symbol, error) {
	if len(patterns) == 0 {
		all, err := f.Functions()
		if err == nil && len(all) == 0 {
			_, err = f.Lookup("*") // says what would help
		}
		return all, err
	}
	var listed []elfsym.Symbol
	seen := map[elfsym.Symbol]bool{}
	for i, pattern := range patterns {
		found, err := f.Lookup(pattern)
		if err != nil {
			return nil, err
		}
		for _, fn := range found {
			if !seen[fn] {
				listed = append(listed, fn)
			}
			if i+1 < len(patterns) {
				seen[fn] = true
			}
		}
	}
	slices.SortStableFunc(listed, func(a, b elfsym.Symbol) int { return cmp.Compare(a.Address, b.Address) })
	return listed, nil
}

// ListUSDT returns the probes that match any pattern, or all if there are none.
// A pattern is [usdt:]PROVIDER:NAME, or either part alone, and may be a glob.
func (f *File) ListUSDT(patterns []string) ([]elfsym.USDT, error) {
	probes, err := f.USDT()
	if err != nil && len(probes) == 0 {
		return nil, err
	}
	if len(patterns) == 0 {
		return probes, nil
	}
	matches := func(pattern string, probe elfsym.USDT) bool {
		if provider, name, both := strings.Cut(strings.TrimPrefix(pattern, "usdt:"), ":"); both {
			return matchUSDT(provider, name, probe)
		}
		part := strings.TrimPrefix(pattern, "usdt:")
		return matchUSDT(part, "*", probe) || matchUSDT("*", part, probe)
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(probes, func(probe elfsym.USDT) bool { return matches(pattern, probe) }) {
			return nil, fmt.Errorf("%s has no USDT probe matching %s", f.Path(), pattern)
		}
	}
	return slices.DeleteFunc(probes, func(probe elfsym.USDT) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, probe) })
	}), nil
}

// USDTName returns the SITE that names a probe.
func USDTName(probe elfsym.USDT) string { return "usdt:" + probe.Provider + ":" + probe.Name }

func matchUSDT(provider, name string, probe elfsym.USDT) bool {
	match := func(glob, text string) bool {
		matched, _ := path.Match(glob, text) // a malformed glob matches nothing
		return matched || glob == text
	}
	return match(provider, probe.Provider) && match(name, probe.Name)
}

// Complete returns the operands that begin with typed and could follow the earlier
// ones. orFiles says that, failing those, the shell should offer paths.
func Complete(earlier []string, typed string, opts Options) (words []string, orFiles bool) {
	finder, err := newFinder(opts)
	if err != nil {
		return nil, false
	}
	defer func() { _ = (&Set{files: finder.files}).Close() }()
	if len(earlier) > 0 {
		if file, err := finder.open(earlier[0]); err == nil {
			return file.completeSite("", typed), false
		}
	}
	// The shortest prefix, unlike in a whole target: what follows may be half a C++ name.
	if binary, site, found := strings.Cut(typed, ":"); found {
		if file, err := finder.open(binary); err == nil {
			return file.completeSite(binary+":", site), false
		}
	}
	if typed == "" || strings.Contains(typed, "/") || typed[0] == '.' {
		return nil, true
	}
	words = elfsym.LibraryNames()
	for _, dir := range append(filepath.SplitList(finder.host.Getenv("PATH")), ".") {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if !entry.IsDir() {
				words = append(words, entry.Name())
			}
		}
	}
	return completions(words, "", typed), true
}

func (f *File) completeSite(prefix, typed string) []string {
	var words []string
	probes, _ := f.USDT()
	for _, probe := range probes {
		words = append(words, USDTName(probe))
	}
	functions, _ := f.Matching(strings.Replace(typed, "(*", "(?", 1) + "*")
	for _, fn := range functions {
		words = append(words, fn.Name)
		if strings.HasPrefix(typed, "_") { // perhaps a mangled name
			words = append(words, fn.Linkage)
		}
	}
	return completions(words, prefix, typed)
}

func completions(words []string, prefix, typed string) []string {
	words = slices.DeleteFunc(words, func(word string) bool {
		return !strings.HasPrefix(word, typed) || strings.ContainsFunc(word, unicode.IsControl)
	})
	slices.Sort(words)
	words = slices.Compact(words)
	if len(words) > maxCompletions {
		// Keeping the last stops the shell from taking the first few's common start for everyone's.
		words = append(words[:maxCompletions-1], words[len(words)-1])
	}
	for i := range words {
		words[i] = prefix + words[i]
	}
	return words
}
