package target

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/uprobe/uprobe/elfsym"
)

// inlinedCopies returns the inlined copies of the function that s names, of which found are the symbols.
func (r *resolver) inlinedCopies(file *File, s siteSyntax, found []elfsym.Symbol) ([]Site, error) {
	namesOneSymbol := func(fn elfsym.Symbol) bool { return fn.Suffix != "" && fn.Linkage == s.text }
	isSpecific := strings.Contains(s.text, "@") || slices.ContainsFunc(found, namesOneSymbol) // a version or a clone
	if r.opts.NoInlines || file.Debug() == nil || isSpecific {
		return nil, nil
	}
	// What is inlined under the name of an import or IFUNC is a header's wrapper, which goes on to call it.
	if slices.ContainsFunc(found, func(fn elfsym.Symbol) bool { return fn.Kind == elfsym.IFunc }) ||
		len(found) == 0 && slices.Contains(file.Imports(), s.text) {
		return nil, nil
	}
	data, err := file.DebugInfo()
	if err != nil {
		return nil, err
	}
	copies, err := data.InlinesNamed(s.text)
	if err == nil {
		err = data.Split()
	}
	var sites []Site
	checker := exactnessChecker{file: file, data: data}
	for i, inline := range copies {
		sites = append(sites, checker.inlined(Site{
			Kind: Inlined, Name: copyName(inline.Name, found), Func: functionAt(file, inline.Address), Address: inline.Address,
			Optional: true, Inline: &copies[i],
		})...)
	}
	return sites, err
}

// quickDWARFSize bounds the debug information that is decoded whole only to spare the user a note.
const quickDWARFSize = 256 << 10

// mayMatchInlined is false only if the glob surely matches no function that has inlined copies.
func mayMatchInlined(file *File, glob string) bool {
	if info := file.Debug().Section(".debug_info"); info == nil || info.Size > quickDWARFSize {
		return true
	}
	data, err := file.DebugInfo()
	if err != nil || data == nil || data.Split() != nil {
		return true
	}
	// DWARF and symbols may differ in punctuation and mangling, but not in a plain first word.
	afterWord := strings.TrimLeftFunc(glob, func(c rune) bool { return c == '_' || unicode.IsLetter(c) })
	word := strings.TrimSuffix(glob, afterWord)
	if strings.HasPrefix(word, "_") {
		word = ""
	}
	copies, err := data.Inlines(func(name string) bool { return strings.Contains(name, word) })
	return err != nil || len(copies) > 0
}

// copyName spells an inlined function as its symbol does, so that they make one row of results.
// DWARF's spelling may have a return type, or lack the parameters.
func copyName(name string, found []elfsym.Symbol) string {
	for _, fn := range found {
		if strings.HasSuffix(" "+name, " "+fn.Name) || len(found) == 1 && strings.HasPrefix(fn.Name, name+"(") {
			return fn.Name
		}
	}
	return name
}

func (r *resolver) line(file *File, s siteSyntax) ([]Site, error) {
	data, err := file.DebugInfo()
	if err != nil {
		return nil, err
	}
	if data == nil {
		advice := "build it with -g, or name its debug file's folder with --debug-dir"
		if id := file.BuildID(); id != "" {
			advice = fmt.Sprintf("build it with -g, or install its debug package (build id %s)", id)
		}
		return nil, fmt.Errorf("%s has no DWARF to find %s in; %s", file.Path(), s.text,
			strings.Join(append([]string{advice}, file.DebugProblems()...), "\n"))
	}
	addresses, err := data.Line(s.name, int(s.number))
	if err != nil {
		return nil, err
	}
	var sites []Site
	checker := exactnessChecker{file: file, data: data}
	for _, address := range addresses {
		site := Site{Kind: Line, Name: s.text, Func: functionAt(file, address), Address: address}
		site.Approximate = !checker.lineIsExact(&site, int(s.number))
		sites = append(sites, site)
	}
	if sites == nil {
		return nil, fmt.Errorf("%s has no code for %s", file.Path(), s.text)
	}
	return sites, nil
}
