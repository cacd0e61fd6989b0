package export

import (
	"strconv"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// kindOf makes a number, which trace-cmd can filter on, only of a value that is always read.
func kindOf(v *value.Value) fieldKind {
	switch {
	case !v.IsPlain():
	case v.Kind == value.Hex:
		return hexField
	case v.Kind == value.Int && v.At.Signed:
		return signedField
	case v.Kind == value.Int:
		return unsignedField
	}
	return textField
}

func shownValues(hit *model.Hit) []value.Value {
	if hit.Probe.Leaves() {
		return results(hit)
	}
	return hit.Probe.Values
}

// extras says which fields an event has besides its values.
type extras struct{ name, duration, goroutine, stack, caller bool }

// siteEvent is the kind of event that a probe's hits are written as.
type siteEvent struct {
	event *datEvent
	with  extras
}

func (d *traceDat) extrasOf(hit *model.Hit, paired bool) extras {
	return extras{
		// The event's name has to be an identifier, so any other name needs a field.
		name:      identifier(d.run.label(hit)) != d.run.label(hit),
		duration:  paired,
		goroutine: hit.Probe.Goroutine != "",
		stack:     d.run.table.Stacks && !paired,
		caller:    !d.run.table.Stacks && hit.Caller.Func != "" && !paired,
	}
}

// newEvent declares the fields that [traceDat.addHit] fills, in the same order.
func (d *traceDat) newEvent(hit *model.Hit, with extras) (*datEvent, error) {
	var fields []datField
	addIf := func(wanted bool, name string, kind fieldKind) {
		if wanted {
			fields = append(fields, datField{name, kind})
		}
	}
	addIf(with.name, "func", textField)
	values := shownValues(hit)
	for i := range values {
		name := argName(values, i)
		switch {
		case hit.Probe.Leaves() && len(values) == 1:
			name = "ret"
		case hit.Probe.Leaves():
			name = "ret" + strconv.Itoa(i+1)
		}
		fields = append(fields, datField{name, kindOf(&values[i])})
	}
	for i := range hit.Probe.After {
		fields = append(fields, datField{model.AfterPrefix + hit.Probe.After[i].Name, textField})
	}
	addIf(with.duration, "duration_ns", unsignedField)
	addIf(with.goroutine, "goroutine", hexField)
	addIf(with.stack, "stack", textField)
	addIf(with.caller, "caller", textField)
	name := identifier(d.run.label(hit))
	switch {
	case hit.Probe.Role == model.RoleExit && !with.duration:
		name += "_unentered"
	case hit.Probe.Tail:
		name += "_tail"
	case hit.Probe.Leaves():
		name += "_ret"
	}
	return d.events.get(hit.Probe.Func, name, fields)
}
