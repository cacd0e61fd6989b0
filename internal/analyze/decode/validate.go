package decode

import (
	"errors"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/internal/model"
)

const (
	// maxThen is the most probes that one record may hit.
	maxThen = 64
	// maxGuardBits fills the 64 bits of a guard's truth table.
	maxGuardBits = 6
)

// Validate reports the first thing in a table that does not fit the rest. A table from a file may hold anything.
func Validate(table *model.Table) error {
	_, err := newLayout(table)
	return err
}

// followers marks the probes that are reached through another's Then.
func followers(probes []model.Probe) ([]bool, error) {
	follows := make([]bool, len(probes))
	for i := range probes {
		for then, steps := probes[i].Then, 1; then != nil; then, steps = probes[*then].Then, steps+1 {
			next := *then
			if next < 0 || next >= len(probes) || probes[next].Event != probes[i].Event || probes[next].Borrows || steps == maxThen {
				return nil, fmt.Errorf("probe %d: the probes that follow it must be of its event, and fewer than %d", i, maxThen)
			}
			follows[next] = true
		}
	}
	return follows, nil
}

// checkValues makes sure that the probe's values and filter use only the reads that there are.
func checkValues(probe *model.Probe, reads int) error {
	for _, v := range slices.Concat(probe.Values, probe.Numbered) {
		if err := v.Validate(reads); err != nil {
			return err
		}
	}
	if span := probe.Span; span != nil && span.Key != nil {
		if err := span.Key.Validate(reads); err != nil {
			return err
		}
	}
	return errors.Join(probe.Memory.Validate(reads), probe.Filter.Validate(reads), checkCaptured(probe, reads))
}

// checkReferences makes sure that what a probe says of functions and other probes holds.
func checkReferences(t *model.Table, probe *model.Probe) error {
	isResult := func(id int) bool { return id > 0 && id < len(t.Probes) && t.Probes[id].Borrows }
	switch {
	case probe.Func < 0 || probe.Func >= len(t.Funcs):
		return fmt.Errorf("there is no function %d", probe.Func)
	case probe.Span != nil && probe.Role != model.RoleEntry && probe.Role != model.RoleExit:
		return errors.New("it is in a span, and neither its start nor its end")
	case probe.Span != nil && probe.Span.Key != nil && probe.Within:
		return errors.New("it is in a span that has a key, and so encloses nothing")
	case probe.Borrows && probe.Span == nil && probe.Role != model.RoleReturn &&
		(probe.Role != model.RoleExit || !t.Calls && !probe.Hidden):
		return errors.New("it has no probe, and is no call's end")
	case probe.Result != 0 && !isResult(probe.Result):
		return fmt.Errorf("probe %d is no result probe", probe.Result)
	case probe.Role == model.RoleStart && (!isResult(probe.Result) || !isResult(probe.NoResult)):
		return errors.New("it starts a call that has no result probes")
	case probe.Role == model.RoleJump && probe.Jump == nil:
		return errors.New("it is a jump with no destination")
	case !probe.Borrows && len(probe.SharedReads) > len(probe.Fields):
		return errors.New("it shares more reads than it makes")
	}
	return nil
}

// checkRole makes sure that the role is known, and has a meaning in this run.
func checkRole(role model.Role, followsCalls bool) error {
	if role.Schedules() {
		return nil
	}
	switch role {
	case model.RoleHit, model.RoleReturn, model.RoleStart, model.RoleJump, model.RoleRet,
		model.RoleBody, model.RoleLoop, model.RoleSetjmp, model.RoleLongjmp, model.RoleCatch,
		model.RoleThrow, model.RoleCleanup:
		return nil
	case model.RoleEntry, model.RoleExit:
		if !followsCalls {
			return fmt.Errorf("it is an %s, but calls are not followed", role)
		}
		return nil
	}
	return fmt.Errorf("the role %q is unknown", role)
}
