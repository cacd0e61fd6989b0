package pack

import (
	"encoding/binary"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// tableOf describes each placed probe to the reader, at the same index.
func tableOf(placed []place.Probe) model.Table {
	table := model.Table{BigEndian: placed[0].Arch.Order == binary.BigEndian}
	funcs, files := map[model.Func]int{}, map[*target.File]int{}
	for i := range placed {
		p := &placed[i]
		probe := describe(p)
		probe.File = numberOf(files, p.Site.File)
		if !p.Role.Shared() {
			fn := model.Func{Name: p.FuncName(), Path: p.Site.File.Path(), Approximate: p.Site.Approximate || p.Approximate}
			if span := p.Site.Span; span != nil {
				fn.Path = span.File.Path()
			}
			probe.Func = numberOf(funcs, fn)
			if probe.Func == len(table.Funcs) {
				table.Funcs = append(table.Funcs, fn)
			}
		}
		table.Probes = append(table.Probes, probe)
		table.Calls = table.Calls || probe.Role == model.RoleEntry && !probe.Hidden
		table.FiltersResults = table.FiltersResults || p.FiltersResults && (p.Site.Span == nil || p.Site.EndsSpan)
		table.Filtered = table.Filtered || p.Values.Filter != nil || p.Values.Kernel != nil
	}
	linkProbes(table.Probes, placed)
	return table
}

// numberOf numbers keys from 0, in the order in which they first come.
func numberOf[Key comparable](numbers map[Key]int, key Key) int {
	if _, known := numbers[key]; !known {
		numbers[key] = len(numbers)
	}
	return numbers[key]
}

// describe fills in what the reader needs of one placed probe, apart from its links to others.
func describe(p *place.Probe) model.Probe {
	probe := model.Probe{
		Role: p.Role, Tail: p.Tail, KernelReturn: p.KernelReturn, Fallback: p.Site.Fallback,
		Address: uint64(p.Address), Offset: uint64(p.Offset), Body: uint64(p.Site.Func.Address), WordSize: p.Arch.WordSize,
		StackShift: p.StackShift, Values: p.Values.Values, After: p.Values.After, Filter: p.Values.Filter,
		Memory: p.Values.Memory, ArgsUnknown: p.Values.ArgsUnknown, Numbered: p.Values.Numbered,
		Borrows: p.Borrows, SharedReads: p.SharedReads, HeadsLoop: p.HeadsLoop,
	}
	if !p.Role.Shared() {
		probe.Within, probe.Hidden = p.Site.Within && (p.Site.Span == nil || p.Span != nil), p.Site.Hidden
		probe.Callee = p.Site.Callee
	}
	if p.Frame != nil {
		probe.StackShift = p.Frame.Shift
	}
	if p.Span != nil {
		probe.Span, probe.Role = p.Span, model.RoleEntry
		if p.Site.EndsSpan {
			probe.Role = model.RoleExit
		}
	}
	if g := p.Guard; g != nil {
		probe.Guard = &model.Guard{Bits: g.Bits, NonZero: g.NonZero, Truth: g.Truth, Inside: g.Inside}
	}
	if jump := p.Jump; jump != nil {
		probe.Jump = &model.Jump{To: uint64(jump.To), Middle: jump.Middle, Pushed: jump.Pushed, Unbound: uint64(jump.Unbound)}
		for _, start := range jump.Abroad {
			probe.Jump.Abroad = append(probe.Jump.Abroad, uint64(start)%model.PageSize)
		}
	}
	return probe
}

// linkProbes tells the probes of each traced site which others describe its result and head its loop.
func linkProbes(described []model.Probe, placed []place.Probe) {
	type links struct{ result, noResult, head int }
	of := map[*target.Site]links{}
	for id := range placed {
		p := &placed[id]
		own := of[p.Site]
		switch {
		case p.Borrows && p.Tail:
			own.noResult = id
		case p.Borrows:
			own.result = id
		case p.HeadsLoop:
			own.head = id
		}
		of[p.Site] = own
	}
	for id := range placed {
		p, probe := &placed[id], &described[id]
		switch own := of[p.Site]; {
		case p.Role == model.RoleEntry, p.Role == model.RoleStart:
			probe.Result, probe.NoResult = own.result, own.noResult
		case p.OwnReturn:
			probe.Result = own.result
		case p.Role == model.RoleLoop:
			probe.Head = own.head
		}
	}
}
