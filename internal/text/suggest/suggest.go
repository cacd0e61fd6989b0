// Package suggest finds the names that a mistyped one probably meant.
package suggest

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/uprobe/uprobe/internal/sorting"
)

const (
	maxSuggestions = 5
	// minFragment is the shortest text worth looking for inside longer names.
	minFragment = 4
	// maxTyped bounds the quadratic comparison; nobody types a longer name.
	maxTyped = 200
)

// Nearest returns a few of names that resemble typed, best first.
func Nearest(typed string, names iter.Seq[string]) []string {
	type match struct {
		name     string
		distance int
	}
	if len(typed) > maxTyped {
		return nil
	}
	want := strings.ToLower(typed)
	limit := min(1+len(want)/4, 3)
	var best []match
	for name := range names {
		lower, distance := strings.ToLower(name), limit+1
		if gap := len(lower) - len(want); -limit <= gap && gap <= limit {
			distance = levenshtein.ComputeDistance(want, lower)
		}
		switch {
		case distance <= limit:
		case qualifies(name, typed):
			distance = len(name)
		case len(want) >= minFragment && strings.Contains(lower, want):
			distance = limit + len(lower)
		default:
			continue
		}
		if m := (match{name, distance}); !slices.Contains(best, m) {
			best = append(best, m)
			sorting.Sort(best, func(a, b match) int {
				return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.name, b.name))
			})
			best = best[:min(len(best), maxSuggestions)]
		}
	}
	var near []string
	for _, m := range best {
		near = append(near, m.name)
	}
	return near
}

// qualifies reports whether name is typed with a package or a receiver, as *main.Item is for *Item.
func qualifies(name, typed string) bool {
	bare := strings.TrimLeft(typed, "*")
	qualifier, ends := strings.CutSuffix(name, bare)
	return ends && strings.HasSuffix(qualifier, ".") && len(name)-len(strings.TrimLeft(name, "*")) == len(typed)-len(bare)
}

// Hint returns "; did you mean a, b?" to end an error with, or "" if near is empty.
func Hint(near []string) string {
	if len(near) == 0 {
		return ""
	}
	return "; did you mean " + strings.Join(near, ", ") + "?"
}
