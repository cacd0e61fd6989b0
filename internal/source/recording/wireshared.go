package recording

import (
	"encoding/json"

	"github.com/uprobe/uprobe/internal/model/value"
)

// Many values have something large in common: the names of a Go program's types, or the form that gives an error's
// text. Only the first has it in the file. The others refer to it by its position among its kind, counted from 1.

type wireTypeNames struct {
	ByHash map[uint32]string `json:"by_hash"`
}

// plainTable is a wireTable without the two methods below.
type plainTable wireTable

func (t *wireTable) MarshalJSON() ([]byte, error) {
	t.share()
	return json.Marshal((*plainTable)(t))
}

func (t *wireTable) UnmarshalJSON(encoded []byte) error {
	err := json.Unmarshal(encoded, (*plainTable)(t))
	t.resolve()
	return err
}

// eachValue visits the outermost values of a table.
func (t *wireTable) eachValue(visit func(*wireValue)) {
	var visitFilter func(f *wireFilter)
	visitFilter = func(f *wireFilter) {
		for i := range f.Terms {
			visitFilter(&f.Terms[i])
		}
		for _, v := range []*wireValue{f.Left, f.Right} {
			if v != nil {
				visit(v)
			}
		}
	}
	for _, p := range t.Probes {
		for i := range p.Values {
			visit(&p.Values[i])
		}
		for i := range p.After {
			visit(&p.After[i].Value)
		}
		if p.Filter != nil {
			visitFilter(p.Filter)
		}
	}
	// These come last, so that a reader which skips them counts the others alike.
	for _, p := range t.Probes {
		for i := range p.Numbered {
			visit(&p.Numbered[i])
		}
	}
}

// walk visits v after its parts. inRich says that a value is, or is in, a rich form.
func (v *wireValue) walk(inRich bool, visit func(v *wireValue, inRich bool)) {
	for _, parts := range [][]wireValue{v.Members, v.Asserts} {
		for i := range parts {
			parts[i].walk(inRich, visit)
		}
	}
	if v.Rich != nil {
		v.Rich.walk(true, visit)
	}
	visit(v, inRich)
}

// share replaces what is repeated by references.
func (t *wireTable) share() {
	names, forms := map[*wireTypeNames]int{}, map[string]int{}
	refer := func(v *wireValue, inRich bool) {
		switch {
		case names[v.Types] > 0:
			v.Types, v.SameTypes = nil, names[v.Types]
		case v.Types != nil:
			names[v.Types] = len(names) + 1
		}
		if v.Rich == nil || inRich {
			return
		}
		form, _ := json.Marshal(v.Rich) // it holds only strings and integers
		if same := forms[string(form)]; same > 0 {
			v.Rich, v.SameRich = nil, same
		} else {
			forms[string(form)] = len(forms) + 1
		}
	}
	t.eachValue(func(v *wireValue) { v.walk(false, refer) })
}

// resolve undoes share. A reference that leads nowhere makes a value that fails validation.
func (t *wireTable) resolve() {
	var names []*wireTypeNames
	var forms []*value.Value
	follow := func(v *wireValue, inRich bool) {
		switch {
		case v.Types != nil:
			names = append(names, v.Types)
		case 0 < v.SameTypes && v.SameTypes <= len(names):
			v.Types = names[v.SameTypes-1]
		}
		switch {
		case v.Rich != nil && !inRich:
			forms = append(forms, optional(v.Rich, valueFromWire))
			v.Rich, v.sharedRich = nil, forms[len(forms)-1]
		case v.SameRich == 0:
		case inRich || v.SameRich < 0 || v.SameRich > len(forms):
			v.sharedRich = &value.Value{Kind: value.Missing}
		default:
			v.sharedRich = forms[v.SameRich-1]
		}
	}
	t.eachValue(func(v *wireValue) { v.walk(false, follow) })
}
