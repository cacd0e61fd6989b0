package compile

import (
	"reflect"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/sorting"
)

const (
	goDuration = "time.Duration"
	goTime     = "time.Time"
)

// tellingMembers are what text shows of a large struct, unless it is asked for by name.
var tellingMembers = map[string][]string{
	"net/http.Request":  {"Method", "Host", "URL.Path"},
	"net/http.Response": {"StatusCode", "ContentLength"},
}

// wantsRichForms is false for a value that is only tested as a number, or by its type.
func (s *valueBuilder) wantsRichForms() bool { return s.stringSize > 0 && !s.isPlain }

// plain returns a builder like s that makes no rich forms, and has parts of its own.
func (s *valueBuilder) plain() *valueBuilder {
	plain := *s
	plain.isPlain, plain.parts = true, maxParts
	return &plain
}

func (s *valueBuilder) withStringSize(size int) *valueBuilder {
	sized := *s
	sized.stringSize = size
	return &sized
}

// goValue describes the types of Go that have a rich form, and reports false for all others.
func (s *valueBuilder) goValue(o object, at position) (value.Value, bool) {
	switch t := o.typ; {
	case t.GoKind == reflect.Invalid || at.uncertain:
	case t.GoKind == reflect.Interface:
		return s.goInterface(o, at), true
	case !s.wantsRichForms():
	case t.Kind == debuginfo.Int:
		return s.goInteger(o), true
	case t.Kind == debuginfo.Struct && t.Name == goTime:
		return s.goTime(o, at), true
	case t.Kind == debuginfo.Struct && tellingMembers[t.Name] != nil && s.scale == 1:
		return s.summary(o, at), true
	}
	return value.Value{}, false
}

// goInteger describes a number, with the form of a duration or the names of its type's constants.
func (s *valueBuilder) goInteger(o object) value.Value {
	v := s.compiler.scalar(o)
	switch {
	case v.Kind == value.Missing || v.More != nil:
	case o.typ.Name == goDuration:
		v.Rich = &value.Value{Kind: value.GoDuration, At: v.At}
	default:
		var labels []value.Label
		for _, constant := range s.compiler.goConstants(o.typ) {
			labels = append(labels, value.Label{Number: fit(constant.Number, v.At), Name: constant.Name})
		}
		if labels != nil {
			v.Rich = &value.Value{Kind: value.Enum, At: v.At, Labels: labels, Reason: "not a constant"}
		}
	}
	return v
}

func (c *compiler) goConstants(t *debuginfo.Type) []debuginfo.Label {
	if c.where.Debug == nil || t.GoKind == reflect.Invalid || t.Kind != debuginfo.Int {
		return nil
	}
	constants, err := c.where.Debug.GoConstants(t.Name)
	if err != nil {
		c.note("Constants are shown as numbers: %v.", err)
	}
	return constants
}

// goConstant returns the number of one of t's constants, which is named with its package or without.
func (c *compiler) goConstant(t *debuginfo.Type, e *expr) (uint64, bool) {
	isQualified := e.op == opMember && e.operand.op == opName && strings.Contains(t.Name, e.operand.text+".")
	if e.op != opName && !isQualified {
		return 0, false
	}
	constants := c.goConstants(t)
	i := slices.IndexFunc(constants, func(constant debuginfo.Label) bool { return constant.Name == e.text })
	if i < 0 {
		return 0, false
	}
	return constants[i].Number, true
}

// goTime describes a time.Time. Inside another value it is shown in UTC, as its zone takes seven more reads.
func (s *valueBuilder) goTime(o object, at position) value.Value {
	v := s.aggregate(o, at)
	if len(v.Members) < 2 || v.Members[0].Name != "wall" || v.Members[1].Name != "ext" || !areSimple(v.Members[:2]) {
		return v
	}
	v.Rich = &value.Value{Kind: value.Time, Members: slices.Clone(v.Members[:2])}
	if at.depth > 0 || s.detail < everything {
		return v
	}
	// A location that cannot be read gives a cache that holds at no time, so it needs no witness.
	defer s.reads.trust()()
	wasRefused := s.reads.refused
	zone, fits := s.ifItFits(func() value.Value {
		const longestZoneName = 8
		builder := s.plain().withStringSize(longestZoneName)
		return builder.chosenMembers(o, at, "loc.cacheStart", "loc.cacheEnd", "loc.cacheZone.offset", "loc.cacheZone.name")
	})
	s.reads.refused = wasRefused
	if fits && areSimple(zone.Members) {
		v.Rich.Members = append(v.Rich.Members, zone.Members...)
	}
	return v
}

// areSimple reports whether each value was found to be a number or a string.
func areSimple(values []value.Value) bool {
	return !slices.ContainsFunc(values, func(v value.Value) bool { return v.Kind != value.Int && v.Kind != value.String })
}

// chosenMembers describes some members of a struct. It has none unless the struct has them all.
func (s *valueBuilder) chosenMembers(o object, at position, paths ...string) value.Value {
	v := value.Value{Kind: value.Struct, Count: len(paths) + 1}
	for _, path := range paths {
		member, ok := s.compiler.memberAt(o, path)
		if !ok {
			return value.Value{Kind: value.Struct}
		}
		shown := s.extra(member, at.checked)
		shown.Name = path
		v.Members = append(v.Members, shown)
	}
	return v
}

// summary describes a struct whose telling members have the first claim on the event's room. JSON has the others.
func (s *valueBuilder) summary(o object, at position) value.Value {
	telling := s.chosenMembers(o, at, tellingMembers[o.typ.Name]...)
	if telling.Members == nil {
		return s.aggregate(o, at)
	}
	wasRefused := s.reads.refused
	rest := *s
	rest.isSummarised = true
	v := rest.aggregate(o, at)
	v.Rich, s.reads.refused = &telling, wasRefused
	return v
}

// goClosureRegisters holds the address of a closure's captured variables as it is entered (Go's internal ABI).
var goClosureRegisters = map[string]string{"amd64": "%dx", "386": "%dx", "arm64": "%x26"}

// captured returns the variables that a closure has captured, at its entry. Go 1.23 began to describe them.
func (c *compiler) captured() (variables []debuginfo.Variable) {
	register := goClosureRegisters[c.arch.Name]
	if register == "" {
		return nil
	}
	for _, v := range c.scope.Locals {
		if v.ClosureOffset > 0 {
			v.Location = debuginfo.InMemory(debuginfo.Register(register).Plus(v.ClosureOffset))
			variables = append(variables, v)
		}
	}
	sorting.Sort(variables, func(a, b debuginfo.Variable) int { return int(a.ClosureOffset - b.ClosureOffset) })
	return variables
}
