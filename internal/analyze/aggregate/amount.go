package aggregate

import (
	"fmt"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// Amount is an integer that events have, to add up or to draw the distribution of.
type Amount struct {
	source
	flag string
	// untyped says that some probe reads it as a bare word, of which only the smaller numbers are sure.
	untyped bool
}

// NewAmount finds what the user wrote after a flag among the probes of a run. It returns nil for "".
func NewAmount(table *model.Table, flag, word string) (*Amount, error) {
	if word == "" {
		return nil, nil
	}
	by, name := ParseBy(word)
	if by != ByValue {
		return nil, fmt.Errorf("%s takes an integer value, and %s is a key for --by; for a value of that name, write %s",
			flag, word, valuePrefix+word)
	}
	a := &Amount{source: source{ValueName: name}, flag: flag}
	if offered, found := a.find(table); !found {
		return nil, noSuchValue(name, flag, nil, offered)
	}
	var other *value.Value
	isInteger := false
	for probe, index := range a.valueIndex {
		if index == noValue {
			continue
		}
		v := table.Probes[probe].Value(index)
		if v.IsReference() && v.Kind != value.Pointer {
			return nil, fmt.Errorf("%s cannot read %s: it is a reference, and only its address was saved", flag, name)
		}
		if v.IsReference() {
			v = &v.Members[0]
		}
		if v.Raw {
			return nil, fmt.Errorf("%s cannot tell the width and sign of the result; trace with its type, as in --ret long", flag)
		}
		a.untyped = a.untyped || v.Untyped
		isInteger = isInteger || v.IsInteger()
		if !v.IsInteger() {
			other = v
		}
	}
	switch {
	case isInteger:
		return a, nil
	case other.Kind == value.Missing:
		return nil, fmt.Errorf("%s cannot read %s: %s", flag, name, other.Reason)
	}
	return nil, fmt.Errorf("%s takes an integer, and %s is %s", flag, name, kindInWords(other.Kind))
}

func kindInWords(kind value.Kind) string {
	switch kind {
	case value.Float:
		return "a floating-point number"
	case value.String, value.KernelString, value.Bytes:
		return "a string"
	case value.Pointer:
		return "a pointer"
	default:
		return "made of several values"
	}
}

// WhyLeftOut explains why some events, given in words, had no integer to count.
func (a *Amount) WhyLeftOut(events string) string {
	line := fmt.Sprintf("%s left out %s whose %s is not known", a.flag, events, a.ValueName)
	if a.untyped {
		line += fmt.Sprintf("; from 2^31 on it needs a type, such as %[1]s:int or %[1]s:u64", a.ValueName)
	}
	return line
}

// of takes a hit, or the two ends of a call. exit may be nil.
func (a *Amount) of(hit, exit *model.Hit) (n value.Integer, known bool) {
	v, holder := a.valueAt(hit, exit)
	if v == nil {
		return n, false
	}
	if v.IsReference() {
		if address, known := v.Number(&holder.Slots); !known || address == 0 {
			return n, false
		}
		v = &v.Members[0]
	}
	return v.ReadInteger(&holder.Slots)
}
