package compile

import (
	"slices"

	"github.com/uprobe/uprobe/internal/model/value"
)

// The values of --after, and a prototype's outputs, are read with the results. See kept.go for how they find the arguments.

func parseAfter(typed []string) (all []namedExpr, err error) {
	for _, text := range typed {
		after, err := parseNamed("--after", text)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(all, func(other namedExpr) bool { return other.name == after.name && other.site == after.site }) {
			return nil, syntaxf("two values are called %s; name one with --after NAME=EXPR", after.name)
		}
		if isResultName(after.name) {
			return nil, syntaxf("%s is a result; leave it out of --after, and give its type with --ret", after.name)
		}
		all = append(all, after)
	}
	return all, nil
}

// startsFrom reports whether an expression is the value of that name, or a part of it.
func (e *expr) startsFrom(name string) bool {
	return e != nil && (e.source == name || e.operand.startsFrom(name))
}

// testsAny reports whether a condition is about one of some named values.
func (c *condition) testsAny(values []namedExpr) bool {
	return c.hasTest(func(test *condition) bool {
		return slices.ContainsFunc(values, func(v namedExpr) bool {
			return test.left.startsFrom(v.name) || test.right.startsFrom(v.name)
		})
	})
}

// testsAfter reports whether a condition is about a value of --after.
func (r Request) testsAfter(c *condition) bool {
	after, _ := parseAfter(r.After) // mistakes are for [Request.Check] to find
	return c.testsAny(after)
}

// FiltersAfter reports whether the filter tests one of the values of --after.
func (r Request) FiltersAfter(typed string) bool {
	conditions, _ := parseConditions(r.Filter)
	return Request{After: []string{typed}}.testsAfter(&condition{terms: conditions})
}

// isAfter reports whether an expression is a value of --after, or a part of one.
func (r Request) isAfter(e *expr) bool {
	after, _ := parseAfter(r.After)
	return slices.ContainsFunc(after, func(v namedExpr) bool { return e.startsFrom(v.name) })
}

// addAfterKey is [Request.AddKey] for a value of --after, or a part of one.
func (r *Request) addAfterKey(key namedExpr, typed string) {
	if !slices.ContainsFunc(r.After, func(after string) bool { return nameOf(after) == key.name }) {
		r.After = append(slices.Clip(r.After), typed)
	}
}

// deferConditions leaves for the exit the conditions on what is read there.
func (c *compiler) deferConditions() {
	request := &c.request
	if len(request.onArgs) == 0 {
		return
	}
	outputs := c.outputs()
	var onArgs []*condition
	for _, cond := range request.onArgs {
		late := cond.testsAny(request.after)
		for _, o := range outputs {
			for _, test := range slices.Collect(cond.tests) {
				if o.isTestedBy(test) {
					late = true
					*test = condition{op: value.And, terms: []*condition{o.when, new(*test)}}
					request.testedOutputs = append(request.testedOutputs, o.name)
				}
			}
		}
		if late {
			request.onRet = append(request.onRet, cond)
		} else {
			onArgs = append(onArgs, cond)
		}
	}
	request.onArgs = onArgs
}

// NeedsExit reports whether a site's calls have to be followed for the sake of its prototype:
// it moves the plaintext of TLS, or the filter tests one of its outputs.
func NeedsExit(w Where, r Request) bool {
	if !w.Capturing.Allowed || !r.Auto && r.Filter == "" {
		return false
	}
	c, err := newCompiler(w, r)
	return err == nil && (r.Auto && r.Plaintext && c.tlsPrototype() != nil || len(c.request.testedOutputs) > 0)
}

// afterValue is a value to read as the call returns, and the test of whether it means anything.
type afterValue struct {
	namedObject
	when  *value.Filter
	shown bool
}

// evaluateAfter returns the prototype's outputs and the values of --after, and then makes them known by name.
// Until then, a name that one shares with a parameter is the parameter's.
func (c *compiler) evaluateAfter() (all []afterValue, err error) {
	outputs := c.outputs()
	for _, o := range outputs {
		isAsked := slices.ContainsFunc(c.request.after, func(a namedExpr) bool { return a.expr.op == opName && a.expr.text == o.name })
		if !c.showsOutputs && !isAsked && !slices.Contains(c.request.testedOutputs, o.name) {
			continue
		}
		after := afterValue{namedObject: namedObject{name: o.name, automatic: true}, shown: c.showsOutputs}
		if after.object, err = c.evaluate(o.expr); err != nil {
			return nil, err
		}
		if after.when, err = c.compileFilter([]*condition{o.when}); err != nil {
			return nil, err
		}
		all = append(all, after)
	}
	known := slices.Clone(all)
	for _, asked := range c.request.after {
		after := afterValue{namedObject: namedObject{name: asked.name}, shown: true}
		i := slices.IndexFunc(known, func(o afterValue) bool { return asked.expr.op == opName && asked.expr.text == o.name })
		if i >= 0 {
			after.object, after.when = known[i].object, known[i].when
		} else if after.object, err = c.evaluate(asked.expr); err != nil {
			return nil, err
		}
		// Only tracefs has strings without a bound.
		after.unbounded = after.unbounded && !isCapturedObject(after.object)
		if asked.expr.root() != asked.name && !c.hadParameter(asked.name) { // a later one may start from it
			c.named = append(c.named, after.namedObject)
		}
		all = append(slices.DeleteFunc(all, func(o afterValue) bool { return o.name == asked.name }), after)
	}
	for _, after := range all {
		c.named = append(c.named, after.namedObject)
	}
	return slices.DeleteFunc(all, func(after afterValue) bool { return !after.shown }), nil
}

// finishExit is [compiler.finish] for results and the values that are read beside them.
func (c *compiler) finishExit(results []namedObject, after []afterValue) (*Compiled, error) {
	shown := slices.Clone(results)
	for _, a := range after {
		shown = append(shown, a.namedObject)
	}
	compiled, err := c.finish(shown, c.request.onRet)
	if err != nil {
		return nil, err
	}
	for i, a := range after {
		compiled.After = append(compiled.After, value.After{Value: compiled.Values[len(results)+i], When: a.when})
	}
	compiled.Values = slices.Clip(compiled.Values[:len(results)])
	return compiled, c.checkKept()
}

// testWhenShown is [savedValues.test], but a test of an output fails for the calls that have none.
func (s savedValues) testWhenShown(test *condition) (value.Filter, error) {
	f, err := s.test(test)
	for _, after := range s.after {
		if test.left.startsFrom(after.Name) {
			f = *value.Both(after.When, new(f))
		}
	}
	return f, err
}
