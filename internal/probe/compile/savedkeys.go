package compile

import (
	"slices"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// ValueNames returns the name of each value that a request asks for, by the text that was typed for it.
func (r Request) ValueNames() map[string]string {
	names := map[string]string{}
	for _, typed := range slices.Concat(r.Args, r.OfResults, r.After) {
		names[typed] = nameOf(typed)
	}
	return names
}

// KeysSaved is [Request.AddKey] for the table of a saved run, which asked for some [Request.ValueNames].
// It gives the probes the members and narrower types that the keys read, and returns each key's name by its text.
// A key that the events do not hold keeps its text, for the view to refuse.
func KeysSaved(table *model.Table, asked map[string]string, keys []model.Expression) (map[string]string, error) {
	names := map[string]string{}
	var derived []namedExpr
	for _, key := range keys {
		if _, done := names[key.Text]; done {
			continue
		}
		name, wasAsked := asked[key.Text]
		if !wasAsked {
			name = key.Text
		}
		// The name of a field in saved text need not be an expression.
		parsed, err := parseNamed(key.Flag, key.Text)
		if err == nil && !wasAsked && parsed.site == "" && canDerive(table, parsed) {
			name = parsed.name
			derived = append(derived, parsed)
		}
		names[key.Text] = name
	}
	for _, key := range derived {
		if isShared(names, key.name) {
			return nil, syntaxf("two values are called %s; name one with NAME=EXPR", key.name)
		}
	}
	for i := range table.Probes {
		addDerived(&table.Probes[i], derived)
	}
	return names, nil
}

func isShared(names map[string]string, name string) bool {
	users := 0
	for _, other := range names {
		if other == name {
			users++
		}
	}
	return users > 1
}

func canDerive(table *model.Table, key namedExpr) bool {
	return slices.ContainsFunc(table.Probes, func(probe model.Probe) bool {
		_, ok := newSavedValues(&probe).derive(key)
		return ok && probe.Reported()
	})
}

// derive returns a key's value, unless that is not held, or is held under the key's own name already.
func (s savedValues) derive(key namedExpr) (value.Value, bool) {
	if _, isHeld := s.named(key.expr.source); isHeld && key.name == key.expr.source {
		return value.Value{}, false
	}
	v, err := s.find(key.expr)
	v.Name = key.name
	return v, err == nil
}

// addDerived adds the keys that a probe's events hold. Each takes the place of any value of its name.
func addDerived(probe *model.Probe, keys []namedExpr) {
	saved := newSavedValues(probe)
	for _, key := range keys {
		v, ok := saved.derive(key)
		switch {
		case !ok:
		case probe.Leaves():
			addDerivedAtExit(probe, key, v)
		default:
			probe.Values = withValue(probe.Values, v)
		}
	}
}

// addDerivedAtExit leaves a lone result alone in Values, as that is how it is known to be ret.
func addDerivedAtExit(probe *model.Probe, key namedExpr, v value.Value) {
	after := value.After{Value: v}
	for _, whole := range probe.After {
		if key.expr.startsFrom(whole.Name) {
			after.When = whole.When
		}
	}
	if key.name == "ret" && len(probe.Values) == 1 {
		v.Name = probe.Values[0].Name
		probe.Values = []value.Value{v}
		return
	}
	isReplaced := func(other value.After) bool { return other.Name == key.name }
	probe.After = append(slices.DeleteFunc(slices.Clone(probe.After), isReplaced), after)
}

func withValue(values []value.Value, v value.Value) []value.Value {
	values = slices.Clone(values)
	i := slices.IndexFunc(values, func(other value.Value) bool { return other.Name == v.Name })
	if i < 0 {
		return append(values, v)
	}
	values[i] = v
	return values
}
