package compile

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// FilterSaved adds a filter to the table of a saved run. It can test only what the run's events hold.
// As in a live run, the functions that lack a value are left out.
func FilterSaved(table *model.Table, typed string) error {
	conditions, err := parseConditions(typed)
	if err != nil {
		return err
	}
	if _, err := parseFilter(typed); err != nil {
		return err
	}
	for _, cond := range conditions {
		if err := addSaved(table, cond); err != nil {
			return err
		}
		table.Filtered = true
	}
	return nil
}

func addSaved(table *model.Table, cond *condition) error {
	timed, onlyFacts := cond.hasTest((*condition).isTimed), !cond.hasTest((*condition).testsValue)
	if timed && !table.Calls {
		return namef("these events have no durations; record with --return")
	}
	// Saved text names a function's caller only as it returns.
	lateCaller := table.Calls && !slices.ContainsFunc(table.Probes, entryHasCaller) &&
		cond.hasTest(func(test *condition) bool { return test.left.fact() == value.Caller })
	if onlyFacts && (timed || lateCaller && slices.ContainsFunc(table.Probes, hasCaller)) {
		f, err := cond.compile(factTest)
		table.Selection.Filter = value.Both(table.Selection.Filter, &f)
		return err
	}
	late := table.FuncsWithAfter(func(name string) bool { return cond.testsAny([]namedExpr{{name: name}}) })
	filters, onEntry, err := compileAtEach(table, cond, late)
	if err != nil {
		return err
	}
	for i := range table.Probes {
		probe := &table.Probes[i]
		early := onEntry && !late[probe.Func]
		otherEnd := early && probe.Role == model.RoleExit || !early && (probe.Role == model.RoleEntry || probe.Tail)
		if probe.Reported() && !otherEnd {
			never := &value.Filter{Op: value.Or}
			probe.Filter = value.Both(probe.Filter, cmp.Or(filters[i], never))
		}
	}
	table.FiltersResults = table.FiltersResults || !onEntry
	return nil
}

func hasCaller(probe model.Probe) bool { return probe.Caller != "" }

func entryHasCaller(probe model.Probe) bool { return probe.Role == model.RoleEntry && hasCaller(probe) }

// compileAtEach returns the condition as each probe can test it, and whether one that is no call's exit can.
// The late functions test it when they return, as it is about a value that they have then.
func compileAtEach(
	table *model.Table, cond *condition, late map[int]bool,
) (filters []*value.Filter, onEntry bool, err error) {
	filters = make([]*value.Filter, len(table.Probes))
	var missing *notSaved
	var names []string
	found, entriesHaveCallers := false, slices.ContainsFunc(table.Probes, entryHasCaller)
	for i := range table.Probes {
		probe := &table.Probes[i]
		if !probe.Reported() || probe.Role == model.RoleEntry && late[probe.Func] {
			continue
		}
		saved := newSavedValues(probe)
		saved.hasCaller = saved.hasCaller || probe.Role == model.RoleExit && entriesHaveCallers
		f, failed := cond.compile(saved.testWhenShown)
		var lacked *notSaved
		switch {
		case errors.As(failed, new(unfollowable)): // to leave the function out would hide calls that meet the filter
			return nil, false, failed
		case failed == nil:
			filters[i], found = &f, true
			onEntry = onEntry || !probe.Leaves()
		case !errors.As(failed, &lacked):
			err = cmp.Or(err, failed)
		case missing == nil || len(lacked.name) > len(missing.name): // the probe that got furthest says the most
			missing = lacked
		}
		for _, v := range saved.values {
			names = append(names, v.Name)
		}
	}
	switch {
	case found:
		// A return alone is a whole event, so facts can be tested there as at an entry.
		return filters, onEntry || !cond.hasTest((*condition).testsValue), nil
	case err != nil:
		return nil, false, err
	case missing == nil:
		return nil, false, namef("there are no events to filter")
	}
	return nil, false, missing.among(names)
}

// notSaved says that a probe's events lack a value.
type notSaved struct{ name string }

func (e *notSaved) Error() string { return "these events have no " + e.name }

