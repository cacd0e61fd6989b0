package compile

import "slices"

// AddKey makes sure that the expression of a flag such as --by is read, and returns the name that its value has.
// With onReturn it concerns a result, so calls must be followed.
func (r *Request) AddKey(flag, typed string) (name string, onReturn bool, err error) {
	key, err := parseNamed(flag, typed)
	if err != nil {
		return "", false, err
	}
	isName := key.name == typed
	if isName && slices.ContainsFunc(r.Args, func(arg string) bool { return nameOf(arg) == typed }) {
		return typed, false, nil
	}
	if r.isAfter(key.expr) {
		r.addAfterKey(key, typed)
		return key.name, true, nil
	}
	onReturn = isResultName(key.expr.root())
	switch {
	case onReturn && isName && key.expr.op == opName:
		r.Results = true
	case onReturn:
		r.Results = true
		if !slices.Contains(r.OfResults, typed) {
			r.OfResults = append(r.OfResults, typed)
		}
	case !slices.Contains(r.Args, typed):
		r.Args = append(r.Args, typed)
	}
	return key.name, onReturn, nil
}

// nameOf leaves a mistake to [Request.Check].
func nameOf(arg string) string {
	parsed, _ := parseArg(arg)
	return parsed.name
}

// root returns the name or operand that an expression starts from.
func (e *expr) root() string {
	for e.operand != nil {
		e = e.operand
	}
	return e.text
}
