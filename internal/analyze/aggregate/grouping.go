package aggregate

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model"
)

// Grouping is --by, --sum and --hist, as they were typed.
type Grouping struct {
	// By has one word for each key. See [ParseBy].
	By []string
	// Sum and Hist are the integers to add up and to draw the distribution of, or "".
	Sum, Hist string
}

// IsZero reports that none of the flags was given.
func (g Grouping) IsZero() bool { return len(g.By) == 0 && g.Sum == "" && g.Hist == "" }

// SplitKeys splits KEY,KEY... It leaves the commas inside an expression, as in limits<int, 2>::most.
func SplitKeys(list string) []string {
	var keys []string
	depth, start := 0, 0
	for i, c := range list {
		switch {
		case strings.ContainsRune("([<", c):
			depth++
		case strings.ContainsRune(")]>", c) && !strings.HasSuffix(list[:i+1], "->"):
			depth--
		case c == ',' && depth <= 0:
			keys = append(keys, strings.TrimSpace(list[start:i]))
			start = i + 1
		}
	}
	return append(keys, strings.TrimSpace(list[start:]))
}

// Has reports whether a property is among the keys.
func (g Grouping) Has(property By) bool {
	return slices.ContainsFunc(g.By, func(word string) bool {
		by, _ := ParseBy(word)
		return by == property
	})
}

// Needs says what a run must fetch for the grouping.
func (g Grouping) Needs() model.Needs {
	needs := model.Needs{
		Callers: g.Has(ByCaller),
		Stacks:  g.Has(ByStack),
		Comms:   g.Has(ByComm) || g.Has(ByTid) || g.Has(ByPid),
		Pids:    g.Has(ByPid),
		Globals: g.Has(ByValue),
		Cgroups: g.Has(ByCgroup), ExactCgroups: g.Has(ByCgroup),
	}
	add := func(flag, word string) {
		if _, typed := ParseBy(word); typed != "" {
			needs.Values = append(needs.Values, model.Expression{Flag: flag, Text: typed})
		}
	}
	for _, word := range g.By {
		add("--by", word)
	}
	add("--sum", g.Sum)
	add("--hist", g.Hist)
	return needs
}

// Named replaces each expression with the name that a live run has given its value.
func (g Grouping) Named(nameOf func(expression string) string) Grouping {
	rename := func(word string) string {
		if _, typed := ParseBy(word); typed != "" {
			return valuePrefix + nameOf(typed) // the value may be called pid or comm
		}
		return word
	}
	named := Grouping{Sum: rename(g.Sum), Hist: rename(g.Hist)}
	for _, word := range g.By {
		named.By = append(named.By, rename(word))
	}
	return named
}

// NewQuery finds a grouping's keys and amounts among the probes of a run.
func NewQuery[D any](table *model.Table, g Grouping) (query Query[D], err error) {
	if query.Dimensions, err = g.Dimensions(table); err != nil {
		return query, err
	}
	if query.Sum, err = NewAmount(table, "--sum", g.Sum); err != nil {
		return query, err
	}
	query.Hist, err = NewAmount(table, "--hist", g.Hist)
	return query, err
}

// NeedsExits reports whether a call cannot be put in its row at its entry.
func (q *Query[D]) NeedsExits() bool {
	return slices.ContainsFunc(q.Dimensions, func(d Dimension) bool { return d.NeedsExits }) ||
		q.Sum != nil && q.Sum.NeedsExits || q.Hist != nil && q.Hist.NeedsExits
}

// Dimensions finds the keys among the probes of a run.
func (g Grouping) Dimensions(table *model.Table) ([]Dimension, error) {
	var dimensions []Dimension
	for _, word := range g.By {
		dimension, err := NewDimension(table, word)
		if err != nil {
			return nil, err
		}
		isSame := func(other Dimension) bool { return other.By == dimension.By && other.ValueName == dimension.ValueName }
		if !slices.ContainsFunc(dimensions, isSame) {
			dimensions = append(dimensions, dimension)
		}
	}
	return dimensions, nil
}