func (e *notSaved) among(names []string) error {
	const mostListed = 20
	switch {
	case strings.TrimPrefix(e.name, "$") == value.Caller:
		return namef("these events have no callers; record with --caller")
	case e.name == "ret":
		return namef("these events have no results; record with --return")
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	choices := slices.Concat(names[:min(len(names), mostListed)], value.FactNames)
	return namef("these events have no value %s; --filter can test %s", e.name, strings.Join(choices, ", "))
}

// savedValues are those that one probe's events hold.
type savedValues struct {
	values    []value.Value
	numbered  []value.Value
	after     []value.After
	hasCaller bool
}

func newSavedValues(probe *model.Probe) savedValues {
	values := slices.Clone(probe.Values)
	if probe.Leaves() && len(values) == 1 {
		only := values[0]
		if only.Kind == value.Struct && only.Name == "" { // the fields of a return probe in saved text
			values = slices.Clone(only.Members)
		}
		only.Name = "ret"
		values = append(values, only)
	}
	for _, after := range probe.After {
		values = append(values, after.Value)
	}
	return savedValues{values: values, numbered: probe.Numbered, after: probe.After, hasCaller: probe.Caller != ""}
}

func (s savedValues) named(name string) (value.Value, bool) {
	i := slices.IndexFunc(s.values, func(v value.Value) bool { return v.Name == name })
	if i < 0 {
		return value.Value{}, false
	}
	return s.values[i], true
}

func (s savedValues) isFact(e *expr) bool {
	if e.fact() == "" {
		return false
	}
	_, hidden := s.named(e.text)
	return !hidden
}

// test compiles one comparison.
func (s savedValues) test(test *condition) (value.Filter, error) {
	switch {
	case test.isTimed():
		return factTest(test)
	case !s.isFact(test.left):
	case test.left.fact() == value.Caller && !s.hasCaller:
		return value.Filter{}, &notSaved{value.Caller}
	case test.right == nil || test.mask != nil || isLiteral(test.right) || s.isFact(test.right):
		return factTest(test)
	default:
		test = test.swapped()
	}
	left, err := s.find(test.left)
	if err != nil {
		return value.Filter{}, err
	}
	if asksForContents(test, &left) {
		left = savedView(throughReference(left))
	} else if left, err = savedCompared(left, test.left); err != nil {
		return value.Filter{}, err
	}
	if v := innermost(&left); v.Kind == value.Variant && (left.Kind != value.Pointer || asksForContents(test, &left)) {
		if isVariantTest(test, memberNames(v)) {
			return variantTest(test, new(behind(left, *v)))
		}
		left = savedView(savedVariant(behind(left, *v), heldVariant))
	}
	right := cmp.Or(test.right, &expr{op: opNumber})
	isCharacter := left.Kind == value.Char || left.Kind == value.Int
	if right.op == opText && (!isCharacter || utf8.RuneCountInString(right.text) != 1 || test.op == value.Glob) {
		if !slices.Contains(comparableWithText, innermost(&left).Kind) {
			return value.Filter{}, namef("%s was not saved as text, so it cannot be compared with any", test.left.source)
		}
		return heldTextTest(test, left), nil
	}
	f := value.Filter{Op: test.op, Untyped: left.Raw && test.mask == nil}
	if f.Left, err = savedNumber(left, test.left); err != nil {
		return f, err
	}
	if f.Right, err = s.comparand(right, f.Left); err != nil {
		return f, err
	}
	if test.mask == nil {
		return withMinusOne(f, right), nil
	}
	mask, err := s.comparand(test.mask, f.Left)
	if err != nil {
		return f, err
	}
	return withMask(f, mask, test)
}

// savedNumber describes a value as a number: a pointer by its address.
func savedNumber(v value.Value, source *expr) (*value.Value, error) {
	switch v.Kind {
	case value.Pointer, value.Interface:
		address := value.Value{Name: v.Name, Kind: value.Hex, At: v.At, Through: v.Through, Within: v.Within}
		address.Asserts = v.Asserts
		return &address, nil
	case value.Int, value.Hex, value.Bool, value.Char, value.Float, value.Enum, value.Missing:
		return &v, nil
	default:
		return nil, namef("%s was not saved as a number, so it cannot be compared with one", source.source)
	}
}

// comparand describes what a number is compared with.
func (s savedValues) comparand(e *expr, left *value.Value) (*value.Value, error) {
	number := func(n uint64, signed bool) (*value.Value, error) {
		return &value.Value{Kind: value.Int, At: value.Field{Add: n, Signed: signed}}, nil
	}
	shown := cmp.Or(left.Rich, left)
	label := slices.IndexFunc(shown.Labels, func(l value.Label) bool {
		return l.Name == e.source || left.Rich != nil && e.op == opMember && l.Name == e.text
	})
	switch {
	case label >= 0:
		return number(fit(shown.Labels[label].Number, left.At), left.At.Signed)
	case e.op == opTime && shown.Kind == value.GoDuration:
		return number(e.number, true)
	case e.op == opTime:
		return nil, namef("%s was not saved as a time.Duration, so it cannot be compared with %s", left.Name, e.source)
	case e.op == opNumber && e.isFloat:
		if left.Kind == value.Float && left.At.Width() == 32 { // compared at its own precision, as it is printed
			return &value.Value{Kind: value.Float, At: value.Field{Add: roundedTo32(e.number)}}, nil
		}
		return &value.Value{Kind: value.Float, At: value.Field{Add: e.number}}, nil
	case e.op == opNumber:
		return number(e.number, e.negative)
	case e.op == opText:
		r, _ := utf8.DecodeRuneInString(e.text)
		return number(uint64(r), false)
	case slices.Contains(zeroWords, e.source):
		return number(0, false)
	case e.source == "true":
		return number(1, false)
	case s.isFact(e) && isNumericFact(e.fact()):
		return factOperand(e.fact()), nil
	}
	other, err := s.find(e)
	if err == nil {
		other, err = savedCompared(other, e)
	}
	if err != nil {
		return nil, err
	}
	return savedNumber(other, e)
}

func roundedTo32(bits uint64) uint64 {
	return math.Float64bits(float64(float32(math.Float64frombits(bits))))
}

// find returns the value that was saved under an expression's own name, or else the part of one that it leads to.
func (s savedValues) find(e *expr) (value.Value, error) {
	if v, ok := s.named(e.source); ok {
		return v, nil
	}
	if v, ok := (savedValues{values: s.numbered}).named(e.source); ok {
		return v, nil
	}
	if e.operand == nil {
		return value.Value{}, &notSaved{e.source}
	}
	whole, err := s.find(e.operand)
	if err == nil {
		whole, err = savedOperand(whole, e)
	}
	if err != nil {
		return whole, err
	}
	part, ok := savedPart(whole, e)
	if !ok {
		part, ok = savedPartOfView(whole, e)
	}
	if !ok {
		return part, &notSaved{e.source}
	}
	part.Asserts = slices.Concat(whole.Asserts, part.Asserts)
	return part, nil
}

var integerFormat = regexp.MustCompile(`^([usx])(8|16|32|64|word)$`)

// savedPart applies an expression's last operation to a value.
func savedPart(whole value.Value, e *expr) (part value.Value, ok bool) {
	target := *innermost(&whole)
	switch {
	case target.Kind == value.Missing:
		return target, true
	case e.op == opDeref && whole.Kind == value.Pointer:
		return whole.Members[0], true
	case e.op == opMember && target.Kind == value.Struct:
		return savedValues{values: target.Members}.named(e.text)
	case e.op == opIndex && target.Kind == value.Array && e.number < uint64(len(target.Members)):
		part = target.Members[e.number]
		if target.Length != nil {
			part.Within = append(slices.Clip(part.Within), value.Bound{Length: *target.Length, Index: e.number})
		}
		return part, true
	case e.op == opLength && target.Length != nil:
		return savedLength(&target), true
	case e.op == opFormat && (whole.Kind == value.Int || whole.Kind == value.Hex) && e.format.count == nil:
		return narrowed(whole, e.format.name)
	}
	return part, false
}

// narrowed reads a saved number as a type such as s32, which can be no wider than what was saved.
func narrowed(v value.Value, format string) (value.Value, bool) {
	match := integerFormat.FindStringSubmatch(format)
	if match == nil {
		return v, false
	}
	width, err := strconv.Atoi(match[2])
	if err != nil { // a word, which a narrower number cannot be known to fill
		width = 64
	}
	fits := width <= v.At.Width()
	v.At.Bits, v.At.Signed, v.More, v.Raw = uint8(width), match[1] == "s", nil, false
	v.Kind, v.Untyped, v.Rich = value.Int, false, nil
	if match[1] == "x" {
		v.Kind = value.Hex
	}
	return v, fits
}
