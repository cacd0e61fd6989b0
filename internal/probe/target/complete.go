package target

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/uprobe/uprobe/elfsym"
)

const maxCompletions = 2000

// Complete returns the operands that begin with typed and could follow the earlier
// ones. orFiles says that, failing those, the shell should offer paths.
func Complete(earlier []string, typed string, opts Options) (words []string, orFiles bool) {
	finder, err := newFinder(opts)
	if err != nil {
		return nil, false
	}
	defer finder.close()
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
