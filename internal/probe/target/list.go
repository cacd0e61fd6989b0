package target

import (
	"cmp"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/sorting"
)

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
	sorting.Stable(listed, func(a, b elfsym.Symbol) int { return cmp.Compare(a.Address, b.Address) })
	return listed, nil
}
